//! Runs the same arms on a second back end, and compares them with the first back end's reference and
//! outputs. An error here never ends the run on the first back end.

use std::collections::HashSet;

use super::conclusion::conclude;
use super::task::CheckTurn;
use super::trial::Trial;
use super::{ArmBuild, ArmOutcome, ArmResult, Mode, TaskResults};
use crate::plan::{Mismatch, Outputs};
use crate::results::Problem;
use crate::shader::Toolchain;
use crate::worker::ShaderCompiler;
use crate::{Error, Result};

/// A trial on the second back end, which follows the first back end's trial arm by arm.
pub struct SecondTrial<'t, 'a> {
    trial: Trial<'t, 'a>,
    /// The arm that ran most recently on this back end.
    latest: Option<PairedRun>,
    /// For each arm that ran on both back ends: its index in the first trial, and its index in this one.
    pairs: Vec<(usize, usize)>,
    errors: Vec<Problem>,
}

/// One arm's run on the second back end. That back end has its own compiler, so the one run is paired with
/// the arm's builds from every toolchain of the first.
struct PairedRun {
    /// The arm's index in the second trial.
    index: usize,
    outputs: Option<Outputs>,
    /// The toolchains of the builds that this run has been paired with so far.
    toolchains: HashSet<Toolchain>,
}

impl<'t, 'a> SecondTrial<'t, 'a> {
    pub fn new(trial: Trial<'t, 'a>) -> Self {
        Self { trial, latest: None, pairs: Vec::new(), errors: Vec::new() }
    }

    /// Runs the arm that was last added to `first`, where it gave `outputs`, and compares the two back ends'
    /// outputs.
    pub fn follow(
        &mut self,
        first: &mut Trial,
        shaders: &mut ShaderCompiler,
        turn: &CheckTurn,
        outputs: &Outputs,
        is_timed: bool,
    ) -> Result<()> {
        let build = turn.build;
        if !self.can_reuse_latest(build) {
            self.latest = None;
            if !first.can_verify() {
                return Ok(());
            }
            self.latest = self.run_arm(first, shaders, turn, is_timed)?;
        }
        let Some(paired) = &mut self.latest else { return Ok(()) };

        paired.toolchains.insert(build.toolchain);
        let first_index = first.arms.len() - 1;
        self.pairs.push((first_index, paired.index));
        if let Some(second_outputs) = &paired.outputs
            && let Some(first_run) = first.arms[first_index].ran_mut()
        {
            let compared = self.trial.workload.compare(&build.id.arm, outputs, second_outputs);
            first_run.second_backend.difference = compared.err().map(|Mismatch(difference)| difference);
        }
        Ok(())
    }

    /// Checks an arm on this back end against the first one's reference. Returns `None` after an error.
    fn run_arm(
        &mut self,
        first: &Trial,
        shaders: &mut ShaderCompiler,
        turn: &CheckTurn,
        is_timed: bool,
    ) -> Result<Option<PairedRun>> {
        self.trial.reference.outputs.clone_from(&first.reference.outputs);
        let index = self.trial.arms.len();
        let added = self
            .trial
            .add(shaders, &CheckTurn { may_be_reference: false, ..*turn }, is_timed);

        // Leftovers are found on the first back end, and must be wiped on both.
        if let Some(second_run) = self.trial.arms.get_mut(index).and_then(ArmResult::ran_mut)
            && let Some(first_run) = first.arms.last().and_then(ArmResult::ran)
        {
            second_run.fills.clone_from(&first_run.fills);
        }
        let Some(outputs) = self.record_error(added)? else { return Ok(None) };
        Ok(Some(PairedRun { index, outputs, toolchains: HashSet::new() }))
    }

    /// Times this back end's arms, and adds all that it found to the first trial's results.
    pub fn finish(mut self, mode: &Mode, first: &mut TaskResults) -> Result<()> {
        let timed = if let Mode::Time(schedule) = mode { self.trial.time(schedule) } else { Ok(()) };
        let has_finished = self.record_error(timed)?.is_some();
        let subject = self.subject();
        first.errors.append(&mut self.errors);
        if !has_finished {
            return Ok(());
        }

        let second = conclude(self.trial, subject);
        first.warnings.extend(second.warnings);
        first.errors.extend(second.errors);
        for ArmResult { identity, outcome, .. } in &second.arms {
            match outcome {
                ArmOutcome::Ran(_) => {}
                ArmOutcome::Skipped(why) => first.errors.push(Problem::of_arm(identity, why)),
                ArmOutcome::Failed(error) => first.errors.push(Problem::of_arm(identity, error)),
            }
        }

        for (first_index, second_index) in self.pairs {
            let Some(first_run) = first.arms[first_index].ran_mut() else { continue };
            let Some(second_run) = second.arms[second_index].ran() else { continue };
            first_run.second_backend.measurement = Some(second_run.measurement.clone());
            first_run.note_use_as_reference();
        }
        Ok(())
    }

    /// Whether the latest run can be paired with this build too. An arm that was chosen twice runs twice.
    fn can_reuse_latest(&self, build: &ArmBuild) -> bool {
        let Some(latest) = &self.latest else { return false };
        let is_same_arm = self.trial.arms[latest.index].identity.arm == build.id.arm;
        is_same_arm && !latest.toolchains.contains(&build.toolchain)
    }

    /// What this trial's warnings and errors are about: the case and the back end.
    fn subject(&self) -> String {
        format!("{}, {}", self.trial.workload.name(), self.trial.session.backend.adverb())
    }

    /// Records an error and returns `None`, instead of passing the error on. Only an interruption is passed
    /// on.
    fn record_error<T>(&mut self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Ok(value) => Ok(Some(value)),
            Err(Error::Interrupted) => Err(Error::Interrupted),
            Err(error) => {
                self.errors.push(Problem::new(format!("{}: {error}", self.subject())));
                Ok(None)
            }
        }
    }
}
