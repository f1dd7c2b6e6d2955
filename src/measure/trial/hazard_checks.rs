//! An arm's check for hazards, and what follows from it for its result.

use super::Trial;
use crate::measure::hazards::{CheckedArm, HazardReport};
use crate::measure::planner::Planner;
use crate::measure::{ArmBuild, ArmRun};
use crate::plan::PlanContext;
use crate::worker::ShaderCompiler;
use crate::{Error, Result};

impl Trial<'_, '_> {
    /// Whether an arm is checked for hazards before it runs. A search puts that off for a candidate that can harm no other.
    pub(super) fn guards_first(&self, entrant: &ArmBuild) -> bool {
        let Some(guard) = &self.rig.guard else { return false };
        let could_harm = || {
            self.workload
                .plan(&entrant.id.arm, self.planning)
                .is_ok_and(|draft| guard.could_harm_others(&draft))
        };
        !self.defers_hazards || guard.is_thorough() || could_harm()
    }

    /// If its instrumented kernels cannot run, the arm is named as unchecked. Any fault of its own then shows as it runs.
    pub(super) fn examine(
        &mut self,
        shaders: &mut ShaderCompiler,
        entrant: &ArmBuild,
        planning: &PlanContext,
    ) -> Result<HazardReport> {
        let planner = Planner { planning, ..self.planner() };
        let rig = &mut *self.rig;
        let Some(guard) = &mut rig.guard else { return Ok(HazardReport::default()) };
        let subject = CheckedArm {
            executor: &mut *rig.executor,
            shared: &mut rig.shared,
            progress: rig.progress,
            workload: self.workload,
            arm: &entrant.id.arm,
        };
        match planner
            .plan_for_hazards(shaders, entrant)
            .and_then(|plan| guard.examine(subject, &plan))
        {
            Err(error) if rig.executor.is_usable() && !matches!(error, Error::Interrupted) => {
                Ok(HazardReport::failed(format_args!("its instrumented kernels could not run ({error})")))
            }
            examined => examined,
        }
    }

    /// Makes the check that was put off for an arm. Returns whether it has to be timed again, with its leftovers wiped.
    pub fn examine_late(&mut self, shaders: &mut ShaderCompiler, index: usize) -> Result<bool> {
        let entrant = self.arms[index].entrant.clone();
        let examination = self.examine(shaders, &entrant, self.planning)?;
        let Some(ran) = self.arms[index].ran_mut() else { return Ok(false) };
        record(ran, examination);
        let needs_wiping = !ran.fills.is_empty();
        if !self.arms[index].is_right() {
            self.unload(index);
        }
        Ok(self.arms[index].is_right() && needs_wiping)
    }
}

/// Adds what was found to an arm's result. Its hazards come before any fault of its output, which they may explain.
pub(super) fn record(ran: &mut ArmRun, examination: HazardReport) {
    let measurement = &mut ran.measurement;
    let mut errors = examination.hazards.iter().filter(|hazard| !hazard.accepted);
    if let Some(first) = errors.next() {
        let mut failure = format!("it has {first}");
        if let others @ 1.. = errors.count() {
            failure += &format!(", and {}", crate::words::counted(others, "more hazard"));
        }
        failure.extend(measurement.failure.iter().map(|other| format!(". Also, {other}")));
        measurement.failure = Some(failure);
    }
    measurement.hazards = examination.hazards;
    measurement.hazard_notes = examination.notes;
    measurement.coverage = Some(examination.coverage);
    measurement.leftovers = examination.leftovers.cause;
    ran.fills = examination.leftovers.fills;
}
