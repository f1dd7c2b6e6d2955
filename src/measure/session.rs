//! An executor, with the harness's state on it.

use std::collections::HashSet;
use std::sync::Arc;

use super::entry::TimedPlan;
use super::estimate::quantile;
use super::hazards::HazardChecker;
use super::probes;
use super::shared::SharedResources;
use super::stopwatch::{RawSamples, RelocatedPlans, Stopwatch};
use crate::plan::{Device, Draft, Executor, PipelineSpec, ResourceId};
use crate::results::{Backend, Cache};
use crate::vulkan::DeviceOptions;
use crate::worker::{self, ExecutorSetup, Launcher};
use crate::{Error, Progress, Result};

pub struct DeviceSession<'a> {
    pub executor: Box<dyn Executor + 'a>,
    pub progress: &'a dyn Progress,
    /// The state of the caches at the start of each sample.
    pub cache: Cache,
    pub(super) backend: Backend,
    /// The place of its device among the record's.
    pub(super) device_index: usize,
    /// The inputs and outputs of the case in hand.
    pub(super) shared: SharedResources,
    /// What checks arms for hazards, if they are.
    pub(super) guard: Option<HazardChecker>,
    /// The subgroup size to require of a pipeline that requires none.
    pub(super) wave: Option<u32>,
    /// The subgroup size that a kernel is told of, if that was asked and the device has subgroups.
    pub(super) probed_subgroup_size: Option<u32>,
    /// Made when something is first timed.
    stopwatch: Option<Stopwatch>,
}

impl<'a> DeviceSession<'a> {
    pub fn new(backend: Backend, executor: Box<dyn Executor + 'a>, progress: &'a dyn Progress) -> Self {
        Self {
            executor,
            progress,
            cache: Cache::Warm,
            backend,
            device_index: 0,
            shared: SharedResources::default(),
            guard: None,
            wave: None,
            probed_subgroup_size: None,
            stopwatch: None,
        }
    }

    pub fn vulkan(options: &DeviceOptions, launcher: &Launcher, progress: &'a dyn Progress) -> Result<Self> {
        let (executor, opened) = worker::open(ExecutorSetup::Vulkan(options.clone()), launcher, progress)?;
        if opened.device.timestamp_period_ns.is_none() {
            return Err(Error::Environment(format!(
                "{} has no usable timestamps, so arms cannot run on it; choose another with --device",
                opened.device.name
            )));
        }
        Ok(Self { wave: options.wave, ..Self::new(Backend::Vulkan, executor, progress) })
    }

    /// From now on each arm is checked for hazards. With `is_thorough`, races are sought in every workgroup.
    pub fn check_hazards(&mut self, is_thorough: bool, options: &DeviceOptions) {
        self.guard = Some(HazardChecker::new(is_thorough, !options.no_robust));
    }

    pub fn device(&self) -> &Device {
        self.executor.device()
    }

    /// Known once something has been timed.
    pub fn timer_step_ns(&self) -> Option<f64> {
        self.stopwatch.as_ref()?.step_ns
    }

    pub(super) fn probe_subgroup_size(&mut self) {
        if !self.device().limits.subgroup_operations {
            return;
        }
        let mut draft = probes::lanes();
        draft.pipelines[0].subgroups.size = self.wave;
        let Ok(entry) = TimedPlan::probe(&mut *self.executor, &draft) else { return };
        self.probed_subgroup_size =
            self.executor.read(entry.plan, ResourceId(0), 0..1).ok().map(|lanes| lanes[0]);
        self.executor.unload(entry.plan);
    }

    /// Has the driver compile these on every core, and free those that have not been needed lately.
    pub(super) fn compile(&mut self, pipelines: &[Arc<PipelineSpec>]) {
        let mut seen = HashSet::new();
        let mut distinct: Vec<_> = pipelines
            .iter()
            .filter(|pipeline| seen.insert(Arc::as_ptr(pipeline)))
            .cloned()
            .collect();
        // The longest take longest, and should not be left to the end.
        distinct.sort_by_key(|pipeline| std::cmp::Reverse(pipeline.module().words.len()));
        let progress = self.progress;
        self.executor.age();
        self.executor.prepare(&distinct, &|| !progress.cancelled());
    }

    /// Frees the shared buffers that no arm has borrowed since the last call.
    pub(super) fn trim_buffers(&mut self) {
        self.shared.trim(&mut *self.executor);
    }

    pub(super) fn release_buffers(&mut self) {
        self.shared.release(&mut *self.executor);
    }

    /// Times loaded plans against each other. With `floor`, one tiny dispatch is timed too, and comes last.
    pub(super) fn measure(
        &mut self,
        mut entries: Vec<TimedPlan>,
        moving: RelocatedPlans,
        floor: bool,
        iterations: Option<usize>,
    ) -> Result<RawSamples> {
        let stopwatch = self
            .stopwatch
            .take()
            .map_or_else(|| Stopwatch::new(&mut *self.executor, self.cache), Ok)?;
        let stopwatch = self.stopwatch.insert(stopwatch);
        entries.extend(floor.then(|| stopwatch.floor.clone()));
        stopwatch.measure(&mut *self.executor, &entries, moving, iterations, self.progress)
    }

    /// The p10 time in µs of each of the harness's own plans, and the last word of its first output.
    pub fn time_probes<const N: usize>(&mut self, drafts: &[Draft; N]) -> Result<[(f64, u32); N]> {
        let entries = drafts
            .iter()
            .map(|draft| TimedPlan::probe(&mut *self.executor, draft))
            .collect::<Result<Vec<_>>>()?;
        let mut results = [(0.0, 0); N];
        for ((draft, entry), (_, word)) in drafts.iter().zip(&entries).zip(&mut results) {
            let (id, output) = draft
                .entries()
                .find(|(_, resource)| resource.output)
                .expect("a probe has an output");
            let words = output.shape.bytes() / 4;
            *word = self.executor.read(entry.plan, id, words - 1..words)?[0];
        }
        let measured = self.measure(entries.clone(), RelocatedPlans::default(), false, None)?;
        measured.warnings.iter().for_each(|warning| self.progress.notice(warning));
        for ((entry, spans), (time, _)) in entries.iter().zip(measured.samples).zip(&mut results) {
            *time = quantile(&spans[0], 0.1).unwrap_or(f64::NAN);
            self.executor.unload(entry.plan);
        }
        Ok(results)
    }

    /// The bytes read plus written by a copy far larger than the caches, in GB/s, at its p10 time.
    pub fn bandwidth(&mut self) -> Result<f64> {
        let copy = [probes::copy(self.device())];
        match self.time_probes(&copy)? {
            [(us, probes::STREAM_WORD)] => Ok(copy[0].bytes() as f64 / us / 1e3),
            _ => Err(Error::Environment("the driver got the bandwidth probe's copy wrong".into())),
        }
    }

    /// Closes the device, and fails if the validation layer objects to how that went.
    pub fn close(mut self) -> Result<()> {
        self.stopwatch
            .into_iter()
            .for_each(|stopwatch| stopwatch.release(&mut *self.executor));
        if let Some(guard) = self.guard {
            guard.release(&mut *self.executor);
        }
        self.executor.close()
    }
}
