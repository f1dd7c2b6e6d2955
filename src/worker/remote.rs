//! An executor in a worker. When the worker dies, the call fails, and the next one finds everything loaded again.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::client::{Launcher, Worker};
use super::protocol::{Opened, Request, Setup};
use crate::plan::{Contents, Device, Executor, Id, Inspection, Loaded, Pipeline, Plan, Sample, Start, Words};
use crate::{Error, Progress, Result};

/// How many go into one request. Cores stand idle while the last of them compile, and all are in memory twice.
const PIPELINES_FOR_EACH_CORE: usize = 16;

/// Opens an executor: in a worker if the launcher has a program, and else in this process.
pub fn open<'a>(
    setup: Setup,
    launcher: &Launcher,
    progress: &'a dyn Progress,
) -> Result<(Box<dyn Executor + 'a>, Opened)> {
    if launcher.program.is_none() {
        return setup.open(launcher.timeout, progress);
    }
    let (device, plans, resident, last_read) = Default::default();
    let mut remote = Remote {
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

struct Remote<'a> {
    worker: Worker<'a>,
    setup: Setup,
    device: Device,
    plans: HashMap<Loaded, Plan>,
    /// Those that the present worker has.
    resident: HashSet<Loaded>,
    /// What was last read from each whole output, which the worker need not send again.
    last_read: HashMap<String, Words>,
    /// False once the device has failed to open again.
    usable: bool,
    /// Whether the present worker has been given a pipeline to inspect.
    has_inspected: bool,
}

impl Remote<'_> {
    fn start(&mut self) -> Result<Opened> {
        self.resident.clear();
        self.has_inspected = false;
        let request = Request::Open(self.setup.clone().into(), self.worker.launcher.timeout);
        let opened = self.worker.ask(&request, Vec::new(), "opening the device");
        self.usable = opened.is_ok();
        Ok(opened?.0)
    }

    /// Makes sure of a worker that has these plans, each set up by one run.
    fn restore(&mut self, plans: impl IntoIterator<Item = Loaded>) -> Result<()> {
        if !self.worker.is_running() {
            self.start()?;
        }
        for id in plans {
            if !self.resident.contains(&id) {
                self.load(id, &self.plans[&id].clone())?;
                self.execute(id, Start::FIRST)?;
            }
        }
        Ok(())
    }

    /// Makes a request that concerns these plans.
    fn ask<T: DeserializeOwned>(&mut self, request: &Request, plans: &[Loaded]) -> Result<(T, Vec<u8>)> {
        self.restore(plans.iter().copied())?;
        let plans: indexmap::IndexSet<_> = plans.iter().collect();
        let names: Vec<_> = plans.into_iter().map(|id| self.plans[id].name()).collect();
        self.worker.ask(request, Vec::new(), &names.join("; "))
    }
}

impl Executor for Remote<'_> {
    fn device(&self) -> &Device {
        &self.device
    }

    fn is_usable(&self) -> bool {
        self.usable
    }

    fn inspect(&mut self, pipeline: &Pipeline, representations: bool) -> Result<Inspection> {
        let request = Request::Inspect(pipeline.clone(), representations);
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
            _ = self.ask::<()>(&Request::Age, &[]);
        }
    }

    fn prepare(&mut self, pipelines: &[Arc<Pipeline>], may_start: &(dyn Fn() -> bool + Sync)) {
        let messages = pipelines.chunks(PIPELINES_FOR_EACH_CORE * rayon::current_num_threads());
        for some in messages.take_while(|_| may_start()) {
            _ = self.ask::<()>(&Request::Prepare(some.into()), &[]);
        }
    }

    fn load(&mut self, id: Loaded, plan: &Plan) -> Result<Vec<Inspection>> {
        self.restore(plan.resources.iter().filter_map(|resource| resource.borrowed))?;
        let data = plan.contents();
        let request = Request::Load(id, plan.clone(), data.iter().map(|bytes| bytes.len()).collect());
        let (inspections, _) = self.worker.ask(&request, data, &plan.name())?;
        self.plans.insert(id, plan.clone());
        self.resident.insert(id);
        Ok(inspections)
    }

    fn unload(&mut self, plan: Loaded) {
        self.plans.remove(&plan);
        if self.resident.remove(&plan) && self.worker.is_running() {
            _ = self.ask::<()>(&Request::Unload(plan), &[]);
        }
    }

    fn relocate(&mut self, plans: &[Loaded]) -> Result<()> {
        self.ask::<()>(&Request::Relocate(plans.into()), plans).map(drop)
    }

    fn execute(&mut self, plan: Loaded, start: Start) -> Result<()> {
        self.ask::<()>(&Request::Execute(plan, start), &[plan]).map(drop)
    }

    fn write(&mut self, plan: Loaded, resource: Id, bytes: Contents) -> Result<()> {
        self.restore([plan])?;
        self.worker
            .ask::<()>(&Request::Write(plan, resource), vec![bytes], &self.plans[&plan].name())
            .map(drop)
    }

    fn read(&mut self, plan: Loaded, id: Id, words: Range<u64>) -> Result<Words> {
        let resource = self.plans[&plan].resource(id);
        let name = (words == (0..resource.shape.bytes() / 4)).then(|| resource.name.clone());
        let (same, bytes): (bool, _) = self.ask(&Request::Read(plan, id, words, name.clone()), &[plan])?;
        let words = Words::new(bytemuck::pod_collect_to_vec(&bytes));
        let Some(name) = name else { return Ok(words) };
        if !same {
            self.last_read.insert(name.clone(), words);
        }
        Ok(self.last_read[&name].clone())
    }

    fn time(&mut self, samples: &[Sample]) -> Result<Vec<[u64; 2]>> {
        let plans =
            Vec::from_iter(samples.iter().flat_map(|sample| sample.before.into_iter().chain([sample.plan])));
        Ok(self.ask(&Request::Time(samples.into()), &plans)?.0)
    }

    /// Only the validation layer has anything to say about closing.
    fn close(mut self: Box<Self>) -> Result<()> {
        match &self.setup {
            Setup::Vulkan(options) if options.validate && self.worker.is_running() => {
                self.ask::<()>(&Request::Close, &[]).map(drop)
            }
            _ => Ok(()),
        }
    }
}
