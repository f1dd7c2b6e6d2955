//! Runs plans on Vulkan.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use spirv::Capability::{DescriptorHeapEXT, FragmentDensityEXT};

use super::DeviceOptions;
use super::commands::{CommandRecorder, CommandResources};
use super::context::Context;
use super::memory::{DeviceBuffer, DeviceObject};
use super::pipeline::{self, CompiledPipeline};
use super::program::LoadedPlan;
use crate::Result;
use crate::plan::{
    Contents, Device, Executor, Init, InitialFill, Inspection, PipelineKey, PipelineSpec, Plan, PlanId,
    Resource, ResourceId, Sample, Words,
};
use crate::recent::RecentCache;
use crate::shader::adapt;

/// A read passes through a staging buffer of at most this many words, which the allocator keeps at hand.
const STAGED_WORDS: u64 = 8 << 20;
/// What one core compares at a time.
const COMPARED_WORDS: usize = 1 << 18;

/// Old layers want a block of varyings to meet a block, where a generated stage has a variable for each location.
const BLOCKS_MUST_MATCH: &str = "UNASSIGNED-CoreValidation-Shader-InterfaceTypeMismatch";

/// These follow from a feature that we enable, and that the shader's own program need not.
const POINTS_NEED_SIZES: [&str; 2] = [
    "VUID-VkGraphicsPipelineCreateInfo-shaderTessellationAndGeometryPointSize-08776",
    "VUID-VkGraphicsPipelineCreateInfo-TessellationEvaluation-07723",
];

pub struct VulkanExecutor {
    context: Arc<Context>,
    options: DeviceOptions,
    commands: Option<CommandResources>,
    /// Kept from one case to the next, since most share their pipelines.
    compiled: RecentCache<PipelineKey, Arc<CompiledPipeline>>,
    /// With no pipeline alive RADV frees its memory for code, which the shim leaks until some 500 compiles crash it.
    last_inspected: Option<CompiledPipeline>,
    programs: HashMap<PlanId, LoadedPlan>,
    /// By the resource's name. Most reads find the same again, and then need no new memory.
    last_read: HashMap<String, Words>,
    random: ChaCha8Rng,
}

/// A buffer starts a random number of pages into its memory, so that one that moves does not just go back and forth.
const PAGES: u64 = 16;
const PAGE_BYTES: u64 = 4096;

impl VulkanExecutor {
    /// `timeout` is how long one submit may take.
    pub fn open(options: &DeviceOptions, timeout: Duration) -> Result<Self> {
        Ok(Self {
            context: Context::open(options, timeout)?,
            options: options.clone(),
            commands: None,
            last_read: HashMap::new(),
            compiled: RecentCache::default(),
            last_inspected: None,
            programs: HashMap::new(),
            random: ChaCha8Rng::seed_from_u64(0),
        })
    }

    /// The notable shader features that the device does not have.
    pub fn lacks(&self) -> Vec<String> {
        self.context.features.lacks()
    }

    fn compile(&mut self, pipeline: &PipelineSpec) -> Result<Arc<CompiledPipeline>> {
        let identity = pipeline.identity();
        if let Some(compiled) = self.compiled.get(&identity) {
            return Ok(Arc::clone(compiled));
        } else if pipeline.declares(DescriptorHeapEXT) {
            return Err(crate::Error::Unsupported(format!(
                "{pipeline}: it reads a descriptor heap, and none can be bound"
            )));
        }
        let compiled = Arc::new(
            CompiledPipeline::new(&self.context, pipeline, false).map_err(|error| error.about(pipeline))?,
        );
        self.compiled.insert(identity, Arc::clone(&compiled));
        Ok(compiled)
    }

    /// An object for each resource: a new one, unless it is borrowed.
    fn objects(&mut self, plan: &Plan) -> Result<Vec<Arc<DeviceObject>>> {
        let object = |resource: &Resource| match resource.borrowed {
            Some(holder) => Ok(Arc::clone(&self.programs[&holder].objects[0])),
            None => {
                DeviceObject::new(&self.context, resource, PAGE_BYTES * self.random.random_range(0..PAGES))
                    .map(Arc::new)
            }
        };
        plan.resources.iter().map(object).collect()
    }

    /// Gives the new resources that are not poisoned their first contents.
    fn upload(&mut self, program: &LoadedPlan) -> Result<()> {
        let mut contents = Vec::new();
        for (resource, object) in program.plan.resources.iter().zip(&program.objects) {
            match &resource.init {
                _ if resource.borrowed.is_some() => {}
                Init::Data(data) if !data.is_empty() => {
                    let mut staging = DeviceBuffer::staging(&self.context, data.len() as u64)?;
                    staging.mapped().copy_from_slice(data);
                    contents.push((object, Some(staging)));
                }
                Init::Data(_) | Init::Zero => contents.push((object, None)),
                Init::Poison | Init::Undefined => {}
            }
        }
        if contents.is_empty() {
            return Ok(());
        }
        let recorder = CommandRecorder::new(&self.context, &mut self.commands, 0)?;
        for (object, staging) in &contents {
            recorder.drain();
            recorder.fill(object, 0);
            if let Some(staging) = staging {
                recorder.drain();
                recorder.store(staging, object);
            }
        }
        recorder.write_addresses(program);
        recorder.submit("an upload").map(drop)
    }
}

impl Executor for VulkanExecutor {
    fn device(&self) -> &Device {
        &self.context.physical.info
    }

    fn is_usable(&self) -> bool {
        self.context.abandoned.get().is_none()
    }

    fn inspect(&mut self, pipeline: &PipelineSpec, representations: bool) -> Result<Inspection> {
        let mut pipeline = pipeline.clone();
        let mut notes = Vec::new();
        notes.extend(pipeline::drop_reconvergence(&self.context, &mut pipeline.stages)?);
        if adapt::separate_clashes(&mut pipeline.stages)? {
            notes.push("descriptors of different types shared a binding, and were moved apart".into());
        }
        // No device can have density maps and shading rates on at once, so such a shader gets one of its own.
        let context = match pipeline.declares(FragmentDensityEXT) {
            true => Context::open(
                &DeviceOptions { density_maps: true, ..self.options.clone() },
                self.context.timeout,
            )?,
            false => Arc::clone(&self.context),
        };
        let compiled =
            self.last_inspected
                .insert(CompiledPipeline::new(&context, &pipeline, representations)?);
        let inspection = std::mem::take(&mut compiled.inspection);
        if representations && inspection.executables.iter().all(|found| found.representations.is_empty()) {
            notes.push("this driver offers no internal representations to save".into());
        }
        context.instance.forget(&POINTS_NEED_SIZES);
        if !pipeline.partners.is_empty() {
            context.instance.forget(&[BLOCKS_MUST_MATCH]);
        }
        notes.extend(inspection.notes.iter().cloned());
        context.instance.check_log().map(|()| Inspection { notes, ..inspection })
    }

    fn age(&mut self) {
        self.compiled.age(|_, compiled| compiled.is_built_in);
    }

    fn prepare(&mut self, pipelines: &[Arc<PipelineSpec>], may_start: &(dyn Fn() -> bool + Sync)) {
        let mut new: indexmap::IndexMap<_, _> =
            pipelines.iter().map(|pipeline| (pipeline.identity(), pipeline)).collect();
        new.retain(|identity, _| self.compiled.get(identity).is_none());
        let compile = |(identity, pipeline): (_, &Arc<_>)| {
            let compiled = may_start().then(|| CompiledPipeline::new(&self.context, pipeline, false))?;
            Some((identity, Arc::new(compiled.ok()?)))
        };
        // Their times differ tenfold, so a core takes one at a time.
        let compiled: Vec<_> = new
            .into_iter()
            .collect::<Vec<_>>()
            .into_par_iter()
            .with_max_len(1)
            .filter_map(compile)
            .collect();
        // A message from the validation layer must be laid at its own pipeline, so loading compiles them again.
        if self.context.instance.check_log().is_ok() {
            compiled
                .into_iter()
                .for_each(|(identity, compiled)| self.compiled.insert(identity, compiled));
        }
    }

    fn load(&mut self, id: PlanId, plan: &Plan) -> Result<Vec<Inspection>> {
        plan.validate(&self.device().limits)?;
        let compiled = plan
            .pipelines
            .iter()
            .map(|pipeline| self.compile(pipeline))
            .collect::<Result<Vec<_>>>()?;
        let inspections = compiled.iter().map(|compiled| compiled.inspection.clone()).collect();
        let objects = self.objects(plan)?;
        let mut program = LoadedPlan::new(&self.context, plan.clone(), compiled, objects)?;
        self.upload(&program)?;
        program.plan.drop_contents(|_| true);
        self.programs.insert(id, program);
        Ok(inspections)
    }

    fn unload(&mut self, plan: PlanId) {
        self.programs.remove(&plan);
    }

    fn relocate(&mut self, plans: &[PlanId]) -> Result<()> {
        for id in plans {
            // The old objects are freed only once the new ones exist, and so make room for the next plan's.
            let plan = self.programs[id].plan.clone();
            let objects = self.objects(&plan)?;
            let old = &self.programs[id];
            let new = LoadedPlan::new(&self.context, plan, old.compiled.clone(), objects)?;
            let own: Vec<_> =
                new.plan.entries().filter(|(_, resource)| resource.borrowed.is_none()).collect();
            if !own.is_empty() {
                let recorder = CommandRecorder::new(&self.context, &mut self.commands, 0)?;
                recorder.drain();
                for (ResourceId(index), _) in own {
                    recorder.transfer(&old.objects[index], &new.objects[index]);
                }
                recorder.write_addresses(&new);
                recorder.submit("moving buffers")?;
            }
            self.programs.insert(*id, new);
        }
        Ok(())
    }

    fn execute(&mut self, plan: PlanId, start: InitialFill) -> Result<()> {
        let program = &self.programs[&plan];
        let mut recorder = CommandRecorder::new(&self.context, &mut self.commands, 0)?;
        recorder.drain();
        for ResourceId(index) in program.plan.poisoned(start) {
            recorder.fill(&program.objects[index], start.poison());
        }
        if start != InitialFill::Carried {
            recorder.untimed(program, &program.setup);
        }
        recorder.untimed(program, &program.reset);
        recorder.run(program, &program.timed, &[]);
        recorder.untimed(program, &program.inspect);
        recorder.submit(&program.plan.name()).map(drop)
    }

    fn write(&mut self, plan: PlanId, resource: ResourceId, bytes: Contents) -> Result<()> {
        let program = &self.programs[&plan];
        let mut staging = DeviceBuffer::staging(&self.context, bytes.len() as u64)?;
        staging.mapped().copy_from_slice(&bytes);
        let recorder = CommandRecorder::new(&self.context, &mut self.commands, 0)?;
        recorder.drain();
        recorder.store(&staging, &program.objects[resource.0]);
        recorder.write_addresses(program);
        recorder.submit("an upload").map(drop)
    }

    fn read(&mut self, plan: PlanId, resource: ResourceId, words: Range<u64>) -> Result<Words> {
        let program = &self.programs[&plan];
        let length = (words.end - words.start) as usize;
        let read = self.last_read.entry(program.plan.resource(resource).name.clone()).or_default();
        if read.len() != length {
            *read = vec![0; length].into();
        }
        for start in words.clone().step_by(STAGED_WORDS as usize) {
            let mut staging =
                DeviceBuffer::staging(&self.context, (words.end - start).min(STAGED_WORDS) * 4)?;
            let recorder = CommandRecorder::new(&self.context, &mut self.commands, 0)?;
            recorder.drain();
            let object = &program.objects[resource.0];
            // An image's rows are still there from the first part.
            if let Some(bytes) = if start == words.start { recorder.expose(object) } else { object.bytes() } {
                recorder.copy(bytes, start * 4, &staging, staging.bytes);
            }
            recorder.submit("a read-back")?;
            let found: &[u32] = bytemuck::cast_slice(staging.mapped());
            let at = (start - words.start) as usize;
            // One core compares more slowly than a GPU runs and copies.
            let parts = found.par_chunks(COMPARED_WORDS).zip(read[at..].par_chunks(COMPARED_WORDS));
            if parts.any(|(found, last)| !last.starts_with(found)) {
                Arc::make_mut(read)[at..][..found.len()].copy_from_slice(found);
            }
        }
        Ok(Arc::clone(read))
    }

    fn time(&mut self, samples: &[Sample]) -> Result<Vec<[u64; 2]>> {
        let spans: usize = samples.iter().map(|sample| sample.spans.len()).sum();
        let mut recorder = CommandRecorder::new(&self.context, &mut self.commands, 2 * spans as u32)?;
        let mut plans = indexmap::IndexSet::new();
        for sample in samples {
            let program = &self.programs[&sample.plan];
            plans.insert(sample.plan);
            for &(ResourceId(index), word) in &sample.fills {
                recorder.drain();
                recorder.fill(&program.objects[index], word);
            }
            recorder.untimed(program, &program.reset);
            if let Some(before) = sample.before.map(|before| &self.programs[&before]) {
                recorder.run(before, &before.timed, &[]);
            }
            recorder.run(program, &program.timed, &sample.spans);
        }
        let names = plans.iter().map(|plan| self.programs[plan].plan.name());
        let ticks = recorder.submit(&names.into_iter().collect::<Vec<_>>().join("; "))?;
        Ok(ticks.as_chunks().0.to_vec())
    }

    fn close(self: Box<Self>) -> Result<()> {
        let instance = Arc::clone(&self.context.instance);
        drop(self);
        instance.check_log()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Draft;
    use crate::shader::builtin;

    #[test]
    fn validation_passes_derived_barriers_and_catches_a_missing_one() {
        let options = DeviceOptions { validate: true, ..DeviceOptions::default() };
        let mut native = VulkanExecutor::open(&options, Duration::MAX).unwrap();
        let copies = PlanId::unused();
        // The layer passes over two dispatches that both write, so the second of these only reads.
        let mut plan = Draft::default();
        let [a, b, c] = ["a", "b", "c"].map(|name| plan.scratch::<[u32; 4]>(name, 1));
        for [source, copy] in [[a, b], [b, c]] {
            plan.pass("harness/stream").read("source", source).write("copy", copy).folded(1);
        }
        native.load(copies, &builtin::plan(&plan).unwrap()).unwrap();
        native.execute(copies, InitialFill::FIRST).unwrap();
        native.programs.get_mut(&copies).unwrap().timed.waits[1] = None;
        let error = native.execute(copies, InitialFill::FIRST).unwrap_err().to_string();
        assert!(error.contains("hazard"), "{error}");
    }
}
