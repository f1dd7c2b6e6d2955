//! The [`Executor`] that runs plans on Vulkan.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use spirv::Capability::{DescriptorHeapEXT, FragmentDensityEXT};

use super::commands::{CommandRecorder, CommandResources};
use super::context::Context;
use super::counting::{CounterSource, SteppedPlan};
use super::loaded_plan::LoadedPlan;
use super::memory::{DeviceBuffer, DeviceObject};
use super::multisampled::MultisampledImage;
use super::pipeline::{self, CompiledPipeline, POINTS_NEED_SIZES};
use super::replay::Replayer;
use super::{DeviceOptions, statistics};
use crate::Result;
use crate::plan::{
    Contents, Counters, Device, Executor, Init, InitialFill, Inspection, PipelineKey, PipelineSpec, Plan,
    PlanId, RecordedPipeline, ReplayOptions, Replayed, ResourceId, Sample, Words,
};
use crate::recent::RecentCache;
use crate::shader::adapt;

/// A read passes through a staging buffer of at most this many words, a size for which the allocator keeps memory
/// ready.
const STAGED_WORDS: u64 = 8 << 20;
/// How many words one core compares at a time.
const COMPARED_WORDS: usize = 1 << 18;

/// A rule of old validation layers, which want a block of varyings to be matched by a block. A generated partner
/// stage has a variable for each location instead.
const BLOCKS_MUST_MATCH: &str = "UNASSIGNED-CoreValidation-Shader-InterfaceTypeMismatch";

/// Compiles pipelines and runs plans on one Vulkan device.
pub struct VulkanExecutor {
    context: Arc<Context>,
    options: DeviceOptions,
    /// `None` until the first command buffer is recorded.
    commands: Option<CommandResources>,
    /// `None` until counters are first read.
    counters: Option<CounterSource>,
    /// Compiled pipelines, which are kept from one case to the next since most cases share them.
    compiled: RecentCache<PipelineKey, Arc<CompiledPipeline>>,
    /// Keeps one pipeline alive. With none alive, RADV frees its memory for code, which the DRM shim of an offline
    /// target leaks. That crashes after some 500 compiles.
    last_inspected: Option<CompiledPipeline>,
    replayer: Replayer,
    loaded_plans: HashMap<PlanId, LoadedPlan>,
    /// The result of the last read of each resource, by name. Most reads find the same words again, and then need
    /// no new memory.
    last_read: HashMap<String, Words>,
    /// Chooses the offsets of buffers in their memory.
    random: ChaCha8Rng,
}

/// A buffer starts a random number of pages into its memory, fewer than this. Otherwise a buffer that is relocated
/// again and again would only alternate between two addresses.
const PAGES: u64 = 16;
const PAGE_BYTES: u64 = 4096;

impl VulkanExecutor {
    /// Opens a device. `timeout` is how long one submit may take.
    pub fn open(options: &DeviceOptions, timeout: Duration) -> Result<Self> {
        Ok(Self {
            context: Context::open(options, timeout)?,
            options: options.clone(),
            commands: None,
            counters: None,
            last_read: HashMap::new(),
            compiled: RecentCache::default(),
            last_inspected: None,
            replayer: Replayer::default(),
            loaded_plans: HashMap::new(),
            random: ChaCha8Rng::seed_from_u64(0),
        })
    }

    /// The notable shader features that the device does not have.
    pub fn lacks(&self) -> Vec<String> {
        self.context.features.lacks()
    }

    /// Compiles a pipeline, or takes it from the cache.
    fn compile(&mut self, pipeline: &PipelineSpec) -> Result<Arc<CompiledPipeline>> {
        let identity = pipeline.key();
        if let Some(compiled) = self.compiled.get(&identity) {
            return Ok(Arc::clone(compiled));
        } else if pipeline.declares(DescriptorHeapEXT) {
            return Err(crate::Error::Unsupported(format!(
                "{pipeline}: it reads a descriptor heap, and none can be bound"
            )));
        }

        let compiled =
            CompiledPipeline::new(&self.context, pipeline, false).map_err(|error| error.about(pipeline))?;
        let compiled = Arc::new(compiled);
        self.compiled.insert(identity, Arc::clone(&compiled));
        Ok(compiled)
    }

    /// Creates a buffer, image or sampler for each of a plan's resources. A borrowed resource shares its holder's.
    fn create_objects(&mut self, plan: &Plan) -> Result<Vec<Arc<DeviceObject>>> {
        let mut objects = Vec::new();
        for resource in &plan.resources {
            if let Some(holder) = resource.borrowed {
                objects.push(Arc::clone(&self.loaded_plans[&holder].objects[0]));
            } else if let Some(shape) = resource.shape.image().filter(|image| image.samples > 1) {
                let context = Arc::clone(&self.context);
                let image = MultisampledImage::new(&context, &resource.name, shape, |pipeline| {
                    self.compile(pipeline)
                })?;
                objects.push(Arc::new(DeviceObject::Multisampled(image.into())));
            } else {
                let offset = PAGE_BYTES * self.random.random_range(0..PAGES);
                objects.push(Arc::new(DeviceObject::new(&self.context, resource, offset)?));
            }
        }
        Ok(objects)
    }

    /// Writes the initial data or zeros into a new plan's resources. Poisoned, undefined and borrowed ones are left
    /// alone.
    fn upload(&mut self, loaded: &LoadedPlan) -> Result<()> {
        let mut contents = Vec::new();
        for (resource, object) in loaded.plan.resources.iter().zip(&loaded.objects) {
            if resource.borrowed.is_some() {
                continue;
            }
            match &resource.init {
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
            recorder.full_barrier();
            recorder.fill(object, 0);
            if let Some(staging) = staging {
                recorder.full_barrier();
                recorder.store(staging, object);
            }
        }
        recorder.write_addresses(loaded);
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
        if let Some(note) = pipeline::drop_reconvergence(&self.context, &mut pipeline.stages)? {
            notes.push(note);
        }

        if adapt::separate_clashes(&mut pipeline.stages)? {
            notes.push("descriptors of different types shared a binding, and were moved apart".into());
        }

        // No device can have density maps and shading rates on at once, so such a shader gets a device of its own.
        let context = if pipeline.declares(FragmentDensityEXT) {
            let options = DeviceOptions { density_maps: true, ..self.options.clone() };
            Context::open(&options, self.context.timeout)?
        } else {
            Arc::clone(&self.context)
        };

        let compiled = CompiledPipeline::new(&context, &pipeline, representations)?;
        let compiled = self.last_inspected.insert(compiled);
        let inspection = std::mem::take(&mut compiled.inspection);
        if representations {
            notes.extend(statistics::note_on_missing_representations(&inspection));
        }

        context.instance.forget(&POINTS_NEED_SIZES);
        if !pipeline.partners.is_empty() {
            context.instance.forget(&[BLOCKS_MUST_MATCH]);
        }
        notes.extend(inspection.notes.iter().cloned());
        context.instance.check_log()?;
        Ok(Inspection { notes, ..inspection })
    }

    fn replay(&mut self, pipeline: &RecordedPipeline, options: ReplayOptions) -> Result<Replayed> {
        self.replayer.replay(pipeline, options, &self.options, self.context.timeout)
    }

    fn evict_unused_pipelines(&mut self) {
        // This frees the pipelines that have not been used since the last call. Built-in kernels are always kept.
        self.compiled.age(|_, compiled| compiled.is_built_in);
    }

    fn prepare(&mut self, pipelines: &[Arc<PipelineSpec>], may_start: &(dyn Fn() -> bool + Sync)) {
        let mut new: indexmap::IndexMap<_, _> =
            pipelines.iter().map(|pipeline| (pipeline.key(), pipeline)).collect();
        new.retain(|identity, _| self.compiled.get(identity).is_none());
        let new: Vec<_> = new.into_iter().collect();

        // A pipeline that fails here is compiled again by `load`, which reports the error.
        let compile = |(identity, pipeline): (_, &Arc<_>)| {
            if !may_start() {
                return None;
            }
            let compiled = CompiledPipeline::new(&self.context, pipeline, false).ok()?;
            Some((identity, Arc::new(compiled)))
        };
        // Compile times differ tenfold, so each core takes one pipeline at a time.
        let compiled: Vec<_> = new.into_par_iter().with_max_len(1).filter_map(compile).collect();

        // A validation message has to be blamed on its own pipeline. If there is one, `load` compiles them all again.
        if self.context.instance.check_log().is_ok() {
            for (identity, compiled) in compiled {
                self.compiled.insert(identity, compiled);
            }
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
        let objects = self.create_objects(plan)?;
        let mut loaded = LoadedPlan::new(&self.context, plan.clone(), compiled, objects)?;
        self.upload(&loaded)?;
        loaded.plan.drop_contents(|_| true);
        self.loaded_plans.insert(id, loaded);
        Ok(inspections)
    }

    fn unload(&mut self, plan: PlanId) {
        self.loaded_plans.remove(&plan);
    }

    fn relocate(&mut self, plans: &[PlanId]) -> Result<()> {
        for id in plans {
            // The old objects are freed only once the new ones exist, and so make room for the next plan's.
            let plan = self.loaded_plans[id].plan.clone();
            let objects = self.create_objects(&plan)?;
            let old = &self.loaded_plans[id];
            let new = LoadedPlan::new(&self.context, plan, old.compiled.clone(), objects)?;
            let owned: Vec<_> = new
                .plan
                .resources_with_ids()
                .filter(|(_, resource)| resource.borrowed.is_none())
                .collect();
            if !owned.is_empty() {
                let recorder = CommandRecorder::new(&self.context, &mut self.commands, 0)?;
                recorder.full_barrier();
                for (ResourceId(index), _) in owned {
                    recorder.transfer(&old.objects[index], &new.objects[index]);
                }
                recorder.write_addresses(&new);
                recorder.submit("moving buffers")?;
            }
            self.loaded_plans.insert(*id, new);
        }
        Ok(())
    }

    fn execute(&mut self, plan: PlanId, start: InitialFill) -> Result<()> {
        let loaded = &self.loaded_plans[&plan];
        let mut recorder = CommandRecorder::new(&self.context, &mut self.commands, 0)?;
        recorder.full_barrier();
        for ResourceId(index) in loaded.plan.poisoned(start) {
            recorder.fill(&loaded.objects[index], start.poison());
        }
        if start != InitialFill::Carried {
            recorder.run_untimed(loaded, &loaded.setup);
        }
        recorder.run_untimed(loaded, &loaded.reset);
        recorder.run(loaded, &loaded.timed, &[]);
        recorder.run_untimed(loaded, &loaded.inspect);
        recorder.submit(&loaded.plan.name()).map(drop)
    }

    fn write(&mut self, plan: PlanId, resource: ResourceId, bytes: Contents) -> Result<()> {
        let loaded = &self.loaded_plans[&plan];
        let mut staging = DeviceBuffer::staging(&self.context, bytes.len() as u64)?;
        staging.mapped().copy_from_slice(&bytes);
        let recorder = CommandRecorder::new(&self.context, &mut self.commands, 0)?;
        recorder.full_barrier();
        recorder.store(&staging, &loaded.objects[resource.0]);
        recorder.write_addresses(loaded);
        recorder.submit("an upload").map(drop)
    }

    fn read(&mut self, plan: PlanId, resource: ResourceId, words: Range<u64>) -> Result<Words> {
        let loaded = &self.loaded_plans[&plan];
        let length = (words.end - words.start) as usize;
        let name = loaded.plan.resource(resource).name.clone();
        let result = self.last_read.entry(name).or_default();
        if result.len() != length {
            *result = vec![0; length].into();
        }

        let object = &loaded.objects[resource.0];
        for start in words.clone().step_by(STAGED_WORDS as usize) {
            let staged_words = (words.end - start).min(STAGED_WORDS);
            let mut staging = DeviceBuffer::staging(&self.context, staged_words * 4)?;
            let recorder = CommandRecorder::new(&self.context, &mut self.commands, 0)?;
            recorder.full_barrier();
            // An image is copied to its rows for the first part only. The rows are still there for the later parts.
            let source =
                if start == words.start { recorder.current_contents(object) } else { object.buffer() };
            if let Some(source) = source {
                recorder.copy(source, start * 4, &staging, staging.bytes);
            }
            recorder.submit("a read-back")?;

            // Write the part only if it differs from the last read, since a write may have to clone the result first.
            // The comparison is parallel, because one core compares more slowly than a GPU runs and copies.
            let found: &[u32] = bytemuck::cast_slice(staging.mapped());
            let offset = (start - words.start) as usize;
            let parts = found
                .par_chunks(COMPARED_WORDS)
                .zip(result[offset..].par_chunks(COMPARED_WORDS));
            if parts.any(|(found, last)| !last.starts_with(found)) {
                Arc::make_mut(result)[offset..][..found.len()].copy_from_slice(found);
            }
        }
        Ok(Arc::clone(result))
    }

    fn time(&mut self, samples: &[Sample]) -> Result<Vec<[u64; 2]>> {
        let spans: usize = samples.iter().map(|sample| sample.spans.len()).sum();
        let mut recorder = CommandRecorder::new(&self.context, &mut self.commands, 2 * spans as u32)?;
        let mut plans = indexmap::IndexSet::new();
        for sample in samples {
            let loaded = &self.loaded_plans[&sample.plan];
            plans.insert(sample.plan);
            let before = sample.before.map(|before| &self.loaded_plans[&before]);
            recorder.start_sample(loaded, &sample.fills, before);
            recorder.run(loaded, &loaded.timed, &sample.spans);
        }
        let names: Vec<_> = plans.iter().map(|plan| self.loaded_plans[plan].plan.name()).collect();
        let ticks = recorder.submit(&names.join("; "))?;
        let (pairs, _) = ticks.as_chunks();
        Ok(pairs.to_vec())
    }

    fn read_counters(&mut self, sample: &Sample) -> Result<Vec<Counters>> {
        let mut plan = SteppedPlan {
            context: &self.context,
            commands: &mut self.commands,
            loaded: &self.loaded_plans[&sample.plan],
            fills: &sample.fills,
            before: sample.before.map(|before| &self.loaded_plans[&before]),
        };
        let source = match &self.counters {
            Some(source) => source,
            None => self.counters.insert(CounterSource::open(&mut plan)?),
        };
        source.read(plan)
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
        let mut executor = VulkanExecutor::open(&options, Duration::MAX).unwrap();
        let copies = PlanId::new_unique();
        // The validation layer overlooks two dispatches that both write, so the second of these only reads.
        let mut plan = Draft::default();
        let [a, b, c] = ["a", "b", "c"].map(|name| plan.scratch::<[u32; 4]>(name, 1));
        for [source, copy] in [[a, b], [b, c]] {
            plan.pass("harness/stream").read("source", source).write("copy", copy).folded(1);
        }
        executor.load(copies, &builtin::plan(&plan).unwrap()).unwrap();
        executor.execute(copies, InitialFill::FIRST).unwrap();
        executor.loaded_plans.get_mut(&copies).unwrap().timed.waits[1] = None;
        let error = executor.execute(copies, InitialFill::FIRST).unwrap_err().to_string();
        assert!(error.contains("hazard"), "{error}");
    }
}
