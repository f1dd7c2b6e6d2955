//! One case on one back end: arms are added and checked one by one, and then the right ones are timed together.

mod checking;
mod guarding;
mod timing;

use std::collections::BTreeMap;

use super::planner::Planner;
use super::task::CheckTurn;
use super::{ArmOutcome, ArmResult, DeviceSession};
use crate::plan::{CheckBasis, Mismatch, Outputs, PlanContext, PlanId, Reference, Workload};
use crate::results::{Identity, Problem};
use crate::worker::ShaderCompiler;
use crate::{Error, Result};

pub struct Trial<'t, 'a> {
    pub rig: &'t mut DeviceSession<'a>,
    pub workload: &'t dyn Workload,
    /// What arms may know, before any has overflowed.
    planning: &'t PlanContext,
    pub reference: ReferenceState,
    /// Whether the check for hazards waits until an arm turns out to be fast.
    pub defers_hazards: bool,
    /// The arms so far, in the order in which they were checked. They have no verdicts yet.
    pub arms: Vec<ArmResult>,
    /// The right arms that wait on the device to be timed, by their indices in `arms`.
    waiting: BTreeMap<usize, PlanId>,
    /// The times of one tiny dispatch, if the schedule asked for them.
    pub floor_us: Vec<f64>,
    pub warnings: Vec<String>,
    /// Outputs that could not be saved.
    pub errors: Vec<Problem>,
}

/// What a trial holds its arms against, where the workload has neither an oracle nor expected contents.
#[derive(Default)]
pub struct ReferenceState {
    /// The index of the arm that became the reference in this trial, right or wrong.
    pub index: Option<usize>,
    /// Its outputs if its first checks passed, or those of a reference that ran elsewhere.
    pub outputs: Option<Reference>,
    /// Whether no other arm can run, so that its floats may vary from run to run.
    pub is_alone: bool,
    /// The first difference that this has let pass.
    pub variation: Option<Mismatch>,
}

impl<'t, 'a> Trial<'t, 'a> {
    pub fn new(
        rig: &'t mut DeviceSession<'a>,
        workload: &'t dyn Workload,
        planning: &'t PlanContext,
    ) -> Self {
        Self {
            rig,
            workload,
            planning,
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
        Planner { workload: self.workload, planning: self.planning, wave: self.rig.wave }
    }

    /// Checks an arm, adds it to [`Self::arms`], and returns its outputs if it ran. With `is_timed`, an arm that is right
    /// stays on the device.
    pub fn add(
        &mut self,
        shaders: &mut ShaderCompiler,
        turn: &CheckTurn,
        is_timed: bool,
    ) -> Result<Option<Outputs>> {
        if self.rig.progress.cancelled() {
            return Err(Error::Interrupted);
        }
        let entrant = turn.entrant;
        let identity = Identity {
            suite: self.workload.suite().into(),
            case: self.workload.case(),
            arm: entrant.id.arm.clone(),
            name: entrant.id.name.clone(),
            params: entrant.id.params.clone(),
            compiler: entrant.toolchain.to_string(),
            backend: Some(self.rig.backend),
            device_index: Some(self.rig.device_index),
        };
        let index = self.arms.len();
        let loaded = PlanId::unused();
        self.waiting.insert(index, loaded);
        let mut outputs = None;
        let outcome = match self.check(shaders, entrant, &identity, loaded) {
            Ok(mut ran) => {
                outputs = ran.outputs.take();
                ArmOutcome::Ran(ran.into())
            }
            Err(Error::Unsupported(why)) => ArmOutcome::Skipped(why),
            Err(error) => ArmOutcome::Failed(self.survive(error, &identity.arm)?),
        };
        let tried = ArmResult { entrant: entrant.clone(), place: turn.place, identity, outcome };
        let is_right = tried.is_right();
        if turn.may_be_reference && self.reference.index.is_none() && tried.ran().is_some() {
            let as_reference = |outputs| Reference { arm: entrant.id.arm.clone(), outputs, is_own: false };
            self.reference.index = Some(index);
            self.reference.outputs = outputs.clone().filter(|_| is_right).map(as_reference);
        }
        self.arms.push(tried);
        if let Some(outputs) = &outputs {
            self.save(index, outputs);
        }
        if !(is_timed && is_right && self.can_vouch()) {
            self.unload(index);
        }
        Ok(outputs)
    }

    /// The arm that became the reference in this trial, right or wrong.
    pub fn reference_arm(&self) -> Option<&ArmResult> {
        self.reference.index.map(|index| &self.arms[index])
    }

    /// The reference's outputs, unless it has gone wrong since it gave them.
    pub fn trusted_reference(&self) -> Option<&Reference> {
        self.reference
            .outputs
            .as_ref()
            .filter(|_| self.reference_arm().is_none_or(ArmResult::is_right))
    }

    /// Whether there is something to hold an arm's outputs against.
    pub fn can_vouch(&self) -> bool {
        self.workload.standard() != CheckBasis::Reference || self.reference.outputs.is_some()
    }

    /// Takes an arm off the device. It keeps the times that it has, and gets no more.
    pub fn unload(&mut self, index: usize) {
        if let Some(loaded) = self.waiting.remove(&index) {
            self.rig.executor.unload(loaded);
        }
    }

    /// Saves what the user asked for of an arm's outputs.
    fn save(&mut self, index: usize, outputs: &Outputs) {
        let tried = &self.arms[index];
        if let Err(error) = self.workload.save(&tried.identity.arm, outputs, tried.is_right()) {
            self.errors.push(Problem::of_arm(&tried.identity, error));
        }
    }

    /// Gives back an error that costs only this arm, and fails with one that ends the run.
    fn survive(&self, error: Error, arm: &str) -> Result<Error> {
        match error {
            Error::Interrupted => Err(error),
            _ if self.rig.executor.is_usable() => Ok(error),
            Error::DeviceLost(kernels) => Err(Error::DeviceLost(format!("arm {arm} ({kernels})"))),
            _ => Err(error),
        }
    }
}

impl Drop for Trial<'_, '_> {
    fn drop(&mut self) {
        for &loaded in self.waiting.values() {
            self.rig.executor.unload(loaded);
        }
    }
}
