//! When a trial checks an arm for hazards, and what the report changes in the arm's result.

use super::Trial;
use crate::measure::hazards::{CheckedArm, HazardReport};
use crate::measure::planner::Planner;
use crate::measure::{ArmBuild, ArmRun};
use crate::plan::PlanContext;
use crate::worker::ShaderCompiler;
use crate::{Error, Result};

impl Trial<'_, '_> {
    /// Whether an arm is checked for hazards before it runs. A search defers that check for a candidate that
    /// can harm no other arm.
    pub(super) fn checks_hazards_first(&self, build: &ArmBuild) -> bool {
        let Some(hazard_checker) = &self.session.hazard_checker else { return false };
        let could_harm = || {
            self.workload
                .plan(&build.id.arm, self.context)
                .is_ok_and(|draft| hazard_checker.could_harm_others(&draft))
        };
        !self.defers_hazards || hazard_checker.is_thorough() || could_harm()
    }

    /// Checks an arm for hazards. If its instrumented kernels cannot run, the report lists the whole arm as
    /// unchecked. Any error of the arm's own then shows when it runs uninstrumented.
    pub(super) fn check_hazards(
        &mut self,
        shaders: &mut ShaderCompiler,
        build: &ArmBuild,
        context: &PlanContext,
    ) -> Result<HazardReport> {
        let planner = Planner { context, ..self.planner() };
        let session = &mut *self.session;
        let Some(hazard_checker) = &mut session.hazard_checker else { return Ok(HazardReport::default()) };
        let arm = CheckedArm {
            executor: &mut *session.executor,
            shared: &mut session.shared,
            progress: session.progress,
            workload: self.workload,
            arm: &build.id.arm,
        };
        let checked = planner
            .plan_for_hazards(shaders, build)
            .and_then(|plan| hazard_checker.check(arm, &plan));
        match checked {
            Err(error) if session.executor.is_usable() && !matches!(error, Error::Interrupted) => {
                Ok(HazardReport::failed(format_args!("its instrumented kernels could not run ({error})")))
            }
            checked => checked,
        }
    }

    /// Makes the check for hazards that was deferred for an arm. Returns whether the arm has to be timed
    /// again, with its leftovers wiped.
    pub fn check_deferred_hazards(&mut self, shaders: &mut ShaderCompiler, index: usize) -> Result<bool> {
        let build = self.arms[index].build.clone();
        let report = self.check_hazards(shaders, &build, self.context)?;
        let Some(run) = self.arms[index].ran_mut() else { return Ok(false) };
        add_report(run, report);
        let needs_wiping = !run.fills.is_empty();
        if !self.arms[index].is_right() {
            self.unload(index);
        }
        Ok(self.arms[index].is_right() && needs_wiping)
    }
}

/// Adds a hazard report to an arm's result. In the failure's message, hazards come before any mismatch of the
/// outputs, which they may explain.
pub(super) fn add_report(run: &mut ArmRun, report: HazardReport) {
    let measurement = &mut run.measurement;
    let mut unaccepted = report.hazards.iter().filter(|hazard| !hazard.accepted);
    if let Some(first) = unaccepted.next() {
        let mut failure = format!("it has {first}");
        let others = unaccepted.count();
        if others > 0 {
            failure += &format!(", and {}", crate::words::counted(others, "more hazard"));
        }
        if let Some(mismatch) = &measurement.failure {
            failure += &format!(". Also, {mismatch}");
        }
        measurement.failure = Some(failure);
    }

    measurement.hazards = report.hazards;
    measurement.hazard_notes = report.notes;
    measurement.coverage = Some(report.coverage);
    measurement.leftovers = report.leftovers.cause;
    run.fills = report.leftovers.fills;
}
