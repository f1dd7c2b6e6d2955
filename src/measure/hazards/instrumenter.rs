//! Works out what each pipeline of a plan has to watch, instruments it, and keeps those that are in use.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use crate::Result;
use crate::error::ErrorRecord;
use crate::plan::{Access, Binding, Device, Init, Module, Pass, PipelineSpec, Plan, ResourceId};
use crate::recent::RecentCache;
use crate::shader::instrument::record::VOTE_BYTES;
use crate::shader::instrument::{InstrumentOptions, Instrumented, instrument};

/// Drivers may pad workgroup memory, so the votes go there only if this much more than they need is left.
const WORKGROUP_PADDING: u64 = 248;
/// Its `VkDriverId`.
const LAVAPIPE: i32 = 13;

/// A pipeline before and after.
pub struct InstrumentedPipeline {
    pub original: Arc<PipelineSpec>,
    pub pipeline: Arc<PipelineSpec>,
    pub stages: Vec<(Instrumented, InstrumentOptions)>,
    /// The number of the task in which it was first checked, if it was traced in full there.
    pub first_task: OnceLock<Option<usize>>,
}

/// The address of the original pipeline, which the cache keeps alive, and the options of each stage.
type InstrumenterKey = (usize, Vec<InstrumentOptions>);
type InstrumenterResult = Result<Arc<InstrumentedPipeline>, ErrorRecord>;

#[derive(Default)]
pub struct Instrumenter {
    kernels: RecentCache<InstrumenterKey, (Arc<PipelineSpec>, InstrumenterResult)>,
}

impl Instrumenter {
    pub fn prepare(&mut self, plans: &[Plan], device: &Device) -> Vec<Arc<PipelineSpec>> {
        self.kernels.age(|_, (original, _)| original.module().kernel.is_built_in());
        let orders: HashMap<InstrumenterKey, Arc<PipelineSpec>> =
            plans.iter().flat_map(|plan| orders(plan, device)).collect();
        let missing: Vec<_> = orders.iter().filter(|(key, _)| self.kernels.get(key).is_none()).collect();
        let made: Vec<_> = missing.par_iter().map(|(key, original)| build(original, &key.1)).collect();
        for ((key, original), kernel) in missing.into_iter().zip(made) {
            self.kernels.insert(key.clone(), (Arc::clone(original), kernel));
        }
        let kernels = orders.into_iter().filter_map(|(key, original)| self.kernel(key, original).ok());
        kernels.map(|kernel| Arc::clone(&kernel.pipeline)).collect()
    }

    /// One for each of a plan's pipelines.
    pub fn kernels(&mut self, plan: &Plan, device: &Device) -> Result<Vec<Arc<InstrumentedPipeline>>> {
        orders(plan, device).map(|(key, original)| self.kernel(key, original)).collect()
    }

    fn kernel(
        &mut self,
        key: InstrumenterKey,
        original: Arc<PipelineSpec>,
    ) -> Result<Arc<InstrumentedPipeline>> {
        if let Some((_, known)) = self.kernels.get(&key) {
            return Ok(known.clone()?);
        }
        let made = build(&original, &key.1);
        self.kernels.insert(key, (original, made.clone()));
        Ok(made?)
    }
}

fn build(original: &Arc<PipelineSpec>, options: &[InstrumentOptions]) -> InstrumenterResult {
    let mut pipeline = PipelineSpec::clone(original);
    let mut stages = Vec::new();
    for (module, options) in pipeline.stages.iter_mut().zip(options) {
        let (instrumented, key) = instrument(module, options)?;
        *module = instrumented;
        stages.push((key, options.clone()));
    }
    Ok(Arc::new(InstrumentedPipeline {
        original: Arc::clone(original),
        pipeline: Arc::new(pipeline),
        stages,
        first_task: OnceLock::new(),
    }))
}

fn orders(plan: &Plan, device: &Device) -> impl Iterator<Item = (InstrumenterKey, Arc<PipelineSpec>)> {
    let regions = regions(plan).len() as u32;
    plan.pipelines.iter().enumerate().map(move |(index, pipeline)| {
        let descriptors = pipeline.modules().flat_map(|module| &module.reflection.descriptors);
        let in_first_set = descriptors.filter(|descriptor| descriptor.set == 0);
        let free = in_first_set
            .map(|descriptor| descriptor.binding.saturating_add(1))
            .max()
            .unwrap_or(0);
        let mut stages = Vec::new();
        for (stage, module) in (0..).zip(&pipeline.stages) {
            let needed = module.reflection.shared_bytes + u64::from(VOTE_BYTES) + WORKGROUP_PADDING;
            let mut options = InstrumentOptions {
                regions,
                binding: free.saturating_add(stage * InstrumentOptions::BINDINGS),
                has_spare_workgroup_memory: needed <= device.limits.shared_bytes.into()
                    && !has_workgroup_blocks(module),
                subgroups_run_in_step: device.driver_id == Some(LAVAPIPE),
                ..InstrumentOptions::default()
            };
            for pass in plan.timed.iter().filter(|pass| pass.pipeline == index) {
                add_bindings(&mut options, plan, pass, module);
            }
            stages.push(options);
        }
        ((Arc::as_ptr(pipeline).addr(), stages), Arc::clone(pipeline))
    })
}

/// Workgroup memory that has an explicit layout allows no other variable beside it.
fn has_workgroup_blocks(module: &Module) -> bool {
    module
        .reflection
        .capabilities
        .contains(&spirv::Capability::WorkgroupMemoryExplicitLayoutKHR)
}

/// Only what a pass writes can have a race, but it may read that through another binding.
fn add_bindings(options: &mut InstrumentOptions, plan: &Plan, pass: &Pass, module: &Module) {
    let written = pass.shader_uses().filter(|(_, access)| *access == Access::Write);
    let written: Vec<ResourceId> = written.map(|(view, _)| view.resource).collect();
    for (slot, binding) in bound(pass, module) {
        let resource = binding.view.resource;
        if written.contains(&resource) && pass.draw().is_none() {
            options.logged.insert(slot);
        }
        if plan.resource(resource).init == Init::Poison {
            options.poisoned.insert(slot);
        }
    }
}

/// A pass's bindings in order, each with its set and number in a module that has kept it.
pub fn bound<'a>(pass: &'a Pass, module: &'a Module) -> impl Iterator<Item = ([u32; 2], &'a Binding)> {
    pass.bindings.iter().filter_map(|binding| {
        let mut placements = module.placements.iter().filter(|placement| placement.answers_to(&binding.slot));
        Some((placements.find_map(|placement| placement.actual)?, binding))
    })
}

/// The buffers that a plan has pointers to. A pass may store a pointer for a later one, so they count in all.
pub fn regions(plan: &Plan) -> Vec<ResourceId> {
    let addresses = plan.passes().flat_map(|pass| &pass.addresses);
    let mut targets: Vec<ResourceId> = addresses.map(|address| address.target.resource).collect();
    targets.sort_unstable();
    targets.dedup();
    targets
}
