//! An open device: an executor, and the state that the harness keeps on it from task to task.

use std::collections::HashSet;
use std::sync::Arc;

use super::hazards::HazardChecker;
use super::probes;
use super::profile::Profiler;
use super::shared::SharedResources;
use super::stopwatch::{RelocatedPlans, SampleCollector, Stopwatch};
use super::timed_plan::TimedPlan;
use crate::plan::{Counters, Device, Executor, PipelineSpec, PlanId, ResourceId, Sample};
use crate::results::{Backend, Cache};
use crate::vulkan::DeviceOptions;
use crate::worker::{self, ExecutorSetup, Launcher};
use crate::{Error, Progress, Result, WorkerPlace};

/// An executor with its shared buffers, its hazard checker and its stopwatch.
pub struct DeviceSession<'a> {
    pub executor: Box<dyn Executor + 'a>,
    pub progress: &'a dyn Progress,
    /// The state of the caches at the start of each sample.
    pub cache: Cache,
    /// Where the device is. The one place of a run that names none has no name.
    pub place: WorkerPlace,
    pub(super) backend: Backend,
    /// The device's index among the record's devices.
    pub(super) device_index: usize,
    /// The inputs and outputs of the current case.
    pub(super) shared: SharedResources,
    /// `None` if arms are not checked for hazards.
    pub(super) hazard_checker: Option<HazardChecker>,
    /// `None` if arms are not profiled.
    pub profiler: Option<Profiler>,
    /// The subgroup size to require of a pipeline that requires none.
    pub(super) forced_subgroup_size: Option<u32>,
    /// The subgroup size that a kernel sees, if it was probed and the device has subgroup operations.
    pub(super) probed_subgroup_size: Option<u32>,
    /// The stopwatch, which is made when something is first timed.
    stopwatch: Option<Stopwatch>,
}

impl<'a> DeviceSession<'a> {
    pub fn new(backend: Backend, executor: Box<dyn Executor + 'a>, progress: &'a dyn Progress) -> Self {
        Self {
            executor,
            progress,
            cache: Cache::Warm,
            place: WorkerPlace::default(),
            backend,
            device_index: 0,
            shared: SharedResources::default(),
            hazard_checker: None,
            profiler: None,
            forced_subgroup_size: None,
            probed_subgroup_size: None,
            stopwatch: None,
        }
    }

    /// Opens a Vulkan device, and refuses one that has no timestamps.
    pub fn vulkan(options: &DeviceOptions, launcher: &Launcher, progress: &'a dyn Progress) -> Result<Self> {
        let (executor, opened) = worker::open(ExecutorSetup::Vulkan(options.clone()), launcher, progress)?;
        if opened.device.timestamp_period_ns.is_none() {
            return Err(Error::Environment(format!(
                "{} has no usable timestamps, so arms cannot run on it; choose another with --device",
                opened.device.name
            )));
        }
        Ok(Self { forced_subgroup_size: options.wave, ..Self::new(Backend::Vulkan, executor, progress) })
    }

    /// Turns on the check of each arm for hazards. With `is_thorough`, races are sought in every workgroup.
    pub fn enable_hazard_checks(&mut self, is_thorough: bool, options: &DeviceOptions) {
        self.hazard_checker = Some(HazardChecker::new(is_thorough, !options.no_robust));
    }

    /// Has each arm profiled once it is timed. `lanes` is the width of the model's subgroups, if the user chose one.
    pub fn enable_profiling(&mut self, lanes: Option<u32>) {
        self.profiler = Some(Profiler::new(lanes, self.device(), self.forced_subgroup_size));
    }

    pub fn device(&self) -> &Device {
        self.executor.device()
    }

    /// The resolution of the device's timer, which is known once something has been timed.
    pub fn timer_step_ns(&self) -> Option<f64> {
        self.stopwatch.as_ref()?.step_ns
    }

    /// Runs a kernel to find the subgroup size. The size stays unknown if that fails.
    pub(super) fn probe_subgroup_size(&mut self) {
        if !self.device().limits.subgroup_operations {
            return;
        }
        let mut draft = probes::subgroup_size();
        draft.pipelines[0].subgroups.size = self.forced_subgroup_size;
        let Ok(probe) = TimedPlan::load_probe(&mut *self.executor, &draft) else { return };
        let words = self.executor.read(probe.plan, ResourceId(0), 0..1);
        self.probed_subgroup_size = words.ok().map(|words| words[0]);
        self.executor.unload(probe.plan);
    }

    /// Has the driver compile these pipelines on every core, and free those that have not been needed lately.
    pub(super) fn compile(&mut self, pipelines: &[Arc<PipelineSpec>]) {
        let mut seen = HashSet::new();
        let mut distinct = pipelines.to_vec();
        distinct.retain(|pipeline| seen.insert(Arc::as_ptr(pipeline)));
        // The largest modules take longest to compile, and should not be left to the end.
        distinct.sort_by_key(|pipeline| std::cmp::Reverse(pipeline.module().words.len()));
        let progress = self.progress;
        self.executor.evict_unused_pipelines();
        self.executor.prepare(&distinct, &|| !progress.cancelled());
    }

    /// Frees the shared buffers that no arm has borrowed since the last call.
    pub(super) fn trim_buffers(&mut self) {
        self.shared.trim(&mut *self.executor);
    }

    pub(super) fn release_buffers(&mut self) {
        self.shared.release(&mut *self.executor);
    }

    /// Gets ready to time loaded plans against each other. With `times_floor`, one tiny dispatch is added to them.
    pub(super) fn begin_timing(
        &mut self,
        mut plans: Vec<TimedPlan>,
        relocated: RelocatedPlans,
        times_floor: bool,
    ) -> Result<SampleCollector> {
        let stopwatch = match &mut self.stopwatch {
            Some(stopwatch) => stopwatch,
            None => self.stopwatch.insert(Stopwatch::new(&mut *self.executor, self.cache)?),
        };
        if times_floor {
            plans.push(stopwatch.floor.clone());
        }
        stopwatch.begin(&mut *self.executor, &plans, relocated, self.progress)
    }

    /// Brings the device's clock back to where it was when something was last timed.
    pub(super) fn warm_up(&mut self) -> Result<()> {
        if let Some(stopwatch) = &mut self.stopwatch {
            stopwatch.warm_up(&mut *self.executor, self.progress)?;
        }
        Ok(())
    }

    /// Reads the hardware counters of a loaded plan's timed passes, with the device's clock and caches as they are in a
    /// timed sample. `fills` are the resources that are wiped before such a sample.
    pub(super) fn read_counters(
        &mut self,
        plan: PlanId,
        fills: &[(ResourceId, u32)],
    ) -> Result<Vec<Counters>> {
        // At an idle clock, the cores would look like the bound of a kernel that memory bounds.
        self.warm_up()?;
        let evictor = self.stopwatch.as_ref().and_then(|stopwatch| stopwatch.evictor.as_ref());
        let sample = Sample {
            plan,
            spans: Vec::new(),
            fills: fills.to_vec(),
            before: evictor.map(|evictor| evictor.plan),
        };
        self.executor.read_counters(&sample)
    }

    /// Closes the device, and fails if the validation layer objects to how that went.
    pub fn close(mut self) -> Result<()> {
        if let Some(stopwatch) = self.stopwatch {
            stopwatch.release(&mut *self.executor);
        }
        if let Some(hazard_checker) = self.hazard_checker {
            hazard_checker.release(&mut *self.executor);
        }
        self.executor.close()
    }
}
