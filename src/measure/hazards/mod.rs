//! Runs an arm's instrumented kernels before the arm itself runs, to find races, stray accesses, bad barriers, reads of
//! memory that nobody wrote, and what it takes from its earlier runs.

mod examination;
mod guarded;
mod instrumenter;
mod leftovers;
mod runner;
mod suspects;
mod tracing;

use std::collections::HashMap;
use std::sync::Arc;

pub use self::examination::HazardReport;
use self::guarded::InstrumentedPlan;
use self::instrumenter::{InstrumentedPipeline, Instrumenter};
use self::leftovers::Leftovers;
use self::runner::{InstrumentedRunner, RunReport, RunSettings};
use super::check;
use super::shared::SharedResources;
use crate::plan::{
    Device, Draft, Executor, HazardKind, Init, PipelineSpec, Plan, PlanId, ResourceShape, Workload,
};
use crate::results::Location;
use crate::shader::builtin;
use crate::shader::instrument::SiteRole;
use crate::shader::instrument::record::Event;
use crate::{Progress, Result};

/// The bytes of the log, when races are sought in a sample and when they are in every workgroup.
const SAMPLE_LOG_BYTES: u64 = 32 << 20;
const FULL_LOG_BYTES: u64 = 128 << 20;
/// Kernels that have been traced before, in another case, get this share of the log. Reading a full one takes a tenth of
/// a second, which is more than timing a case may.
const LATER_SHARE: u32 = 8;
/// So do the variants of one file after this many, as in a sweep.
const FULLY_TRACED_VARIANTS: usize = 16;

/// The checker of one device.
pub struct HazardChecker {
    /// Whether races are sought in every workgroup.
    is_thorough: bool,
    /// Whether the device itself keeps accesses within their bound buffers.
    is_robust: bool,
    instrumenter: Instrumenter,
    /// The plan that holds the log, which all arms borrow.
    log: Option<PlanId>,
    /// How many tasks have begun.
    task: usize,
    /// How many kernels have been checked from each file.
    variants: HashMap<String, usize>,
}

/// One arm, and where it runs.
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
            task: 0,
            variants: HashMap::new(),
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
        self.task += 1;
        self.instrumenter.prepare(plans, device)
    }

    /// Checks an arm. `plan` has its modules as they are built for that purpose.
    pub fn examine(&mut self, subject: CheckedArm, plan: &Plan) -> Result<HazardReport> {
        let CheckedArm { executor, shared, progress, workload, arm } = subject;
        let kernels = self.instrumenter.kernels(plan, executor.device())?;
        let limits = &executor.device().limits;
        let log_bytes =
            if self.is_thorough { FULL_LOG_BYTES } else { SAMPLE_LOG_BYTES }.min(limits.storage_bytes);
        let log = self.log(executor, log_bytes)?;
        let new_kernels = kernels.iter().filter(|kernel| self.is_new(kernel)).count();
        let share = if new_kernels > 0 || self.is_thorough { 1 } else { LATER_SHARE };
        let mut guarded = InstrumentedPlan::new(plan, kernels, log, log_bytes);
        let loaded = PlanId::unused();
        guarded.plan = shared.load(executor, loaded, guarded.plan)?.0;
        let log_events = (log_bytes / size_of::<Event>() as u64) as u32 / share;
        let mut runner = InstrumentedRunner { executor, progress, guarded: &guarded, loaded, log_events };
        let examined = self.search(&mut runner, workload, arm);
        executor.unload(loaded);
        examined
    }

    /// Whether a kernel is first checked in this task, and is not just one more variant of a file.
    fn is_new(&mut self, kernel: &InstrumentedPipeline) -> bool {
        let first_task = kernel.first_task.get_or_init(|| {
            let variants = self.variants.entry(kernel.original.to_string()).or_default();
            *variants += 1;
            (*variants <= FULLY_TRACED_VARIANTS).then_some(self.task)
        });
        *first_task == Some(self.task)
    }

    fn log(&mut self, executor: &mut dyn Executor, bytes: u64) -> Result<PlanId> {
        if let Some(log) = self.log {
            return Ok(log);
        }
        let mut draft = Draft::default();
        draft.add(guarded::LOG, ResourceShape::Buffer { bytes }, Init::Undefined);
        let log = PlanId::unused();
        executor.load(log, &builtin::plan(&draft)?)?;
        Ok(*self.log.insert(log))
    }

    fn search(
        &self,
        runner: &mut InstrumentedRunner,
        workload: &dyn Workload,
        arm: &str,
    ) -> Result<HazardReport> {
        let guarded = runner.guarded;
        let mut found = HazardReport::default();
        let mut tracer = tracing::Tracer::new(guarded, self.is_thorough);
        let first = runner.run(&RunSettings::natural(tracer.next_jobs(runner.log_events)))?;
        add_faults(&first, &mut found);
        for stage in guarded.timed_stages() {
            for gap in &stage.code(guarded).gaps {
                found.leave_unchecked(first.describer(stage).location(&gap.place, gap.what.clone()));
            }
        }
        // Without room, what is dropped differs from run to run. The arm is then planned and checked again.
        let needs = check::overflows(runner.executor, &guarded.plan, runner.loaded)?;
        let has_room = needs.is_ok_and(|needs| needs.is_empty());
        found.leftovers = Leftovers::in_zeroed_scratch(runner)?;
        tracer.trace(runner, &first, &mut found)?;
        // Once a barrier has been skipped, the outputs cannot be trusted. A race before it may be its cause.
        if found.hazards.iter().any(|hazard| hazard.kind == HazardKind::Barrier) {
            let label = "whatever follows a barrier that only some threads reach".into();
            found.leave_unchecked(Location { label, ..Location::default() });
        } else if has_room {
            suspects::try_all(runner, &first, workload, arm, &mut found)?;
            found.drop_effects_of_races();
        }
        for hazard in &mut found.hazards {
            hazard.accepted = workload.accepts(arm, hazard.kind);
        }
        found.hazards.sort_by_key(|hazard| (hazard.accepted, hazard.kind));
        if !found.is_wrong() {
            found.leftovers.add_poisoned(runner, &first)?;
        } else if has_room {
            runner.run(&RunSettings::natural(Vec::new()))?;
            found.outputs = Some(runner.outputs()?);
        }
        Ok(found)
    }

    pub fn release(self, executor: &mut dyn Executor) {
        if let Some(log) = self.log {
            executor.unload(log);
        }
    }
}

/// The faults that are hazards whatever comes of them.
fn add_faults(report: &RunReport, found: &mut HazardReport) {
    for seen in &report.faults {
        let describer = report.describer(seen.stage);
        match seen.site.role {
            SiteRole::Barrier(..) => found.add(describer.barrier(seen.site, &seen.fault)),
            SiteRole::StrayWrite => found.add(describer.stray(seen.site, &seen.fault, true)),
            _ => {}
        }
    }
}
