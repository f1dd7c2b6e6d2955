//! Checks a task's arms at one place: on its back end, and then on a second back end if there is one.

use super::planner::Planner;
use super::second_trial::SecondTrial;
use super::task::CheckTurn;
use super::trial::Trial;
use super::{ArmBuild, ArmResult, ArmRun, Task};
use crate::plan::Outputs;
use crate::results::Backend;
use crate::worker::ShaderCompiler;
use crate::{Result, dawn};

/// The trials of one task, while its arms are being checked.
pub struct TaskTrials<'t, 'a> {
    pub first: Trial<'t, 'a>,
    pub second: Option<SecondTrial<'t, 'a>>,
    /// The kind of the second back end, which is known even if it could not start.
    pub second_backend: Option<Backend>,
    task: &'t Task<'t>,
}

impl<'t, 'a> TaskTrials<'t, 'a> {
    /// The trials of a task that has no second back end yet.
    pub fn new(first: Trial<'t, 'a>, task: &'t Task<'t>) -> Self {
        Self { first, second: None, second_backend: None, task }
    }

    /// Checks that `copies` of the arms fit in memory, and compiles them. Returns how many arms have a plan.
    pub fn prepare(
        &mut self,
        shaders: &mut ShaderCompiler,
        turns: &[CheckTurn],
        copies: u64,
    ) -> Result<usize> {
        // Of the references that were not chosen, only the first is likely to run.
        let likely = turns
            .iter()
            .enumerate()
            .filter(|(index, turn)| *index == 0 || turn.task_index.is_some());
        let builds: Vec<&ArmBuild> = likely.map(|(_, turn)| turn.build).collect();
        self.first.prepare(shaders, &builds, self.task.mode.is_timed(), copies)
    }

    /// Checks one build on the first back end, and then on the second if it can run there.
    pub fn check(
        &mut self,
        shaders: &mut ShaderCompiler,
        turn: &CheckTurn,
        status: &dyn Fn(&str),
    ) -> Result<()> {
        let arm = &turn.build.id.arm;
        let has_other_reference =
            self.first.reference_arm().is_some_and(|result| result.identity.arm != *arm);
        // A candidate for the reference that was not chosen itself need not run once another arm is the
        // reference.
        if turn.task_index.is_none() && has_other_reference {
            return Ok(());
        }

        status(&format!("checking {arm}"));
        // An arm that the second back end cannot run is still checked, since it may be the reference.
        let exemption = self.exemption(arm);
        let is_timed = self.task.mode.is_timed() && turn.build.is_timed && exemption.is_none();
        let outputs = self.first.add(shaders, turn, is_timed)?;

        let last_run = self.first.arms.last().and_then(ArmResult::ran);
        let has_hazards = last_run.is_some_and(ArmRun::has_hazards);
        if let Some(second) = &mut self.second
            && let Some(outputs) = &outputs
            && exemption.is_none()
            && !has_hazards
        {
            second.follow(&mut self.first, shaders, turn, outputs, is_timed)?;
        }

        let kept = outputs
            .filter(|_| self.task.keeps_outputs)
            .map(|outputs| self.share_equal_outputs(outputs));
        if let Some(run) = self.first.arms.last_mut().and_then(ArmResult::ran_mut) {
            run.second_backend.exemption = exemption;
            run.outputs = kept;
        }
        Ok(())
    }

    /// Why the second back end can never run an arm, if it cannot.
    fn exemption(&self, arm: &str) -> Option<String> {
        let Planner { workload, context, .. } = self.first.planner();
        match self.second_backend? {
            Backend::Dawn => dawn::exemption(&workload.plan(arm, context).ok()?),
            Backend::Vulkan => None,
        }
    }

    /// Makes each output that equals the first arm's share its memory. Most arms of a sweep give the very
    /// same words as the first.
    fn share_equal_outputs(&self, mut outputs: Outputs) -> Outputs {
        let earlier = self.first.arms.iter().find_map(|result| result.ran()?.outputs.as_ref());
        for (name, words) in &mut outputs.by_name {
            let earlier_words = earlier.and_then(|earlier| earlier.by_name.get(name));
            if let Some(same) = earlier_words
                && same == words
            {
                words.clone_from(same);
            }
        }
        outputs
    }
}
