//! One run of an instrumented plan: the settings that go into its control blocks, and the report that comes
//! back.

use std::ops::Range;

use crate::measure::check;
use crate::measure::instrumented_plan::{InstrumentedPlan, InstrumentedStage};
use crate::plan::{self, Executor, InitialFill, Outputs, POISON, PlanId, Words};
use crate::shader::instrument::Site;
use crate::shader::instrument::record::{ControlSettings, Fault, Totals, WorkgroupSample};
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

    /// The settings for the stage that has this index.
    fn of_stage(&self, index: usize, stage: &InstrumentedStage) -> ControlSettings {
        let in_stage = |site: u32| site.saturating_sub(stage.first_site);
        let first_suspect = in_stage(self.suspects.start);
        let is_timed = stage.pass.is_some();
        let mut settings = ControlSettings {
            fill: self.fill,
            first_suspect,
            suspects: if is_timed { in_stage(self.suspects.end) - first_suspect } else { 0 },
            poison: POISON,
            max_iterations: self.max_iterations,
            // One workgroup must be in the sample to tell the dispatch's size.
            sample: WorkgroupSample { count: 1, ..WorkgroupSample::default() },
            ..ControlSettings::default()
        };
        if let Some(job) = self.jobs.iter().find(|job| job.stage == index) {
            settings.sample = job.sample;
            settings.budget = job.budget;
            settings.log_start = job.log.start;
            settings.log_capacity = job.log.end - job.log.start;
        }
        settings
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
        stage.totals(&self.control)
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
        let control_blocks = instrumented.control_blocks(|index, stage| settings.of_stage(index, stage));
        instrumented.write_control(self.executor, self.loaded, &control_blocks)?;

        if settings.is_carried {
            // A sample with no spans runs as a timed one does, without poisoning anything.
            let sample =
                plan::Sample { plan: self.loaded, spans: Vec::new(), fills: Vec::new(), before: None };
            self.executor.time(&[sample])?;
        } else {
            self.executor.execute(self.loaded, InitialFill::FIRST)?;
        }

        let control = instrumented.read_control(self.executor, self.loaded)?;
        let faults = read_faults(instrumented, &control);
        Ok(RunReport { instrumented, jobs: settings.jobs.clone(), control, faults })
    }

    /// Reads a range of events from the log, as words.
    pub fn read_log(&mut self, events: Range<u32>) -> Result<Words> {
        self.instrumented.read_log(self.executor, self.loaded, events)
    }

    /// Reads the outputs of the last run.
    pub fn outputs(&mut self) -> Result<Outputs> {
        check::read_outputs(self.executor, &self.instrumented.plan, self.loaded, POISON)
    }
}

/// The sites of the timed passes at which any thread had a fault, from the words of the control buffer.
fn read_faults<'g>(instrumented: &'g InstrumentedPlan, control: &[u32]) -> Vec<FaultSite<'g>> {
    let mut fault_sites = Vec::new();
    for stage in instrumented.timed_stages() {
        let faults: &[Fault] = bytemuck::cast_slice(&control[stage.site_words()]);
        let sites = &stage.instrumentation(instrumented).sites;
        for (number, (site, &fault)) in (stage.first_site..).zip(sites.iter().zip(faults)) {
            if fault.threads > 0 {
                fault_sites.push(FaultSite { stage, site, number, fault });
            }
        }
    }
    fault_sites
}
