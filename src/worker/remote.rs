//! An executor that runs in a worker. When the worker dies, the call fails, and the next call starts a new
//! worker and loads the plans that it needs again.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::Launcher;
use super::client::Worker;
use super::place::waves;
use super::protocol::{ExecutorSetup, OpenedDevice, WorkerRequest};
use crate::plan::{
    Contents, Counters, Device, Executor, InitialFill, Inspection, PipelineSpec, Plan, PlanId,
    RecordedPipeline, ReplayOptions, Replayed, ResourceId, Sample, Words,
};
use crate::{Error, Progress, Result};

/// How many pipelines go into one request, for each core. Cores stand idle while the last of a request
/// compile, and all of them are in memory twice.
const PIPELINES_PER_CORE: usize = 16;

/// The value of `--device` that chooses the lavapipe of `drivers install`. The device calls itself `llvmpipe`.
const INSTALLED_LAVAPIPE: &str = "lavapipe";

/// Opens an executor: in a worker if the launcher has a program, and else in this process.
pub fn open<'a>(
    mut setup: ExecutorSetup,
    launcher: &Launcher,
    progress: &'a dyn Progress,
) -> Result<(Box<dyn Executor + 'a>, OpenedDevice)> {
    let mut launcher = launcher.clone();
    let mut wave = None;
    if let ExecutorSetup::Vulkan(options) = &mut setup {
        wave = options.wave;
        if options
            .device
            .take_if(|name| name.eq_ignore_ascii_case(INSTALLED_LAVAPIPE))
            .is_some()
        {
            launcher.environment.uses_installed_lavapipe = true;
            launcher.program.get_or_insert("vkarms".into());
        }
    }

    let (executor, opened) = open_as_given(setup.clone(), &launcher, progress)?;
    if let Some(size) = wave
        && launcher.program.is_some()
        && let Some(launcher) = waves::relaunch_for(size, &opened.device, &launcher)?
    {
        drop(executor);
        return open_as_given(setup, &launcher, progress);
    }
    Ok((executor, opened))
}

fn open_as_given<'a>(
    setup: ExecutorSetup,
    launcher: &Launcher,
    progress: &'a dyn Progress,
) -> Result<(Box<dyn Executor + 'a>, OpenedDevice)> {
    if launcher.program.is_none() {
        return setup.open(launcher.timeout, progress);
    }
    let mut remote = RemoteExecutor {
        worker: Worker::new(launcher, progress),
        setup,
        device: Device::default(),
        plans: HashMap::new(),
        resident: HashSet::new(),
        last_read: HashMap::new(),
        is_usable: true,
        has_inspected: false,
    };
    let opened = remote.start_worker()?;
    remote.device = opened.device.clone();
    Ok((Box::new(remote), opened))
}

/// Forwards each call of [`Executor`] to a worker.
struct RemoteExecutor<'a> {
    worker: Worker<'a>,
    setup: ExecutorSetup,
    device: Device,
    /// Every plan that is loaded, so that a new worker can be given it again.
    plans: HashMap<PlanId, Plan>,
    /// The plans that the present worker has.
    resident: HashSet<PlanId>,
    /// What was last read from each whole resource, by its name. The worker does not send the same words
    /// again.
    last_read: HashMap<String, Words>,
    /// False once the device has failed to open again.
    is_usable: bool,
    /// Whether the present worker has been given a pipeline to inspect.
    has_inspected: bool,
}

impl RemoteExecutor<'_> {
    /// Starts a worker, and has it open the device.
    fn start_worker(&mut self) -> Result<OpenedDevice> {
        self.resident.clear();
        self.has_inspected = false;
        let request =
            WorkerRequest::Open { setup: self.setup.clone().into(), timeout: self.worker.launcher.timeout };
        let answer = self.worker.ask(&request, Vec::new(), "opening the device");
        self.is_usable = answer.is_ok();
        let (opened, _) = answer?;
        Ok(opened)
    }

    /// Makes sure that a worker is running and has these plans. A plan that has to be loaded again is also
    /// run once, to set it up.
    fn ensure_loaded(&mut self, plans: impl IntoIterator<Item = PlanId>) -> Result<()> {
        if !self.worker.is_running() {
            self.start_worker()?;
        }
        for id in plans {
            if !self.resident.contains(&id) {
                self.load(id, &self.plans[&id].clone())?;
                self.execute(id, InitialFill::FIRST)?;
            }
        }
        Ok(())
    }

    /// Makes a request that needs these plans, which are blamed if the worker dies.
    fn ask<T: DeserializeOwned>(
        &mut self,
        request: &WorkerRequest,
        plans: &[PlanId],
    ) -> Result<(T, Vec<u8>)> {
        self.ensure_loaded(plans.iter().copied())?;
        let plans: indexmap::IndexSet<_> = plans.iter().collect();
        let names: Vec<_> = plans.into_iter().map(|id| self.plans[id].name()).collect();
        self.worker.ask(request, Vec::new(), &names.join("; "))
    }

    /// Makes a request that compiles one pipeline only to report on it.
    fn ask_to_compile<T: DeserializeOwned>(
        &mut self,
        request: &WorkerRequest,
        data: &[Contents],
        subject: &str,
    ) -> Result<T> {
        loop {
            self.ensure_loaded([])?;
            let has_history = self.has_inspected;
            self.has_inspected = true;
            match self.worker.ask(request, data.into(), subject) {
                // An earlier shader may have done the harm, so only a crash of a new worker is held against this one.
                Err(Error::Crashed(_)) if has_history => {}
                answer => return answer.map(|(answer, _)| answer),
            }
        }
    }

    /// The same as [`Self::ask`], for a request that has no answer.
    fn tell(&mut self, request: &WorkerRequest, plans: &[PlanId]) -> Result<()> {
        self.ask::<()>(request, plans)?;
        Ok(())
    }
}

impl Executor for RemoteExecutor<'_> {
    fn device(&self) -> &Device {
        &self.device
    }

    fn is_usable(&self) -> bool {
        self.is_usable
    }

    fn inspect(&mut self, pipeline: &PipelineSpec, representations: bool) -> Result<Inspection> {
        let request = WorkerRequest::Inspect { pipeline: pipeline.clone(), representations };
        self.ask_to_compile(&request, &[], &pipeline.to_string())
    }

    fn replay(&mut self, pipeline: &RecordedPipeline, options: ReplayOptions) -> Result<Replayed> {
        let code: Vec<Contents> = pipeline.modules.iter().map(|module| module.code.clone()).collect();
        self.ask_to_compile(&WorkerRequest::Replay(pipeline.clone(), options), &code, &pipeline.archive)
    }

    fn evict_unused_pipelines(&mut self) {
        if self.worker.is_running() {
            _ = self.tell(&WorkerRequest::Age, &[]);
        }
    }

    fn prepare(&mut self, pipelines: &[Arc<PipelineSpec>], may_start: &(dyn Fn() -> bool + Sync)) {
        let batches = pipelines.chunks(PIPELINES_PER_CORE * rayon::current_num_threads());
        for batch in batches.take_while(|_| may_start()) {
            _ = self.tell(&WorkerRequest::Prepare(batch.into()), &[]);
        }
    }

    fn load(&mut self, id: PlanId, plan: &Plan) -> Result<Vec<Inspection>> {
        self.ensure_loaded(plan.resources.iter().filter_map(|resource| resource.borrowed))?;
        let data = plan.contents();
        let content_lengths = data.iter().map(|bytes| bytes.len()).collect();
        let request = WorkerRequest::Load { id, plan: plan.clone(), content_lengths };
        let (inspections, _) = self.worker.ask(&request, data, &plan.name())?;
        self.plans.insert(id, plan.clone());
        self.resident.insert(id);
        Ok(inspections)
    }

    fn unload(&mut self, plan: PlanId) {
        self.plans.remove(&plan);
        if self.resident.remove(&plan) && self.worker.is_running() {
            _ = self.tell(&WorkerRequest::Unload(plan), &[]);
        }
    }

    fn relocate(&mut self, plans: &[PlanId]) -> Result<()> {
        self.tell(&WorkerRequest::Relocate(plans.into()), plans)
    }

    fn execute(&mut self, plan: PlanId, start: InitialFill) -> Result<()> {
        self.tell(&WorkerRequest::Execute(plan, start), &[plan])
    }

    fn write(&mut self, plan: PlanId, resource: ResourceId, bytes: Contents) -> Result<()> {
        self.ensure_loaded([plan])?;
        let subject = self.plans[&plan].name();
        self.worker
            .ask::<()>(&WorkerRequest::Write(plan, resource), vec![bytes], &subject)?;
        Ok(())
    }

    fn read(&mut self, plan: PlanId, id: ResourceId, words: Range<u64>) -> Result<Words> {
        let resource = self.plans[&plan].resource(id);
        let is_whole = words == (0..resource.shape.bytes() / 4);
        let cache_key = is_whole.then(|| resource.name.clone());
        let request = WorkerRequest::Read { plan, resource: id, words, cache_key: cache_key.clone() };
        let (is_unchanged, bytes): (bool, _) = self.ask(&request, &[plan])?;

        let words = Words::new(bytemuck::pod_collect_to_vec(&bytes));
        let Some(name) = cache_key else { return Ok(words) };
        if !is_unchanged {
            self.last_read.insert(name.clone(), words);
        }
        Ok(self.last_read[&name].clone())
    }

    fn time(&mut self, samples: &[Sample]) -> Result<Vec<[u64; 2]>> {
        let mut plans = Vec::new();
        for sample in samples {
            if let Some(before) = sample.before {
                plans.push(before);
            }
            plans.push(sample.plan);
        }
        let (ticks, _) = self.ask(&WorkerRequest::Time(samples.into()), &plans)?;
        Ok(ticks)
    }

    fn read_counters(&mut self, sample: &Sample) -> Result<Vec<Counters>> {
        let plans: Vec<PlanId> = std::iter::once(sample.plan).chain(sample.before).collect();
        let (passes, _) = self.ask(&WorkerRequest::ReadCounters(sample.clone()), &plans)?;
        Ok(passes)
    }

    /// Asks the worker to close the device only under the validation layer, since nothing else can object to
    /// how that goes.
    fn close(mut self: Box<Self>) -> Result<()> {
        match &self.setup {
            ExecutorSetup::Vulkan(options) if options.validate && self.worker.is_running() => {
                self.tell(&WorkerRequest::Close, &[])
            }
            _ => Ok(()),
        }
    }
}
