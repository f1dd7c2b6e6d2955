//! A trial runs one case on one back end. Arms are added and checked one by one (`checking`,
//! `hazard_checks`), and then the correct ones are timed together (`timing`) and perhaps profiled (`profiling`).

mod checking;
mod hazard_checks;
mod profiling;
mod timing;

use std::collections::BTreeMap;

use super::planner::Planner;
use super::task::CheckTurn;
use super::{ArmOutcome, ArmResult, DeviceSession};
use crate::plan::{CheckBasis, Mismatch, Outputs, PlanContext, PlanId, Reference, Workload};
use crate::results::{Backend, Identity, Problem};
use crate::worker::ShaderCompiler;
use crate::{Error, Result};

/// The arms of one case on one back end. Dropping the trial unloads them.
pub struct Trial<'t, 'a> {
    pub session: &'t mut DeviceSession<'a>,
    pub workload: &'t dyn Workload,
    /// What an arm may know as it drafts its plan, before any of its buffers has overflowed.
    context: &'t PlanContext,
    pub reference: ReferenceState,
    /// Whether the check for hazards waits until an arm turns out to be fast.
    pub defers_hazards: bool,
    /// The arms so far, in the order in which they were checked. They have no verdicts yet.
    pub arms: Vec<ArmResult>,
    /// The correct arms that wait on the device to be timed, by their indices in `arms`.
    waiting: BTreeMap<usize, PlanId>,
    /// The times of one tiny dispatch, if the schedule asked for them.
    pub floor_us: Vec<f64>,
    pub warnings: Vec<String>,
    /// The errors from saving outputs.
    pub errors: Vec<Problem>,
}

/// The reference that a trial compares its arms with, if the workload has neither an oracle nor expected
/// contents.
#[derive(Default)]
pub struct ReferenceState {
    /// The index of the arm that became the reference in this trial, right or wrong.
    pub index: Option<usize>,
    /// The outputs of that arm if its first checks passed, or those of a reference that ran in another trial.
    pub outputs: Option<Reference>,
    /// Whether no other arm can run, in which case the reference's floats may vary from run to run.
    pub is_alone: bool,
    /// Whether the reference is from another place, and has failed a check there since.
    pub is_discredited: bool,
    /// The first difference among those floats that was let pass.
    pub variation: Option<Mismatch>,
}

impl<'t, 'a> Trial<'t, 'a> {
    pub fn new(
        session: &'t mut DeviceSession<'a>,
        workload: &'t dyn Workload,
        context: &'t PlanContext,
    ) -> Self {
        Self {
            session,
            workload,
            context,
            reference: ReferenceState::default(),
            defers_hazards: false,
            arms: Vec::new(),
            waiting: BTreeMap::new(),
            floor_us: Vec::new(),
            warnings: Vec::new(),
            errors: Vec::new(),
        }
    }

    pub fn planner(&self) -> Planner<'t> {
        Planner {
            workload: self.workload,
            context: self.context,
            forced_subgroup_size: self.session.forced_subgroup_size,
        }
    }

    /// Checks an arm, adds it to [`Self::arms`], and returns its outputs if it ran. With `is_timed`, a
    /// correct arm stays on the device.
    pub fn add(
        &mut self,
        shaders: &mut ShaderCompiler,
        turn: &CheckTurn,
        is_timed: bool,
    ) -> Result<Option<Outputs>> {
        if self.session.progress.cancelled() {
            return Err(Error::Interrupted);
        }
        let build = turn.build;
        let identity = Identity {
            device_index: Some(self.session.device_index),
            ..build.identity(self.workload, self.session.backend, &self.session.place)
        };

        let index = self.arms.len();
        let loaded = PlanId::new_unique();
        self.waiting.insert(index, loaded);
        let mut outputs = None;
        let outcome = match self.check(shaders, build, &identity, loaded) {
            Ok(mut run) => {
                outputs = run.outputs.take();
                ArmOutcome::Ran(run.into())
            }
            Err(Error::Unsupported(why)) => ArmOutcome::Skipped(why),
            Err(error) => ArmOutcome::Failed(self.recover_from(error, &identity.arm)?),
        };

        let result = ArmResult { build: build.clone(), task_index: turn.task_index, identity, outcome };
        let is_right = result.is_right();
        if turn.may_be_reference && self.reference.index.is_none() && result.ran().is_some() {
            self.reference.index = Some(index);
            self.reference.outputs = match &outputs {
                Some(outputs) if is_right => Some(Reference {
                    arm: build.id.arm.clone(),
                    on: None,
                    outputs: outputs.clone(),
                    is_own: false,
                }),
                _ => None,
            };
        }
        self.arms.push(result);

        if let Some(outputs) = &outputs {
            self.save(index, outputs);
        }
        let stays_loaded = is_timed && is_right && self.can_verify();
        if !stays_loaded {
            self.unload(index);
        }
        Ok(outputs)
    }

    /// The arm that became the reference in this trial, right or wrong.
    pub fn reference_arm(&self) -> Option<&ArmResult> {
        self.reference.index.map(|index| &self.arms[index])
    }

    /// The reference's outputs, unless the reference has failed a check since it gave them.
    pub fn trusted_reference(&self) -> Option<&Reference> {
        let is_right = self.reference_arm().is_none_or(ArmResult::is_right) && !self.reference.is_discredited;
        self.reference.outputs.as_ref().filter(|_| is_right)
    }

    /// Whether an arm's outputs can be checked: by an oracle, against expected contents, or against a
    /// reference.
    pub fn can_verify(&self) -> bool {
        self.workload.check_basis() != CheckBasis::Reference || self.reference.outputs.is_some()
    }

    /// Takes an arm off the device. It keeps the times that it has, and gets no more.
    pub fn unload(&mut self, index: usize) {
        if let Some(loaded) = self.waiting.remove(&index) {
            self.session.executor.unload(loaded);
        }
    }

    /// Saves what the user asked for of an arm's outputs.
    fn save(&mut self, index: usize, outputs: &Outputs) {
        let result = &self.arms[index];
        let Identity { arm, compiler, .. } = &result.identity;
        // An arm's first run saves under the arm's name. A later run gets a name too, so that it replaces no files.
        let first_run = self
            .arms
            .iter()
            .find(|other| other.identity.arm == *arm && other.ran().is_some());
        let mut rerun = Vec::new();
        if self.session.backend == Backend::Dawn {
            rerun.push("dawn".to_owned());
        } else {
            if self.session.device_index > 0 {
                rerun.push(format!("on-{}", self.session.place.name.replace('/', "_")));
            }
            if first_run.is_some_and(|first| first.identity.compiler != *compiler) {
                rerun.push(compiler.clone());
            }
        }
        let rerun = (!rerun.is_empty()).then(|| rerun.join("/"));
        if let Err(error) = self.workload.save(arm, rerun.as_deref(), outputs, result.is_right()) {
            self.errors.push(Problem::of_arm(&result.identity, error));
        }
    }

    /// Sorts an arm's error by its reach: `Ok` if it costs only this arm, and `Err` if it ends the run.
    fn recover_from(&self, error: Error, arm: &str) -> Result<Error> {
        match error {
            Error::Interrupted => Err(error),
            _ if self.session.executor.is_usable() => Ok(error),
            Error::DeviceLost(kernels) => Err(Error::DeviceLost(format!("arm {arm} ({kernels})"))),
            _ => Err(error),
        }
    }
}

impl Drop for Trial<'_, '_> {
    fn drop(&mut self) {
        for &loaded in self.waiting.values() {
            self.session.executor.unload(loaded);
        }
    }
}
