//! Checks an arm for hazards by running its instrumented kernels, before the arm itself runs. That finds
//! races, accesses out of bounds, barriers that only some threads reach, reads of memory that nobody wrote,
//! and data that the arm takes from its earlier runs.
//!
//! `runner` makes one run. `tracing`, `suspects` and `leftovers` each make the runs that their own search
//! needs.

mod leftovers;
mod report;
mod runner;
mod suspects;
mod tracing;

use std::collections::HashMap;
use std::sync::Arc;

use self::leftovers::Leftovers;
pub use self::report::HazardReport;
use self::runner::{InstrumentedRunner, RunReport, RunSettings};
use super::check;
use super::instrumented_plan::{self, InstrumentedPlan};
use super::instrumenter::{InstrumentedPipeline, Instrumenter};
use super::shared::SharedResources;
use crate::plan::{
    Device, Draft, Executor, HazardKind, Init, PipelineSpec, Plan, PlanId, ResourceShape, Workload,
};
use crate::results::Location;
use crate::shader::builtin;
use crate::shader::instrument::SiteRole;
use crate::shader::instrument::record::Event;
use crate::{Progress, Result};

/// The size of the log when races are sought in a sample of workgroups.
const SAMPLE_LOG_BYTES: u64 = 32 << 20;
/// The size of the log when races are sought in every workgroup.
const FULL_LOG_BYTES: u64 = 128 << 20;
/// Kernels that an earlier case has traced get the log's size divided by this. Reading a full log takes a
/// tenth of a second, which is more than timing a case may take.
const REPEAT_LOG_DIVISOR: u32 = 8;
/// This many variants of one file get the full log. Later variants, as in a sweep, get the smaller one.
const FULLY_TRACED_VARIANTS: usize = 16;

/// Checks arms for hazards on one device.
pub struct HazardChecker {
    /// Whether races are sought in every workgroup.
    is_thorough: bool,
    /// Whether the device itself keeps accesses within their bound buffers.
    is_robust: bool,
    instrumenter: Instrumenter,
    /// The plan that holds the log, which all arms borrow.
    log: Option<PlanId>,
    /// The number of the current task, which counts the calls of [`Self::prepare`].
    task_number: usize,
    /// How many pipelines have been checked from each file.
    variants_by_file: HashMap<String, usize>,
}

/// The arm that is to be checked, and the executor that it runs on.
pub struct CheckedArm<'a> {
    pub executor: &'a mut dyn Executor,
    pub shared: &'a mut SharedResources,
    pub progress: &'a dyn Progress,
    pub workload: &'a dyn Workload,
    pub arm: &'a str,
}

impl HazardChecker {
    pub fn new(is_thorough: bool, is_robust: bool) -> Self {
        Self {
            is_thorough,
            is_robust,
            instrumenter: Instrumenter::default(),
            log: None,
            task_number: 0,
            variants_by_file: HashMap::new(),
        }
    }

    pub fn is_thorough(&self) -> bool {
        self.is_thorough
    }

    /// Whether a plan's stray writes could reach other arms' buffers.
    pub fn could_harm_others(&self, draft: &Draft) -> bool {
        !self.is_robust || draft.passes().any(|pass| !pass.addresses.is_empty())
    }

    /// Begins a task. Instruments these plans' pipelines on every core, and returns them for the driver to compile.
    pub fn prepare(&mut self, plans: &[Plan], device: &Device) -> Vec<Arc<PipelineSpec>> {
        self.task_number += 1;
        self.instrumenter.prepare(plans, device)
    }

    /// Checks an arm. `plan` has the arm's modules as they are compiled for instrumenting.
    pub fn check(&mut self, arm_to_check: CheckedArm, plan: &Plan) -> Result<HazardReport> {
        let CheckedArm { executor, shared, progress, workload, arm } = arm_to_check;
        let pipelines = self.instrumenter.pipelines(plan, executor.device())?;
        let wanted_bytes = if self.is_thorough { FULL_LOG_BYTES } else { SAMPLE_LOG_BYTES };
        let log_bytes = wanted_bytes.min(executor.device().limits.storage_bytes);
        let log = self.load_log(executor, log_bytes)?;

        let mut gets_full_log = self.is_thorough;
        for pipeline in &pipelines {
            gets_full_log |= self.register(pipeline);
        }
        let divisor = if gets_full_log { 1 } else { REPEAT_LOG_DIVISOR };
        let log_events = (log_bytes / size_of::<Event>() as u64) as u32 / divisor;

        let mut instrumented = InstrumentedPlan::new(plan, pipelines, Some(log), log_bytes);
        let loaded = PlanId::new_unique();
        let (loaded_plan, _) = shared.load(executor, loaded, instrumented.plan)?;
        instrumented.plan = loaded_plan;

        let mut runner =
            InstrumentedRunner { executor, progress, instrumented: &instrumented, loaded, log_events };
        let checked = self.find_hazards(&mut runner, workload, arm);
        executor.unload(loaded);
        checked
    }

    /// Counts a pipeline among its file's variants, the first time that it is seen. Returns whether it
    /// deserves the full log: it is first checked in this task, and is not just one more variant of a file.
    fn register(&mut self, pipeline: &InstrumentedPipeline) -> bool {
        let first_task = pipeline.first_task.get_or_init(|| {
            let variants = self.variants_by_file.entry(pipeline.original.to_string()).or_default();
            *variants += 1;
            (*variants <= FULLY_TRACED_VARIANTS).then_some(self.task_number)
        });
        *first_task == Some(self.task_number)
    }

    /// Returns the plan that lends the log, and loads that plan on the first call.
    fn load_log(&mut self, executor: &mut dyn Executor, bytes: u64) -> Result<PlanId> {
        if let Some(log) = self.log {
            return Ok(log);
        }
        let mut draft = Draft::default();
        draft.add(instrumented_plan::LOG, ResourceShape::Buffer { bytes }, Init::Undefined);
        let log = PlanId::new_unique();
        executor.load(log, &builtin::plan(&draft)?)?;
        Ok(*self.log.insert(log))
    }

    /// Makes all the runs of one instrumented arm, and collects what they show.
    fn find_hazards(
        &self,
        runner: &mut InstrumentedRunner,
        workload: &dyn Workload,
        arm: &str,
    ) -> Result<HazardReport> {
        let instrumented = runner.instrumented;
        let mut findings = HazardReport::default();
        let mut tracer = tracing::Tracer::new(instrumented, self.is_thorough);
        let first_jobs = tracer.next_jobs(runner.log_events);
        let first = runner.run(&RunSettings::zero_filled(first_jobs))?;
        add_certain_hazards(&first, &mut findings);
        for stage in instrumented.timed_stages() {
            for part in &stage.instrumentation(instrumented).unchecked {
                findings.leave_unchecked(first.describer(stage).location(&part.place, part.what.clone()));
            }
        }

        // If a buffer overflows, what is dropped differs from run to run, so outputs cannot be compared. The
        // arm is then planned and checked again.
        let needs = check::find_overflows(runner.executor, &instrumented.plan, runner.loaded)?;
        let has_room = needs.is_ok_and(|needs| needs.is_empty());
        findings.leftovers = Leftovers::in_zeroed_scratch(runner)?;
        tracer.trace(runner, &first, &mut findings)?;

        // Once a barrier has been skipped, the outputs cannot be trusted. A race before it may be its cause.
        if findings.has(HazardKind::Barrier) {
            let label = "whatever follows a barrier that only some threads reach".into();
            findings.leave_unchecked(Location { label, ..Location::default() });
        } else if has_room {
            suspects::check_suspects(runner, &first, workload, arm, &mut findings)?;
            findings.drop_effects_of_races();
        }

        for hazard in &mut findings.hazards {
            hazard.accepted = workload.accepts(arm, hazard.kind);
        }
        findings.hazards.sort_by_key(|hazard| (hazard.accepted, hazard.kind));

        if findings.is_wrong() {
            // The arm will not run as it is, so its outputs come from one more instrumented run.
            if has_room {
                runner.run(&RunSettings::zero_filled(Vec::new()))?;
                findings.outputs = Some(runner.outputs()?);
            }
        } else {
            findings.leftovers.add_poisoned(runner, &first)?;
        }
        Ok(findings)
    }

    /// Frees the log.
    pub fn release(self, executor: &mut dyn Executor) {
        if let Some(log) = self.log {
            executor.unload(log);
        }
    }
}

/// Adds the faults that are hazards whether or not they change an output: bad barriers and stray writes.
fn add_certain_hazards(report: &RunReport, findings: &mut HazardReport) {
    for fault_site in &report.faults {
        let describer = report.describer(fault_site.stage);
        match fault_site.site.role {
            SiteRole::Barrier(..) => findings.add(describer.barrier(fault_site.site, &fault_site.fault)),
            SiteRole::StrayWrite => findings.add(describer.stray(fault_site.site, &fault_site.fault, true)),
            _ => {}
        }
    }
}
