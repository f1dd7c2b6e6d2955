//! Runs plans on Vulkan.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::Arc;

use super::DeviceOptions;
use super::commands::Recorder;
use super::context::Context;
use super::memory::Buffer;
use super::pipeline::Pipeline;
use super::program::Program;
use crate::executor::{Executor, Loaded, Sample};
use crate::plan::{Constants, Dispatch, Id, Init, Kernel, Plan};
use crate::results::{self, Device};
use crate::shader::{self, Toolchain};
use crate::{Error, Result, probes};

pub struct Native {
    context: Arc<Context>,
    subgroup_size: Option<u32>,
    /// Kept for the whole run, since most cases share their pipelines.
    pipelines: HashMap<(Kernel, Constants, Toolchain, Option<u32>), Arc<Pipeline>>,
    programs: HashMap<Loaded, Program>,
    loads: usize,
    /// One tiny dispatch, to run between a plan's reset and its time. On NVIDIA the first dispatch
    /// after a fill or a copy takes over a microsecond longer, which is not the arm's doing.
    after_reset: Option<Loaded>,
}

impl Native {
    pub fn open(options: &DeviceOptions) -> Result<Self> {
        let context = Context::open(options)?;
        let device = &context.physical.info;
        if device.timestamp_period_ns.is_none() {
            return Err(Error::Environment(format!(
                "{} has no usable timestamps, so arms cannot run on it; choose another with --device",
                device.name
            )));
        }
        let (pipelines, programs) = (HashMap::new(), HashMap::new());
        Ok(Self { context, subgroup_size: options.wave, pipelines, programs, loads: 0, after_reset: None })
    }

    /// Closes the device, and fails if the validation layer objects to how that went.
    pub fn close(self) -> Result<()> {
        let instance = Arc::clone(&self.context.instance);
        drop(self);
        instance.check_log()
    }

    fn pipeline(&mut self, dispatch: &Dispatch, toolchain: &Toolchain) -> Result<Arc<Pipeline>> {
        let size = dispatch.subgroup_size.or(self.subgroup_size);
        Ok(
            match self.pipelines.entry((
                dispatch.kernel.clone(),
                dispatch.constants.clone(),
                *toolchain,
                size,
            )) {
                Entry::Occupied(entry) => Arc::clone(entry.get()),
                Entry::Vacant(entry) => {
                    let module = shader::resolve(&dispatch.kernel, &dispatch.constants, toolchain)?;
                    Arc::clone(entry.insert(Arc::new(Pipeline::new(&self.context, module, size)?)))
                }
            },
        )
    }

    /// Gives the resources that are not poisoned their first contents.
    fn upload(&self, plan: &Plan, program: &Program) -> Result<()> {
        let mut contents = Vec::new();
        for (resource, object) in plan.resources.iter().zip(&program.objects) {
            match &resource.init {
                Init::Data(data) if !data.is_empty() => {
                    let mut staging = Buffer::staging(&self.context, data.len() as u64)?;
                    staging.mapped().copy_from_slice(data);
                    contents.push((object, Some(staging)));
                }
                Init::Data(_) | Init::Zero => contents.push((object, None)),
                Init::Poison => {}
            }
        }
        let recorder = Recorder::new(&self.context, 0)?;
        for (object, staging) in &contents {
            recorder.drain();
            recorder.fill(object, 0);
            if let Some(staging) = staging {
                recorder.drain();
                recorder.store(staging, object);
            }
        }
        recorder.submit("an upload").map(drop)
    }
}

impl Executor for Native {
    fn device(&self) -> &Device {
        &self.context.physical.info
    }

    fn compiler(&self, plan: &Plan, toolchain: &Toolchain) -> String {
        let mut labels: Vec<_> =
            plan.timed.iter().map(|dispatch| toolchain.label_for(&dispatch.kernel)).collect();
        labels.sort();
        labels.dedup();
        labels.join(" and ")
    }

    fn load(&mut self, plan: &Plan, toolchain: &Toolchain) -> Result<Loaded> {
        plan.validate(&self.device().limits)?;
        if !plan.reset.is_empty() && self.after_reset.is_none() {
            self.after_reset = Some(self.load(&probes::chain(1), &Toolchain::default())?);
        }
        let context = Arc::clone(&self.context);
        let program = Program::new(&context, plan, |dispatch| self.pipeline(dispatch, toolchain))?;
        self.upload(plan, &program)?;
        self.loads += 1;
        self.programs.insert(Loaded(self.loads), program);
        Ok(Loaded(self.loads))
    }

    fn unload(&mut self, plan: Loaded) {
        self.programs.remove(&plan);
    }

    fn execute(&mut self, plan: Loaded) -> Result<()> {
        let program = &self.programs[&plan];
        let recorder = Recorder::new(&self.context, 0)?;
        recorder.untimed(program, &program.setup);
        recorder.untimed(program, &program.reset);
        recorder.drain();
        recorder.timed(program, 0..program.timed.len());
        recorder.untimed(program, &program.inspect);
        recorder.submit(&program.name).map(drop)
    }

    fn read(&mut self, plan: Loaded, resource: Id, words: Range<u64>) -> Result<Vec<u32>> {
        if words.is_empty() {
            return Ok(Vec::new());
        }
        let mut staging = Buffer::staging(&self.context, (words.end - words.start) * 4)?;
        let recorder = Recorder::new(&self.context, 0)?;
        recorder.drain();
        if let Some(bytes) = recorder.expose(&self.programs[&plan].objects[resource.0]) {
            recorder.copy(bytes, words.start * 4, &staging, staging.bytes);
        }
        recorder.submit("a read-back")?;
        Ok(bytemuck::pod_collect_to_vec(staging.mapped()))
    }

    fn time(&mut self, samples: &[Sample]) -> Result<Vec<[u64; 2]>> {
        let spans: usize = samples.iter().map(|sample| sample.spans.len()).sum();
        let mut recorder = Recorder::new(&self.context, 2 * spans as u32)?;
        let mut names = indexmap::IndexSet::new();
        for sample in samples {
            let program = &self.programs[&sample.plan];
            names.insert(program.name.as_str());
            recorder.untimed(program, &program.reset);
            let before = sample.evict.or(self.after_reset.filter(|_| !program.reset.is_empty()));
            if let Some(before) = before.map(|before| &self.programs[&before]) {
                recorder.drain();
                recorder.timed(before, 0..before.timed.len());
            }
            recorder.drain();
            if sample.spans.is_empty() {
                recorder.timed(program, 0..program.timed.len());
            }
            for span in &sample.spans {
                recorder.timestamp();
                recorder.timed(program, span.clone());
                recorder.timestamp();
            }
        }
        let ticks = recorder.submit(&Vec::from_iter(names).join("; "))?;
        Ok(ticks.as_chunks().0.to_vec())
    }

    fn pipelines(&self, plan: Loaded) -> Vec<results::Pipeline> {
        let calls = self.programs[&plan].timed.iter();
        let distinct: indexmap::IndexMap<_, _> =
            calls.map(|call| (call.pipeline.handle.raw, &call.pipeline.row)).collect();
        distinct.into_values().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn validation_passes_derived_barriers_and_catches_a_missing_one() {
        let options = DeviceOptions { validate: true, ..DeviceOptions::default() };
        let mut native = Native::open(&options).unwrap();
        let chain = native.load(&probes::chain(3), &Toolchain::default()).unwrap();
        native.execute(chain).unwrap();
        assert_eq!(native.read(chain, Id(0), 0..1).unwrap(), [3]);

        // The layer passes over two dispatches that both write, so the second of these only reads.
        let mut plan = Plan::default();
        let [a, b, c] = ["a", "b", "c"].map(|name| plan.scratch::<[u32; 4]>(name, 1));
        for [source, copy] in [[a, b], [b, c]] {
            plan.pass("harness/stream").read("source", source).write("copy", copy).folded(1);
        }
        let copies = native.load(&plan, &Toolchain::default()).unwrap();
        native.execute(copies).unwrap();
        native.programs.get_mut(&copies).unwrap().waits[1] = false;
        let error = native.execute(copies).unwrap_err().to_string();
        assert!(error.contains("hazard"), "{error}");
    }
}
