//! The same arms on a second back end, held against the first one's reference and outputs. Trouble here never ends the
//! first one's run.

use std::collections::HashSet;

use super::conclusion::conclude;
use super::task::CheckTurn;
use super::trial::Trial;
use super::{ArmBuild, ArmOutcome, ArmResult, Mode, TaskResults};
use crate::plan::Outputs;
use crate::results::{Problem, Verdict};
use crate::shader::Toolchain;
use crate::worker::ShaderCompiler;
use crate::{Error, Result};

pub struct SecondTrial<'t, 'a> {
    trial: Trial<'t, 'a>,
    latest: Option<PairedRun>,
    /// For each arm of the first trial that has a twin: its index there, and the twin's here.
    pairs: Vec<(usize, usize)>,
    errors: Vec<Problem>,
}

/// This back end has its own compiler, so one run here stands beside an arm's builds from every toolchain.
struct PairedRun {
    index: usize,
    outputs: Option<Outputs>,
    /// The builds that it stands beside so far.
    toolchains: HashSet<Toolchain>,
}

impl<'t, 'a> SecondTrial<'t, 'a> {
    pub fn new(trial: Trial<'t, 'a>) -> Self {
        Self { trial, latest: None, pairs: Vec::new(), errors: Vec::new() }
    }

    /// Runs the arm that was last added to `first`, where it gave these outputs, and compares the two.
    pub fn follow(
        &mut self,
        first: &mut Trial,
        shaders: &mut ShaderCompiler,
        turn: &CheckTurn,
        outputs: &Outputs,
        is_timed: bool,
    ) -> Result<()> {
        let entrant = turn.entrant;
        if !self.has_twin_for(entrant) {
            self.latest = None;
            if !first.can_vouch() {
                return Ok(());
            }
            self.trial.reference.outputs.clone_from(&first.reference.outputs);
            let index = self.trial.arms.len();
            let added = self
                .trial
                .add(shaders, &CheckTurn { may_be_reference: false, ..*turn }, is_timed);
            if let Some((twin, ran)) = self
                .trial
                .arms
                .get_mut(index)
                .and_then(ArmResult::ran_mut)
                .zip(first.arms.last().and_then(ArmResult::ran))
            {
                twin.fills.clone_from(&ran.fills);
            }
            let toolchains = HashSet::new();
            self.latest = self.survive(added)?.map(|outputs| PairedRun { index, outputs, toolchains });
        }
        let Some(twin) = &mut self.latest else { return Ok(()) };
        twin.toolchains.insert(entrant.toolchain);
        let index = first.arms.len() - 1;
        self.pairs.push((index, twin.index));
        if let (Some(theirs), Some(ran)) = (&twin.outputs, first.arms[index].ran_mut()) {
            let compared = self.trial.workload.compare(&entrant.id.arm, outputs, theirs);
            ran.counterpart.difference = compared.err().map(|mismatch| mismatch.0);
        }
        Ok(())
    }

    /// Times its arms, and adds all that it found to the first trial's findings.
    pub fn finish(mut self, mode: &Mode, first: &mut TaskResults) -> Result<()> {
        let timed = if let Mode::Time(schedule) = mode { self.trial.time(schedule) } else { Ok(()) };
        let has_finished = self.survive(timed)?.is_some();
        let place = self.place();
        first.errors.append(&mut self.errors);
        if !has_finished {
            return Ok(());
        }
        let own = conclude(self.trial, place);
        first.warnings.extend(own.warnings);
        first.errors.extend(own.errors);
        for ArmResult { identity, outcome, .. } in &own.arms {
            match outcome {
                ArmOutcome::Ran(_) => {}
                ArmOutcome::Skipped(why) => first.errors.push(Problem::of_arm(identity, why)),
                ArmOutcome::Failed(error) => first.errors.push(Problem::of_arm(identity, error)),
            }
        }
        for (index, twin) in self.pairs {
            let Some((ours, theirs)) = first.arms[index].ran_mut().zip(own.arms[twin].ran()) else {
                continue;
            };
            ours.counterpart.measurement = Some(theirs.measurement.clone());
            // An arm that was alone on the first back end has now had its twin held against it.
            if ours.measurement.verdict == Verdict::Unchecked && ours.measurement.unchecked_because.is_none()
            {
                ours.measurement.verdict = Verdict::Reference;
            }
        }
        Ok(())
    }

    /// Whether the latest twin serves this entrant too. An arm that was chosen twice gets a twin each time.
    fn has_twin_for(&self, entrant: &ArmBuild) -> bool {
        let Some(twin) = &self.latest else { return false };
        let is_same_arm = self.trial.arms[twin.index].identity.arm == entrant.id.arm;
        is_same_arm && !twin.toolchains.contains(&entrant.toolchain)
    }

    fn place(&self) -> String {
        format!("{}, {}", self.trial.workload.name(), self.trial.rig.backend.adverb())
    }

    /// Records an error instead of passing it on.
    fn survive<T>(&mut self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Ok(value) => Ok(Some(value)),
            Err(Error::Interrupted) => Err(Error::Interrupted),
            Err(error) => {
                self.errors.push(Problem::new(format!("{}: {error}", self.place())));
                Ok(None)
            }
        }
    }
}
