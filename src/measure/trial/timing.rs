//! The second half of a trial: timing the arms, checking them again afterwards, and finding any arm that
//! crashes its worker meanwhile.

use super::Trial;
use crate::error::ErrorRecord;
use crate::measure::check::CheckedRun;
use crate::measure::stopwatch::RelocatedPlans;
use crate::measure::timed_plan::TimedPlan;
use crate::measure::{ArmOutcome, Schedule, TimestampSplit};
use crate::plan::{Device, InitialFill, Mismatch, Reference};
use crate::results::add_new;
use crate::{Error, Result, hardware};

impl Trial<'_, '_> {
    /// Times the arms that wait on the device, and checks them again. The times replace any earlier ones.
    pub fn time(&mut self, schedule: &Schedule) -> Result<()> {
        loop {
            let indices: Vec<usize> = self.waiting.keys().copied().collect();
            let Err(error) = self.time_together(&indices, schedule) else { return Ok(()) };
            let may_be_an_arms_fault = matches!(
                error,
                Error::Crashed(_) | Error::TimedOut(_) | Error::DeviceLost(_) | Error::OutOfMemory(_)
            );
            if !may_be_an_arms_fault || !self.session.executor.is_usable() || indices.is_empty() {
                return Err(error);
            }
            self.drop_culprits(&indices, schedule, error)?;
        }
    }

    /// Fails the arms that caused an error while all were timed together, which are found by timing each
    /// alone. If no arm causes it alone, all of them fail with that error.
    fn drop_culprits(&mut self, indices: &[usize], schedule: &Schedule, error: Error) -> Result<()> {
        let mut culprits = Vec::new();
        if indices.len() > 1 {
            for &index in indices {
                if let Err(error) = self.time_together(&[index], schedule) {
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

    /// Times these arms against each other in each of the schedule's splits, and then checks them again.
    fn time_together(&mut self, indices: &[usize], schedule: &Schedule) -> Result<()> {
        // The later splits would only repeat the first one's warnings, with other figures.
        let mut warnings = None;
        for &split in &schedule.splits {
            let split_warnings = self.time_split(indices, split, schedule)?;
            warnings.get_or_insert(split_warnings);
        }
        for &index in indices {
            self.check_after_timing(index)?;
        }

        add_new(&mut self.warnings, warnings.unwrap_or_default());
        let arms = indices.iter().filter_map(|&index| self.arms[index].ran());
        let draws: Vec<Vec<bool>> = arms
            .map(|run| run.plan.timed.iter().map(|pass| pass.draw().is_some()).collect())
            .collect();
        add_new(&mut self.warnings, unfair_to_draws(self.session.device(), &draws));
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

    /// Times these arms in one split, and stores their samples. Returns the stopwatch's warnings.
    pub(super) fn time_split(
        &mut self,
        indices: &[usize],
        split: TimestampSplit,
        schedule: &Schedule,
    ) -> Result<Vec<String>> {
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
        if plans.is_empty() {
            return Ok(Vec::new());
        }

        let relocated = RelocatedPlans {
            lenders: self.session.shared.relocated_plans(),
            borrowers: self.waiting.values().copied().collect(),
        };
        let mut measured =
            self.session
                .measure(plans, relocated, schedule.times_floor, schedule.iterations)?;
        // Any samples after the arms' are those of the tiny dispatch.
        self.floor_us = measured.samples.split_off(timed.len()).concat().concat();
        for (index, samples) in timed.into_iter().zip(measured.samples) {
            if let Some(run) = self.arms[index].ran_mut() {
                run.times.insert(split, samples);
            }
        }
        Ok(measured.warnings)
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
