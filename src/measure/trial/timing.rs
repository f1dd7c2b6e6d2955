//! The second half of a trial: timing, the check after it, and finding an arm that brings its worker down meanwhile.

use super::Trial;
use crate::error::ErrorRecord;
use crate::measure::check::CheckedRun;
use crate::measure::entry::TimedPlan;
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
            let is_an_arms_doing = matches!(
                error,
                Error::Crashed(_) | Error::TimedOut(_) | Error::DeviceLost(_) | Error::OutOfMemory(_)
            );
            if !is_an_arms_doing || !self.rig.executor.is_usable() || indices.is_empty() {
                return Err(error);
            }
            self.drop_culprits(&indices, schedule, error)?;
        }
    }

    /// Arms are timed together, so the one that brought a worker down is found by timing each alone. If none does it
    /// alone, all are lost.
    fn drop_culprits(&mut self, indices: &[usize], schedule: &Schedule, error: Error) -> Result<()> {
        let mut culprits = Vec::new();
        for &index in indices.iter().filter(|_| indices.len() > 1) {
            if let Err(error) = self.time_together(&[index], schedule) {
                culprits.push((index, self.survive(error, &self.arms[index].identity.arm)?));
            }
        }
        if culprits.is_empty() {
            let fault = ErrorRecord::from(error);
            culprits.extend(indices.iter().map(|&index| (index, fault.clone().into())));
        }
        for (index, error) in culprits {
            self.unload(index);
            self.arms[index].outcome = ArmOutcome::Failed(error);
        }
        Ok(())
    }

    fn time_together(&mut self, indices: &[usize], schedule: &Schedule) -> Result<()> {
        // The later splits would only repeat the first one's warnings, with other figures.
        let mut warnings = None;
        for &split in &schedule.splits {
            let own = self.time_split(indices, split, schedule)?;
            warnings.get_or_insert(own);
        }
        for &index in indices {
            self.check_after_timing(index)?;
        }
        add_new(&mut self.warnings, warnings.unwrap_or_default());
        let arms = indices.iter().filter_map(|&index| self.arms[index].ran());
        let draws: Vec<Vec<bool>> = arms
            .map(|ran| ran.plan.timed.iter().map(|pass| pass.draw().is_some()).collect())
            .collect();
        add_new(&mut self.warnings, unfair_to_draws(self.rig.device(), &draws));
        Ok(())
    }

    /// Checks an arm on its scratch as the timed runs left it.
    fn check_after_timing(&mut self, index: usize) -> Result<()> {
        let Some(plan) = self.arms[index].ran().map(|ran| ran.plan.clone()) else { return Ok(()) };
        let arm = self.arms[index].identity.arm.clone();
        let is_own = self.reference.index == Some(index);
        let reference = self
            .reference
            .outputs
            .clone()
            .map(|reference| Reference { is_own, ..reference });
        let loaded = self.waiting[&index];
        let run =
            self.with_checker(&arm, &plan, loaded, reference, |checker| checker.again(InitialFill::Carried))?;
        let Some(CheckedRun { finding: Err(Mismatch(problem)), outputs, deviations, .. }) = run else {
            return Ok(());
        };
        if let Some(ran) = self.arms[index].ran_mut() {
            ran.measurement.failure = Some(format!("after timing, {problem}"));
            ran.measurement.deviations = deviations;
            if let Some(kept) = &mut ran.outputs {
                kept.clone_from(&outputs);
            }
        }
        self.save(index, &outputs);
        self.unload(index);
        Ok(())
    }

    /// Returns the warnings.
    fn time_split(
        &mut self,
        indices: &[usize],
        split: TimestampSplit,
        schedule: &Schedule,
    ) -> Result<Vec<String>> {
        let mut timed = Vec::new();
        let mut entries = Vec::new();
        for &index in indices {
            let Some(ran) = self.arms[index].ran() else { continue };
            let spans = split.spans(&ran.plan).into_iter().map(|(_, span)| span);
            let entry = TimedPlan {
                fills: ran.fills.clone(),
                ..TimedPlan::arm(self.waiting[&index], &ran.plan, spans)
            };
            if !entry.spans.is_empty() {
                timed.push(index);
                entries.push(entry);
            }
        }
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        let moving = [self.rig.shared.moving(), self.waiting.values().copied().collect()];
        let mut measured = self.rig.measure(entries, moving, schedule.floor, schedule.iterations)?;
        self.floor_us = measured.samples.split_off(timed.len()).concat().concat();
        for (index, samples) in timed.into_iter().zip(measured.samples) {
            if let Some(ran) = self.arms[index].ran_mut() {
                ran.times.insert(split, samples);
            }
        }
        Ok(measured.warnings)
    }
}

/// A warning, if draws race dispatches on a GPU that was not built to draw. Each arm says which of its passes draw.
fn unfair_to_draws(device: &Device, arms: &[Vec<bool>]) -> Option<String> {
    let is_raced =
        arms.len() > 1 && [true, false].iter().all(|kind| arms.iter().any(|arm| arm.contains(kind)));
    (is_raced && hardware::draws_slowly(device)).then(|| {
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
