//! The second half of a trial: timing the arms, checking them again afterwards, and finding any arm that
//! crashes its worker meanwhile.

use super::Trial;
use crate::error::ErrorRecord;
use crate::measure::check::CheckedRun;
use crate::measure::interleave::{self, DevicePlans, PlaceError};
use crate::measure::stopwatch::{RawSamples, RelocatedPlans};
use crate::measure::timed_plan::TimedPlan;
use crate::measure::{ArmOutcome, Schedule, TimestampSplit};
use crate::plan::{Device, InitialFill, Mismatch, Reference};
use crate::results::add_new;
use crate::{Error, Result, hardware};

/// Times some arms of each trial in each of the schedule's splits, and then checks them again. `indices` has a list of
/// arms for each trial.
fn time_together(
    trials: &mut [Trial],
    indices: &[Vec<usize>],
    schedule: &Schedule,
) -> Result<(), PlaceError> {
    // The later splits would only repeat the first one's warnings, with other figures.
    let mut warnings = None;
    for &split in &schedule.splits {
        let split_warnings = time_split(trials, indices, split, schedule)?;
        warnings.get_or_insert(split_warnings);
    }
    for (place, trial) in trials.iter_mut().enumerate() {
        for &index in &indices[place] {
            trial.check_after_timing(index).map_err(PlaceError::at(place))?;
        }
    }

    for ((trial, indices), warnings) in trials.iter_mut().zip(indices).zip(warnings.unwrap_or_default()) {
        add_new(&mut trial.warnings, warnings);
        let arms = indices.iter().filter_map(|&index| trial.arms[index].ran());
        let draws: Vec<Vec<bool>> = arms
            .map(|run| run.plan.timed.iter().map(|pass| pass.draw().is_some()).collect())
            .collect();
        add_new(&mut trial.warnings, unfair_to_draws(trial.session.device(), &draws));
    }
    Ok(())
}

/// Times some arms of each trial in one split, and stores their samples. Returns the stopwatch's warnings for each trial.
pub(super) fn time_split(
    trials: &mut [Trial],
    indices: &[Vec<usize>],
    split: TimestampSplit,
    schedule: &Schedule,
) -> Result<Vec<Vec<String>>, PlaceError> {
    let mut devices = Vec::new();
    // For each of `devices`, the index of its trial and the indices of the arms whose plans it has.
    let mut owners = Vec::new();
    for (place, trial) in trials.iter_mut().enumerate() {
        let (timed, plans) = trial.timed_plans(&indices[place], split);
        if !plans.is_empty() {
            let relocated = RelocatedPlans {
                lenders: trial.session.shared.relocated_plans(),
                borrowers: trial.waiting.values().copied().collect(),
            };
            devices.push(DevicePlans { place, session: trial.session, plans, relocated });
            owners.push((place, timed));
        }
    }

    let measured = interleave::measure(devices, schedule)?;
    let mut all_warnings = vec![Vec::new(); trials.len()];
    for ((place, timed), RawSamples { mut samples, warnings }) in owners.into_iter().zip(measured) {
        let trial = &mut trials[place];
        // Any samples after the arms' are those of the tiny dispatch.
        trial.floor_us = samples.split_off(timed.len()).concat().concat();
        for (index, samples) in timed.into_iter().zip(samples) {
            if let Some(run) = trial.arms[index].ran_mut() {
                run.times.insert(split, samples);
            }
        }
        all_warnings[place] = warnings;
    }
    Ok(all_warnings)
}

impl Trial<'_, '_> {
    /// Times the arms that wait on the devices of all these trials against each other, and checks them again. The times
    /// replace any earlier ones. An error that is not some arm's fault is returned, with the index of its trial.
    pub fn time_all(trials: &mut [Self], schedule: &Schedule) -> Result<(), PlaceError> {
        loop {
            let waiting: Vec<Vec<usize>> =
                trials.iter().map(|trial| trial.waiting.keys().copied().collect()).collect();
            let Err(PlaceError { place, error }) = time_together(trials, &waiting, schedule) else {
                return Ok(());
            };
            let may_be_an_arms_fault = matches!(
                error,
                Error::Crashed(_) | Error::TimedOut(_) | Error::DeviceLost(_) | Error::OutOfMemory(_)
            );
            if !may_be_an_arms_fault
                || !trials[place].session.executor.is_usable()
                || waiting[place].is_empty()
            {
                return Err(PlaceError { place, error });
            }
            trials[place]
                .drop_culprits(&waiting[place], schedule, error)
                .map_err(PlaceError::at(place))?;
        }
    }

    /// Does what [`Self::time_all`] does, for this trial alone.
    pub fn time(&mut self, schedule: &Schedule) -> Result<()> {
        Self::time_all(std::slice::from_mut(self), schedule).map_err(|failure| failure.error)
    }

    /// Fails every arm that waits to be timed, and takes it off the device.
    pub fn fail_waiting(&mut self, cause: &ErrorRecord) {
        while let Some(&index) = self.waiting.keys().next() {
            self.unload(index);
            // An arm whose check ended the trial has no result.
            if let Some(result) = self.arms.get_mut(index) {
                result.outcome = ArmOutcome::Failed(cause.clone().into());
            }
        }
    }

    /// Fails the arms that caused an error while all were timed together, which are found by timing each
    /// alone. If no arm causes it alone, all of them fail with that error.
    fn drop_culprits(&mut self, indices: &[usize], schedule: &Schedule, error: Error) -> Result<()> {
        let mut culprits = Vec::new();
        if indices.len() > 1 {
            for &index in indices {
                if let Err(PlaceError { error, .. }) =
                    time_together(std::slice::from_mut(self), &[vec![index]], schedule)
                {
                    let error = self.recover_from(error, &self.arms[index].identity.arm)?;
                    culprits.push((index, error));
                }
            }
        }
        if culprits.is_empty() {
            let record = ErrorRecord::from(error);
            culprits.extend(indices.iter().map(|&index| (index, record.clone().into())));
        }
        for (index, error) in culprits {
            self.unload(index);
            self.arms[index].outcome = ArmOutcome::Failed(error);
        }
        Ok(())
    }

    /// Checks an arm on its scratch as the timed runs left it.
    fn check_after_timing(&mut self, index: usize) -> Result<()> {
        let Some(plan) = self.arms[index].ran().map(|run| run.plan.clone()) else { return Ok(()) };
        let arm = self.arms[index].identity.arm.clone();
        let is_own = self.reference.index == Some(index);
        let reference = self
            .reference
            .outputs
            .clone()
            .map(|reference| Reference { is_own, ..reference });

        let loaded = self.waiting[&index];
        let run = self.with_checker(&arm, &plan, loaded, reference, |checker| {
            checker.check_again(InitialFill::Carried)
        })?;
        let Some(CheckedRun { finding: Err(Mismatch(problem)), outputs, deviations, .. }) = run else {
            return Ok(());
        };

        if let Some(run) = self.arms[index].ran_mut() {
            run.measurement.failure = Some(format!("after timing, {problem}"));
            run.measurement.deviations = deviations;
            if let Some(kept) = &mut run.outputs {
                kept.clone_from(&outputs);
            }
        }
        self.save(index, &outputs);
        self.unload(index);
        Ok(())
    }

    /// Those of these arms that have something to time in a split, and their plans.
    fn timed_plans(&self, indices: &[usize], split: TimestampSplit) -> (Vec<usize>, Vec<TimedPlan>) {
        let mut timed = Vec::new();
        let mut plans = Vec::new();
        for &index in indices {
            let Some(run) = self.arms[index].ran() else { continue };
            let spans = split.spans(&run.plan).into_iter().map(|(_, span)| span).collect();
            let mut plan = TimedPlan::new(self.waiting[&index], &run.plan, spans);
            plan.fills.clone_from(&run.fills);
            if !plan.spans.is_empty() {
                timed.push(index);
                plans.push(plan);
            }
        }
        (timed, plans)
    }
}

/// A warning, if draws compete with dispatches on a GPU that was not built to draw. `arms` says for each pass of
/// each arm whether it is a draw.
fn unfair_to_draws(device: &Device, arms: &[Vec<bool>]) -> Option<String> {
    let has_draws = arms.iter().flatten().any(|&is_draw| is_draw);
    let has_dispatches = arms.iter().flatten().any(|&is_draw| !is_draw);
    let is_unfair = arms.len() > 1 && has_draws && has_dispatches && hardware::draws_slowly(device);
    is_unfair.then(|| {
        "this GPU draws on only a few of its cores, so a draw's time against a dispatch's says nothing of other GPUs; compare them on one that is built for graphics".into()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_race_of_draws_against_dispatches_on_hopper_draws_a_warning() {
        let [hopper, ada] =
            [0x2330, 0x2684].map(|device_id| Device { vendor_id: 0x10DE, device_id, ..Device::default() });
        let warns = |device, arms: &[Vec<bool>]| unfair_to_draws(device, arms).is_some();
        assert!(warns(&hopper, &[vec![false], vec![true]]) && !warns(&ada, &[vec![false], vec![true]]));
        assert!(!warns(&hopper, &[vec![true], vec![true]]) && !warns(&hopper, &[vec![false, true]]));
    }
}
