//! Runs a task at several places. Each place has a trial of its own. All of them check against one reference, and are
//! timed together. An error at one place costs only that place's rows.

use super::conclusion::{add_place_ratios, add_ratios, conclude};
use super::interleave::PlaceError;
use super::task_trials::TaskTrials;
use super::trial::Trial;
use super::{ArmOutcome, ArmResult, DeviceSession, Mode, Task, TaskError, TaskResults};
use crate::error::ErrorRecord;
use crate::plan::Reference;
use crate::results::Backend;
use crate::worker::ShaderCompiler;
use crate::{Error, Result, WorkerPlace};

/// A place that can run nothing, because it did not open or has been lost since.
pub struct LostPlace {
    pub place: WorkerPlace,
    pub cause: ErrorRecord,
}

/// The trials of one task, in the order of their places.
struct PlaceTrials<'t, 'a> {
    task: &'t Task<'t>,
    trials: Vec<Trial<'t, 'a>>,
    /// For each trial, the error that ended it early, if one did.
    failures: Vec<Option<ErrorRecord>>,
}

/// Runs a task in these new trials, one for each open place. Every arm fails at the places in `lost`, to which
/// any that is lost now is added.
pub fn run<'t, 'a>(
    places: Vec<Trial<'t, 'a>>,
    lost: &mut Vec<LostPlace>,
    shaders: &mut ShaderCompiler<'a>,
    task: &'t Task<'t>,
    status: &dyn Fn(&str),
) -> Result<TaskResults, TaskError> {
    let mut missing = Vec::new();
    for LostPlace { place, cause } in lost.iter() {
        missing.extend(failed_arms(task, place, &[], cause));
    }

    let mut trials = PlaceTrials { task, trials: Vec::new(), failures: Vec::new() };
    let is_finished = trials.check(places, shaders, status)?;
    if let Mode::Time(schedule) = task.mode {
        if !is_finished {
            return Err(Error::Interrupted.into());
        }
        status("timing");
        while let Err(PlaceError { place, error }) = Trial::time_all(&mut trials.trials, schedule) {
            if matches!(error, Error::Interrupted) {
                return Err(error.into());
            }
            trials.abandon(place, error);
        }
    }

    for (trial, failure) in trials.trials.iter().zip(&trials.failures) {
        let Some(cause) = failure else { continue };
        let place = &trial.session.place;
        missing.extend(failed_arms(task, place, &trial.arms, cause));
        if !trial.session.executor.is_usable() {
            lost.push(LostPlace { place: place.clone(), cause: cause.clone() });
        }
    }
    let mut results = trials.conclude();
    results.arms.extend(missing);
    // The sort is stable, so each arm's places stay in their order.
    results.arms.sort_by_key(|result| result.task_index);
    if is_finished { Ok(results) } else { Err(TaskError::Stopped(Error::Interrupted, results.into())) }
}

impl<'t, 'a> PlaceTrials<'t, 'a> {
    /// Checks every arm at each place in turn. Returns false if the user stopped the run before that was done.
    fn check(
        &mut self,
        places: Vec<Trial<'t, 'a>>,
        shaders: &mut ShaderCompiler<'a>,
        status: &dyn Fn(&str),
    ) -> Result<bool, TaskError> {
        let sharers = places_by_device(&places);
        let mut refusals = Vec::new();
        for (mut trial, copies) in places.into_iter().zip(sharers) {
            let name = trial.session.place.name.clone();
            let mut turns = self.task.check_order();
            if let Some(reference) = self.reference() {
                trial.reference.outputs = Some(reference);
                turns.retain(|turn| turn.task_index.is_some());
                for turn in &mut turns {
                    turn.may_be_reference = false;
                }
            }

            let status = |doing: &str| status(&format!("{doing} on {name}"));
            let mut checks = TaskTrials::new(trial, self.task);
            status("compiling");
            let prepared = checks.prepare(shaders, &turns, copies);
            let is_refused = prepared.is_err();
            let checked =
                prepared.and_then(|_| turns.iter().try_for_each(|turn| checks.check(shaders, turn, &status)));

            self.trials.push(checks.first);
            self.failures.push(None);
            match checked {
                Ok(()) => {}
                Err(Error::Interrupted) => return Ok(false),
                Err(error) => self.abandon(self.trials.len() - 1, error),
            }
            refusals.push(is_refused);
        }

        // A case that suits no device is a mistake in the input.
        match self.failures.first() {
            Some(Some(cause)) if !refusals.contains(&false) => Err(TaskError::Refused(cause.clone().into())),
            _ => Ok(true),
        }
    }

    /// The reference of the first place that has a correct one.
    fn reference(&self) -> Option<Reference> {
        let mut with_own = self.trials.iter().filter(|trial| trial.reference.index.is_some());
        with_own.find_map(|trial| {
            Some(Reference { on: trial.session.place.label(), ..trial.trusted_reference()?.clone() })
        })
    }

    /// Ends a place's trial. The arms that were still to be timed there fail with the error.
    fn abandon(&mut self, place: usize, error: Error) {
        let cause = ErrorRecord::from(error);
        self.trials[place].fail_waiting(&cause);
        self.failures[place] = Some(cause);
    }

    /// Gives every arm its verdict and its figures, and its ratios to the baseline and to its own first place.
    fn conclude(mut self) -> TaskResults {
        // The arms of other places may have been compared with a reference that turned out wrong after it was timed.
        let has_failed_late = |trial: &Trial| {
            let run = trial.reference_arm().and_then(ArmResult::ran);
            trial.reference.outputs.is_some() && run.is_some_and(|run| run.measurement.failure.is_some())
        };
        if self.trials.iter().any(has_failed_late) {
            for trial in &mut self.trials {
                trial.reference.is_discredited = true;
            }
        }

        let mut all = TaskResults::default();
        for trial in self.trials {
            let subject = format!("{}, on {}", self.task.workload.name(), trial.session.place.name);
            let results = conclude(trial, subject);
            all.arms.extend(results.arms);
            all.errors.extend(results.errors);
            all.warnings.extend(results.warnings);
            all.timer_step_us = all.timer_step_us.max(results.timer_step_us);
        }

        // An arm that ran alone at its place has served as the reference for the other places.
        let mut runs = all.arms.iter().filter_map(ArmResult::ran);
        if runs.any(|run| run.measurement.checked_against.is_some()) {
            for run in all.arms.iter_mut().filter_map(ArmResult::ran_mut) {
                run.note_use_as_reference();
            }
        }
        add_ratios(&mut all.arms, all.timer_step_us);
        add_place_ratios(&mut all.arms, all.timer_step_us);
        all
    }
}

/// For each place, how many of the places keep their buffers in its device's memory.
fn places_by_device(places: &[Trial]) -> Vec<u64> {
    let shares_memory = |a: &DeviceSession, b: &DeviceSession| {
        let is_same_gpu = a.place.device == b.place.device && a.device().device_id == b.device().device_id;
        a.place.command == b.place.command && (is_same_gpu || (a.device().is_cpu() && b.device().is_cpu()))
    };
    let count =
        |own: &Trial| places.iter().filter(|other| shares_memory(own.session, other.session)).count() as u64;
    places.iter().map(count).collect()
}

/// A failed result at a place for each of the task's arms that is not among `finished`.
fn failed_arms(
    task: &Task,
    place: &WorkerPlace,
    finished: &[ArmResult],
    cause: &ErrorRecord,
) -> Vec<ArmResult> {
    let mut failed = Vec::new();
    for (index, build) in task.arms.iter().enumerate() {
        if finished.iter().all(|result| result.task_index != Some(index)) {
            failed.push(ArmResult {
                build: build.clone(),
                task_index: Some(index),
                identity: build.identity(task.workload, Backend::Vulkan, place),
                outcome: ArmOutcome::Failed(cause.clone().into()),
            });
        }
    }
    failed
}
