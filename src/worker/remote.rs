//! An executor in a worker. When the worker dies, the call fails, and the next one finds everything loaded again.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::client::{Launcher, Worker};
use super::protocol::{ExecutorSetup, OpenedDevice, WorkerRequest};
use crate::plan::{
    Contents, Device, Executor, InitialFill, Inspection, PipelineSpec, Plan, PlanId, ResourceId, Sample,
    Words,
};
use crate::{Error, Progress, Result};

/// How many go into one request. Cores stand idle while the last of them compile, and all are in memory twice.
const PIPELINES_FOR_EACH_CORE: usize = 16;

/// Opens an executor: in a worker if the launcher has a program, and else in this process.
pub fn open<'a>(
    setup: ExecutorSetup,
    launcher: &Launcher,
    progress: &'a dyn Progress,
) -> Result<(Box<dyn Executor + 'a>, OpenedDevice)> {
    if launcher.program.is_none() {
        return setup.open(launcher.timeout, progress);
    }
    let (device, plans, resident, last_read) = Default::default();
    let mut remote = RemoteExecutor {
        worker: Worker::new(launcher, progress),
        setup,
        device,
        plans,
        resident,
        last_read,
        usable: true,
        has_inspected: false,
    };
    let opened = remote.start()?;
    remote.device = opened.device.clone();
    Ok((Box::new(remote), opened))
}

struct RemoteExecutor<'a> {
    worker: Worker<'a>,
    setup: ExecutorSetup,
    device: Device,
    plans: HashMap<PlanId, Plan>,
    /// Those that the present worker has.
    resident: HashSet<PlanId>,
    /// What was last read from each whole output, which the worker need not send again.
    last_read: HashMap<String, Words>,
    /// False once the device has failed to open again.
    usable: bool,
    /// Whether the present worker has been given a pipeline to inspect.
    has_inspected: bool,
}

impl RemoteExecutor<'_> {
    fn start(&mut self) -> Result<OpenedDevice> {
        self.resident.clear();
        self.has_inspected = false;
        let request = WorkerRequest::Open(self.setup.clone().into(), self.worker.launcher.timeout);
        let opened = self.worker.ask(&request, Vec::new(), "opening the device");
        self.usable = opened.is_ok();
        Ok(opened?.0)
    }

    /// Makes sure of a worker that has these plans, each set up by one run.
    fn restore(&mut self, plans: impl IntoIterator<Item = PlanId>) -> Result<()> {
        if !self.worker.is_running() {
            self.start()?;
        }
        for id in plans {
            if !self.resident.contains(&id) {
                self.load(id, &self.plans[&id].clone())?;
                self.execute(id, InitialFill::FIRST)?;
            }
        }
        Ok(())
    }

    /// Makes a request that concerns these plans.
    fn ask<T: DeserializeOwned>(
        &mut self,
        request: &WorkerRequest,
        plans: &[PlanId],
    ) -> Result<(T, Vec<u8>)> {
        self.restore(plans.iter().copied())?;
        let plans: indexmap::IndexSet<_> = plans.iter().collect();
        let names: Vec<_> = plans.into_iter().map(|id| self.plans[id].name()).collect();
        self.worker.ask(request, Vec::new(), &names.join("; "))
    }
}

impl Executor for RemoteExecutor<'_> {
    fn device(&self) -> &Device {
        &self.device
    }

    fn is_usable(&self) -> bool {
        self.usable
    }

    fn inspect(&mut self, pipeline: &PipelineSpec, representations: bool) -> Result<Inspection> {
        let request = WorkerRequest::Inspect(pipeline.clone(), representations);
        loop {
            self.restore([])?;
            let has_history = std::mem::replace(&mut self.has_inspected, true);
            match self.worker.ask(&request, Vec::new(), &pipeline.to_string()) {
                // An earlier shader may have done the harm, so only a crash of a new worker is held against this one.
                Err(Error::Crashed(_)) if has_history => {}
                answer => return Ok(answer?.0),
            }
        }
    }

    fn age(&mut self) {
        if self.worker.is_running() {
            _ = self.ask::<()>(&WorkerRequest::Age, &[]);
        }
    }

    fn prepare(&mut self, pipelines: &[Arc<PipelineSpec>], may_start: &(dyn Fn() -> bool + Sync)) {
        let messages = pipelines.chunks(PIPELINES_FOR_EACH_CORE * rayon::current_num_threads());
        for some in messages.take_while(|_| may_start()) {
            _ = self.ask::<()>(&WorkerRequest::Prepare(some.into()), &[]);
        }
    }

    fn load(&mut self, id: PlanId, plan: &Plan) -> Result<Vec<Inspection>> {
        self.restore(plan.resources.iter().filter_map(|resource| resource.borrowed))?;
        let data = plan.contents();
        let request = WorkerRequest::Load(id, plan.clone(), data.iter().map(|bytes| bytes.len()).collect());
        let (inspections, _) = self.worker.ask(&request, data, &plan.name())?;
        self.plans.insert(id, plan.clone());
        self.resident.insert(id);
        Ok(inspections)
    }

    fn unload(&mut self, plan: PlanId) {
        self.plans.remove(&plan);
        if self.resident.remove(&plan) && self.worker.is_running() {
            _ = self.ask::<()>(&WorkerRequest::Unload(plan), &[]);
        }
    }

    fn relocate(&mut self, plans: &[PlanId]) -> Result<()> {
        self.ask::<()>(&WorkerRequest::Relocate(plans.into()), plans).map(drop)
    }

    fn execute(&mut self, plan: PlanId, start: InitialFill) -> Result<()> {
        self.ask::<()>(&WorkerRequest::Execute(plan, start), &[plan]).map(drop)
    }

    fn write(&mut self, plan: PlanId, resource: ResourceId, bytes: Contents) -> Result<()> {
        self.restore([plan])?;
        self.worker
            .ask::<()>(&WorkerRequest::Write(plan, resource), vec![bytes], &self.plans[&plan].name())
            .map(drop)
    }

    fn read(&mut self, plan: PlanId, id: ResourceId, words: Range<u64>) -> Result<Words> {
        let resource = self.plans[&plan].resource(id);
        let name = (words == (0..resource.shape.bytes() / 4)).then(|| resource.name.clone());
        let (same, bytes): (bool, _) =
            self.ask(&WorkerRequest::Read(plan, id, words, name.clone()), &[plan])?;
        let words = Words::new(bytemuck::pod_collect_to_vec(&bytes));
        let Some(name) = name else { return Ok(words) };
        if !same {
            self.last_read.insert(name.clone(), words);
        }
        Ok(self.last_read[&name].clone())
    }

    fn time(&mut self, samples: &[Sample]) -> Result<Vec<[u64; 2]>> {
        let plans: Vec<_> = samples
            .iter()
            .flat_map(|sample| sample.before.into_iter().chain([sample.plan]))
            .collect();
        Ok(self.ask(&WorkerRequest::Time(samples.into()), &plans)?.0)
    }

    /// Only the validation layer has anything to say about closing.
    fn close(mut self: Box<Self>) -> Result<()> {
        match &self.setup {
            ExecutorSetup::Vulkan(options) if options.validate && self.worker.is_running() => {
                self.ask::<()>(&WorkerRequest::Close, &[]).map(drop)
            }
            _ => Ok(()),
        }
    }
}
