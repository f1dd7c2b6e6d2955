//! One run of an instrumented plan: the settings that go into its control blocks, and the report that comes
//! back.

use std::ops::Range;

use super::instrumented_plan::{InstrumentedPlan, InstrumentedStage};
use crate::measure::check;
use crate::plan::{self, Executor, InitialFill, Outputs, POISON, PlanId, Words};
use crate::shader::instrument::Site;
use crate::shader::instrument::record::{
    ControlHeader, ControlSettings, Fault, REGIONS_OFFSET, Region, Totals, WorkgroupSample, faults_offset,
};
use crate::trace::Describer;
use crate::{Error, Progress, Result};

/// Runs an instrumented plan that is loaded on an executor.
pub struct InstrumentedRunner<'r, 'g> {
    pub executor: &'r mut dyn Executor,
    pub progress: &'r dyn Progress,
    pub instrumented: &'g InstrumentedPlan,
    pub loaded: PlanId,
    /// How many events the log has room for.
    pub log_events: u32,
}

/// What the host chooses for one run.
#[derive(Clone)]
pub struct RunSettings {
    /// The word that the suspects give in place of an undefined value.
    pub fill: u32,
    /// The plan-wide numbers of the sites that are suspects.
    pub suspects: Range<u32>,
    /// The loop iterations after which a thread gives up.
    pub max_iterations: u32,
    /// The dispatches to trace.
    pub jobs: Vec<TraceJob>,
    /// Whether the run starts from what the last run left, as a timed run does, and not from the poison.
    pub is_carried: bool,
}

/// The tracing of some workgroups of one dispatch.
#[derive(Clone)]
pub struct TraceJob {
    /// An index into [`InstrumentedPlan::stages`].
    pub stage: usize,
    pub sample: WorkgroupSample,
    /// How many events each thread may log. See [`ControlSettings::budget`].
    pub budget: u32,
    /// The job's part of the log, in events.
    pub log: Range<u32>,
}

impl RunSettings {
    /// The settings under which whatever is undefined is zero, as it is on most devices most of the time.
    pub fn zero_filled(jobs: Vec<TraceJob>) -> Self {
        Self { fill: 0, suspects: 0..u32::MAX, max_iterations: u32::MAX, jobs, is_carried: false }
    }
}

/// What the instrumented kernels reported of one run.
pub struct RunReport<'g> {
    instrumented: &'g InstrumentedPlan,
    pub jobs: Vec<TraceJob>,
    /// The contents of the control buffer after the run.
    control: Words,
    /// The faults of the timed passes, in order.
    pub faults: Vec<FaultSite<'g>>,
}

/// A site at which something went wrong.
pub struct FaultSite<'g> {
    pub stage: &'g InstrumentedStage,
    pub site: &'g Site,
    /// The site's plan-wide number.
    pub number: u32,
    pub fault: Fault,
}

impl RunReport<'_> {
    /// What a stage's threads added up.
    pub fn totals(&self, stage: &InstrumentedStage) -> Totals {
        let control: &[u8] = bytemuck::cast_slice(&self.control);
        let header = &control[stage.block.start..][..size_of::<ControlHeader>()];
        bytemuck::from_bytes::<ControlHeader>(header).totals
    }

    /// What puts a stage's faults and races into words.
    pub fn describer<'s>(&'s self, stage: &'s InstrumentedStage) -> Describer<'s> {
        Describer {
            module: stage.module(self.instrumented),
            sites: &stage.instrumentation(self.instrumented).sites,
            extents: &stage.extents,
            pass: stage.pass.unwrap_or_default(),
            totals: self.totals(stage),
        }
    }
}

impl<'g> InstrumentedRunner<'_, 'g> {
    /// Runs the plan once, and reads its control blocks back.
    pub fn run(&mut self, settings: &RunSettings) -> Result<RunReport<'g>> {
        if self.progress.cancelled() {
            return Err(Error::Interrupted);
        }
        let instrumented = self.instrumented;
        let control_blocks = self.control_blocks(settings);
        self.executor.write(self.loaded, instrumented.control, control_blocks.into())?;

        if settings.is_carried {
            // A sample with no spans runs as a timed one does, without poisoning anything.
            let sample =
                plan::Sample { plan: self.loaded, spans: Vec::new(), fills: Vec::new(), before: None };
            self.executor.time(&[sample])?;
        } else {
            self.executor.execute(self.loaded, InitialFill::FIRST)?;
        }

        let control_words = instrumented.control_bytes() as u64 / 4;
        let control = self.executor.read(self.loaded, instrumented.control, 0..control_words)?;
        let faults = read_faults(instrumented, bytemuck::cast_slice(&control));
        Ok(RunReport { instrumented, jobs: settings.jobs.clone(), control, faults })
    }

    /// The contents of the control buffer for a run. The executor adds the regions' addresses.
    fn control_blocks(&self, run: &RunSettings) -> Vec<u8> {
        let instrumented = self.instrumented;
        let region =
            |&id| Region { bytes: instrumented.plan.resource(id).shape.bytes() as u32, ..Region::default() };
        let regions: Vec<Region> = instrumented.regions.iter().map(region).collect();

        let mut bytes = vec![0; instrumented.control_bytes()];
        for (index, stage) in instrumented.stages.iter().enumerate() {
            let in_stage = |site: u32| site.saturating_sub(stage.first_site);
            let first_suspect = in_stage(run.suspects.start);
            let is_timed = stage.pass.is_some();
            let mut settings = ControlSettings {
                fill: run.fill,
                first_suspect,
                suspects: if is_timed { in_stage(run.suspects.end) - first_suspect } else { 0 },
                poison: POISON,
                max_iterations: run.max_iterations,
                // One workgroup must be in the sample to tell the dispatch's size.
                sample: WorkgroupSample { count: 1, ..WorkgroupSample::default() },
                ..ControlSettings::default()
            };
            if let Some(job) = run.jobs.iter().find(|job| job.stage == index) {
                settings.sample = job.sample;
                settings.budget = job.budget;
                settings.log_start = job.log.start;
                settings.log_capacity = job.log.end - job.log.start;
            }

            let block = &mut bytes[stage.block.clone()];
            block[..size_of::<ControlSettings>()].copy_from_slice(bytemuck::bytes_of(&settings));
            block[REGIONS_OFFSET..][..size_of_val(&regions[..])]
                .copy_from_slice(bytemuck::cast_slice(&regions));
        }
        bytes
    }

    /// Reads a range of events from the log, as words.
    pub fn read_log(&mut self, events: Range<u32>) -> Result<Words> {
        let words = 4 * u64::from(events.start)..4 * u64::from(events.end);
        self.executor.read(self.loaded, self.instrumented.log, words)
    }

    /// Reads the outputs of the last run.
    pub fn outputs(&mut self) -> Result<Outputs> {
        check::read_outputs(self.executor, &self.instrumented.plan, self.loaded, POISON)
    }
}

/// The sites of the timed passes at which any thread had a fault, from the bytes of the control buffer.
fn read_faults<'g>(instrumented: &'g InstrumentedPlan, control: &[u8]) -> Vec<FaultSite<'g>> {
    let offset = faults_offset(instrumented.regions.len() as u32);
    let mut fault_sites = Vec::new();
    for stage in instrumented.timed_stages() {
        let block = &control[stage.block.clone()];
        let faults: &[Fault] = bytemuck::cast_slice(&block[offset..]);
        let sites = &stage.instrumentation(instrumented).sites;
        for (number, (site, &fault)) in (stage.first_site..).zip(sites.iter().zip(faults)) {
            if fault.threads > 0 {
                fault_sites.push(FaultSite { stage, site, number, fault });
            }
        }
    }
    fault_sites
}
