//! What the harness returns for one task: a measurement, or a reason, for each arm.

use std::collections::HashMap;

use super::{ArmBuild, TimestampSplit};
use crate::Error;
use crate::plan::{Outputs, Plan, PlanContext, ResourceId};
use crate::results::{Identity, Measurement, Pipeline, Problem, Verdict};

/// The results of one [`Task`](super::Task).
#[derive(Default)]
pub struct TaskResults {
    /// A result for each of the task's arms, in order. A reference that was not among those arms comes first.
    pub arms: Vec<ArmResult>,
    /// Errors that cost no result on the first back end: an output that could not be saved, and whatever went
    /// wrong on the second back end.
    pub errors: Vec<Problem>,
    /// Pairs of a subject and a warning about it. The subject names the case, and the back end if there are
    /// two.
    pub warnings: Vec<(String, String)>,
    /// The resolution of the device's timer, or 0 if it is not known.
    pub timer_step_us: f64,
}

/// Why a task has no complete results.
pub enum TaskError {
    /// Nothing ran, because the arms do not fit in memory together, or one has no valid plan.
    Refused(Error),
    /// The run cannot go on. If the task only checks, the results are those of the arms that it had finished.
    Stopped(Error, Box<TaskResults>),
}

impl From<Error> for TaskError {
    fn from(error: Error) -> Self {
        Self::Stopped(error, Box::default())
    }
}

impl From<TaskError> for Error {
    fn from(failure: TaskError) -> Self {
        let (TaskError::Refused(error) | TaskError::Stopped(error, _)) = failure;
        error
    }
}

/// One build of an arm, and what came of it.
pub struct ArmResult {
    pub build: ArmBuild,
    /// The build's index in the task's arms. A reference that is not among them has none.
    pub task_index: Option<usize>,
    /// Names the arm and its case. Its compiler is the one that was asked for, which a user's file may not go
    /// through.
    pub identity: Identity,
    pub outcome: ArmOutcome,
}

/// Whether an arm ran, and why not if it did not.
pub enum ArmOutcome {
    /// The arm ran. Its measurement says whether it was correct.
    Ran(Box<ArmRun>),
    /// The arm cannot run here, or its reference is wrong. Neither is the arm's own failure.
    Skipped(String),
    /// The arm did not compile, crashed, timed out, ran out of memory or had no reference.
    Failed(Error),
}

/// An arm that has run and been judged.
pub struct ArmRun {
    /// The arm's measurement. The command that records it fills in `pipelines`, which are indices into the
    /// record, and `reproduce`.
    pub measurement: Measurement,
    /// The plan as it was loaded.
    pub plan: Plan,
    /// What the arm knew as it drafted that plan, which includes the room that its buffers turned out to need.
    pub(super) context: PlanContext,
    /// The statistics of each pipeline that the timed passes use.
    pub pipeline_statistics: Vec<Pipeline>,
    /// The resources that are wiped before each sample, each with the word to fill it with.
    pub fills: Vec<(ResourceId, u32)>,
    /// The times in µs, by split, then span, then iteration. A wrong arm has none.
    pub times: HashMap<TimestampSplit, Vec<Vec<f64>>>,
    /// The outputs of the first run, or of the run that was wrong, if the task keeps outputs.
    pub outputs: Option<Outputs>,
    /// The time that screening found, on the yardstick's scale. Only a correct arm that was screened has one.
    pub screened_us: Option<f64>,
    /// Whether screening stopped timing the arm, because it cannot be the fastest.
    pub is_dropped: bool,
    pub second_backend: SecondBackendRun,
}

/// What came of the same arm on the second back end.
#[derive(Default)]
pub struct SecondBackendRun {
    /// Why the second back end can never run the arm, if it cannot.
    pub exemption: Option<String>,
    pub measurement: Option<Measurement>,
    /// The first difference between the two back ends' outputs.
    pub difference: Option<String>,
}

impl ArmResult {
    /// The arm's run, unless it was skipped or failed.
    pub fn ran(&self) -> Option<&ArmRun> {
        if let ArmOutcome::Ran(run) = &self.outcome { Some(run) } else { None }
    }

    pub(super) fn ran_mut(&mut self) -> Option<&mut ArmRun> {
        if let ArmOutcome::Ran(run) = &mut self.outcome { Some(run) } else { None }
    }

    /// Whether the arm ran, and no check has failed.
    pub fn is_right(&self) -> bool {
        self.ran().is_some_and(|run| run.measurement.failure.is_none())
    }
}

impl ArmRun {
    /// Whether the arm has a hazard that it does not accept.
    pub(super) fn has_hazards(&self) -> bool {
        self.measurement.hazards.iter().any(|hazard| !hazard.accepted)
    }

    /// Notes that a run elsewhere was compared with this one. If this one was unchecked only for having run alone, it
    /// becomes the reference.
    pub(super) fn note_use_as_reference(&mut self) {
        let measurement = &mut self.measurement;
        if measurement.verdict == Verdict::Unchecked && measurement.unchecked_because.is_none() {
            measurement.verdict = Verdict::Reference;
        }
    }

    /// The times of the whole arm in µs. The slice is empty if the arm was not timed.
    pub(super) fn samples(&self) -> &[f64] {
        self.times.get(&TimestampSplit::Whole).map_or(&[], |spans| &spans[0])
    }
}
