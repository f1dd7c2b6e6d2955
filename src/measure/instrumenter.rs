//! Works out what each pipeline of a plan has to watch, instruments it, and caches the pipelines that are in
//! use.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use crate::Result;
use crate::error::ErrorRecord;
use crate::plan::reflection::{Descriptor, DescriptorKind};
use crate::plan::{Access, Binding, Device, Init, Module, Pass, PipelineSpec, Plan, ResourceId};
use crate::recent::RecentCache;
use crate::shader::instrument::record::VOTE_BYTES;
use crate::shader::instrument::{CountingOptions, InstrumentOptions, Instrumented, instrument};

/// Drivers may pad workgroup memory, so the votes go there only if this many bytes beyond their own are left.
const WORKGROUP_PADDING: u64 = 248;
/// The `VkDriverId` of lavapipe.
const LAVAPIPE: i32 = 13;

/// A pipeline before and after it was instrumented.
pub struct InstrumentedPipeline {
    pub original: Arc<PipelineSpec>,
    pub pipeline: Arc<PipelineSpec>,
    /// What was done to each stage, in the pipeline's order.
    pub stages: Vec<StageInstrumentation>,
    /// The number of the task in which the pipeline was first checked, if it got the full log there.
    pub first_task: OnceLock<Option<usize>>,
}

/// How one stage of a pipeline was instrumented.
pub struct StageInstrumentation {
    pub options: InstrumentOptions,
    pub result: Instrumented,
}

/// Identifies an instrumented pipeline in the cache.
#[derive(Clone, PartialEq, Eq, Hash)]
struct InstrumenterKey {
    /// The address of the original pipeline.
    address: usize,
    /// The options of each stage.
    options: Vec<InstrumentOptions>,
}

/// An instrumented pipeline, or why it could not be made.
type InstrumenterResult = Result<Arc<InstrumentedPipeline>, ErrorRecord>;

/// Instruments pipelines, and keeps those that have been needed lately.
#[derive(Default)]
pub struct Instrumenter {
    /// Each entry keeps its original pipeline alive, so that the address in its key is not used again.
    cache: RecentCache<InstrumenterKey, (Arc<PipelineSpec>, InstrumenterResult)>,
    /// With `Some`, the pipelines count their work. Otherwise they look for hazards.
    counting: Option<CountingOptions>,
}

impl Instrumenter {
    /// An instrumenter whose pipelines count their work.
    pub fn counting(options: CountingOptions) -> Self {
        Self { counting: Some(options), ..Self::default() }
    }

    /// Instruments these plans' pipelines on every core, and returns those that could be instrumented.
    pub fn prepare(&mut self, plans: &[Plan], device: &Device) -> Vec<Arc<PipelineSpec>> {
        self.cache.age(|_, (original, _)| original.module().kernel.is_built_in());
        let wanted: HashMap<InstrumenterKey, Arc<PipelineSpec>> = plans
            .iter()
            .flat_map(|plan| keyed_pipelines(plan, device, self.counting))
            .collect();

        let missing: Vec<_> = wanted.iter().filter(|(key, _)| self.cache.get(key).is_none()).collect();
        let results: Vec<_> = missing
            .par_iter()
            .map(|(key, original)| instrument_pipeline(original, &key.options))
            .collect();
        for ((key, original), result) in missing.into_iter().zip(results) {
            self.cache.insert(key.clone(), (Arc::clone(original), result));
        }

        let mut pipelines = Vec::new();
        for (key, original) in wanted {
            if let Ok(instrumented) = self.get_or_instrument(key, original) {
                pipelines.push(Arc::clone(&instrumented.pipeline));
            }
        }
        pipelines
    }

    /// The instrumented form of each of a plan's pipelines, in the plan's order.
    pub fn pipelines(&mut self, plan: &Plan, device: &Device) -> Result<Vec<Arc<InstrumentedPipeline>>> {
        keyed_pipelines(plan, device, self.counting)
            .map(|(key, original)| self.get_or_instrument(key, original))
            .collect()
    }

    fn get_or_instrument(
        &mut self,
        key: InstrumenterKey,
        original: Arc<PipelineSpec>,
    ) -> Result<Arc<InstrumentedPipeline>> {
        if let Some((_, known)) = self.cache.get(&key) {
            return Ok(known.clone()?);
        }
        let result = instrument_pipeline(&original, &key.options);
        self.cache.insert(key, (original, result.clone()));
        Ok(result?)
    }
}

/// Instruments each stage of a pipeline with its own options.
fn instrument_pipeline(original: &Arc<PipelineSpec>, options: &[InstrumentOptions]) -> InstrumenterResult {
    let mut pipeline = PipelineSpec::clone(original);
    let mut stages = Vec::new();
    for (module, options) in pipeline.stages.iter_mut().zip(options) {
        let (rewritten, result) = instrument(module, options)?;
        *module = rewritten;
        stages.push(StageInstrumentation { options: options.clone(), result });
    }
    Ok(Arc::new(InstrumentedPipeline {
        original: Arc::clone(original),
        pipeline: Arc::new(pipeline),
        stages,
        first_task: OnceLock::new(),
    }))
}

/// Each of a plan's pipelines, with the key that says how it is to be instrumented for that plan.
fn keyed_pipelines(
    plan: &Plan,
    device: &Device,
    counting: Option<CountingOptions>,
) -> impl Iterator<Item = (InstrumenterKey, Arc<PipelineSpec>)> {
    let regions = regions(plan).len() as u32;
    plan.pipelines.iter().enumerate().map(move |(index, pipeline)| {
        let first_free = first_free_binding(pipeline);
        let mut stages = Vec::new();
        for (stage, module) in (0..).zip(&pipeline.stages) {
            let needed_bytes = module.reflection.shared_bytes + u64::from(VOTE_BYTES) + WORKGROUP_PADDING;
            let has_room = needed_bytes <= device.limits.shared_bytes.into();
            let mut options = InstrumentOptions {
                regions,
                binding: first_free.saturating_add(stage * InstrumentOptions::BINDINGS),
                has_spare_workgroup_memory: has_room && !has_workgroup_blocks(module),
                subgroups_run_in_step: device.driver_id == Some(LAVAPIPE),
                counting,
                ..InstrumentOptions::default()
            };
            if counting.is_some() {
                options.logged = storage_buffers(module);
            } else {
                for pass in plan.timed.iter().filter(|pass| pass.pipeline == index) {
                    watch_bindings(&mut options, plan, pass, module);
                }
            }
            stages.push(options);
        }
        let key = InstrumenterKey { address: Arc::as_ptr(pipeline).addr(), options: stages };
        (key, Arc::clone(pipeline))
    })
}

/// The binding after the last that any stage of a pipeline declares in set 0.
fn first_free_binding(pipeline: &PipelineSpec) -> u32 {
    let descriptors = pipeline.modules().flat_map(|module| &module.reflection.descriptors);
    let in_first_set = descriptors.filter(|descriptor| descriptor.set == 0);
    in_first_set
        .map(|descriptor| descriptor.binding.saturating_add(1))
        .max()
        .unwrap_or(0)
}

/// Whether a module's workgroup memory has an explicit layout, which allows no other variable beside it.
fn has_workgroup_blocks(module: &Module) -> bool {
    module
        .reflection
        .capabilities
        .contains(&spirv::Capability::WorkgroupMemoryExplicitLayoutKHR)
}

/// The set and binding of each of a module's storage buffers. Uniforms go through a cache of their own, in which sectors
/// do not matter.
fn storage_buffers(module: &Module) -> BTreeSet<[u32; 2]> {
    let descriptors = module.reflection.descriptors.iter();
    let buffers = descriptors.filter(|descriptor| descriptor.kind == DescriptorKind::StorageBuffer);
    buffers.map(Descriptor::set_and_binding).collect()
}

/// Adds to `options` the bindings of a pass that are to be logged, and those that hold poison. Only a
/// resource that the pass writes can have a race, but the pass may read it through another binding.
fn watch_bindings(options: &mut InstrumentOptions, plan: &Plan, pass: &Pass, module: &Module) {
    let written = pass.shader_uses().filter(|(_, access)| *access == Access::Write);
    let written: Vec<ResourceId> = written.map(|(view, _)| view.resource).collect();
    for (slot, binding) in bound_slots(pass, module) {
        let resource = binding.view.resource;
        if written.contains(&resource) && pass.draw().is_none() {
            options.logged.insert(slot);
        }
        if plan.resource(resource).init == Init::Poison {
            options.poisoned.insert(slot);
        }
    }
}

/// A pass's bindings in order, each with its set and binding number in the module. Those that the module has
/// dropped are left out.
pub fn bound_slots<'a>(pass: &'a Pass, module: &'a Module) -> impl Iterator<Item = ([u32; 2], &'a Binding)> {
    pass.bindings.iter().filter_map(|binding| {
        let mut placements = module.placements.iter().filter(|placement| placement.answers_to(&binding.slot));
        Some((placements.find_map(|placement| placement.actual)?, binding))
    })
}

/// A plan's *regions*: the buffers that it has pointers to. A pass may store a pointer for a later pass, so
/// every region counts for every pass.
pub fn regions(plan: &Plan) -> Vec<ResourceId> {
    let addresses = plan.passes().flat_map(|pass| &pass.addresses);
    let mut targets: Vec<ResourceId> = addresses.map(|address| address.target.resource).collect();
    targets.sort_unstable();
    targets.dedup();
    targets
}
