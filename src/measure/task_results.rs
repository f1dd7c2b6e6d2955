//! What came of one task.

use std::collections::HashMap;

use super::{ArmBuild, TimestampSplit};
use crate::Error;
use crate::plan::{Outputs, Plan, ResourceId};
use crate::results::{Identity, Measurement, Pipeline, Problem};

#[derive(Default)]
pub struct TaskResults {
    /// Any reference that was not among the task's arms, and then those arms.
    pub arms: Vec<ArmResult>,
    /// Trouble that took no result away on the first back end: an output that could not be saved, and whatever went
    /// wrong on the second.
    pub errors: Vec<Problem>,
    /// Each with the place that it is about: the case, and the back end if there are two.
    pub warnings: Vec<(String, String)>,
    pub timer_step_us: f64,
}

/// One entrant, and what came of it.
pub struct ArmResult {
    pub entrant: ArmBuild,
    /// Its place in the task's arms, if it has one.
    pub place: Option<usize>,
    /// With the compiler that was asked for.
    pub identity: Identity,
    pub outcome: ArmOutcome,
}

pub enum ArmOutcome {
    Ran(Box<ArmRun>),
    /// It cannot run here, or its reference is wrong. Neither is its own failure.
    Skipped(String),
    /// It did not compile, crashed, timed out, ran out of memory or had no reference.
    Failed(Error),
}

/// An arm that has run and been judged.
pub struct ArmRun {
    /// Whole, but for what only a record knows: the places of its `pipelines`, and how to `reproduce` it.
    pub measurement: Measurement,
    pub plan: Plan,
    /// The statistics of each pipeline of its timed passes.
    pub rows: Vec<Pipeline>,
    /// What is wiped before each of its samples, each with its word.
    pub fills: Vec<(ResourceId, u32)>,
    /// The samples of each span in µs, unless it is wrong.
    pub times: HashMap<TimestampSplit, Vec<Vec<f64>>>,
    /// Those of its first run, or of the wrong run, if the task keeps them.
    pub outputs: Option<Outputs>,
    /// Its time on the yardstick's scale, if it was screened and is right.
    pub rough_us: Option<f64>,
    /// Whether screening stopped timing it, since it cannot be the fastest.
    pub is_dropped: bool,
    pub counterpart: SecondBackendRun,
}

/// The same arm on the second back end.
#[derive(Default)]
pub struct SecondBackendRun {
    /// Why that back end can never run it.
    pub exemption: Option<String>,
    pub measurement: Option<Measurement>,
    /// The first difference between the two back ends' outputs.
    pub difference: Option<String>,
}

impl ArmResult {
    pub fn ran(&self) -> Option<&ArmRun> {
        if let ArmOutcome::Ran(ran) = &self.outcome { Some(ran) } else { None }
    }

    pub(super) fn ran_mut(&mut self) -> Option<&mut ArmRun> {
        if let ArmOutcome::Ran(ran) = &mut self.outcome { Some(ran) } else { None }
    }

    /// Whether it ran, and no check has failed.
    pub fn is_right(&self) -> bool {
        self.ran().is_some_and(|ran| ran.measurement.failure.is_none())
    }
}

impl ArmRun {
    /// Whether it has a hazard that it does not accept.
    pub(super) fn has_hazards(&self) -> bool {
        self.measurement.hazards.iter().any(|hazard| !hazard.accepted)
    }

    /// The samples of the whole arm, or none.
    pub(super) fn samples(&self) -> &[f64] {
        self.times.get(&TimestampSplit::Whole).map_or(&[], |spans| &spans[0])
    }
}
