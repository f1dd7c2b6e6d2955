//! The second half of a trial: timing, the check after it, and finding an arm that brings its worker down meanwhile.

use super::Trial;
use crate::error::Fault;
use crate::measure::check::Run;
use crate::measure::entry::Entry;
use crate::measure::{Findings, Outcome, Schedule, Split};
use crate::plan::{Device, Mismatch, Reference, Start};
use crate::results::add_new;
use crate::{Error, Result, hardware};

impl Trial<'_, '_> {
    /// Times the arms that are right, and checks them again.
    pub fn finish(mut self) -> Result<Findings> {
        self.schedule.map_or(Ok(()), |schedule| self.race(schedule))?;
        Ok(self.so_far())
    }

    /// The same, for a caller that has more to do. The times replace any earlier ones.
    pub fn race(&mut self, schedule: &Schedule) -> Result<()> {
        loop {
            let places = Vec::from_iter(self.contenders.keys().copied());
            match self.time(&places, schedule) {
                Err(
                    error @ (Error::Crashed(_)
                    | Error::TimedOut(_)
                    | Error::DeviceLost(_)
                    | Error::OutOfMemory(_)),
                ) if self.rig.executor.is_usable() && !places.is_empty() => {
                    self.drop_culprits(&places, schedule, error)?;
                }
                other => return other,
            }
        }
    }

    /// Arms are timed together, so the one that brought a worker down is found by timing each alone. If none does it
    /// alone, all are lost.
    fn drop_culprits(&mut self, places: &[usize], schedule: &Schedule, error: Error) -> Result<()> {
        let mut culprits = Vec::new();
        for &place in places.iter().filter(|_| places.len() > 1) {
            if let Err(error) = self.time(&[place], schedule) {
                culprits.push((place, self.survive(error, &self.findings.arms[place].0.arm)?));
            }
        }
        if culprits.is_empty() {
            let fault = Fault::from(error);
            culprits.extend(places.iter().map(|&place| (place, fault.clone().into())));
        }
        for (place, error) in culprits {
            self.unload(place);
            self.findings.arms[place].1 = Outcome::Failed(error);
        }
        Ok(())
    }

    /// Times these arms, and then checks each on its scratch as the timed runs left it.
    fn time(&mut self, places: &[usize], schedule: &Schedule) -> Result<()> {
        let mut warnings = Vec::new();
        for &split in &schedule.splits {
            warnings.push(self.time_split(places, split, schedule)?);
        }
        for &place in places {
            let (Some(ran), arm) =
                (self.findings.arms[place].1.ran(), self.findings.arms[place].0.arm.clone())
            else {
                continue;
            };
            let (plan, is_own) = (ran.plan.clone(), self.leader == Some(place));
            let reference = self.reference.clone().map(|reference| Reference { is_own, ..reference });
            let wrong = self.with_checker(&arm, &plan, self.contenders[&place], reference, |checker| {
                checker.again(Start::Carried)
            })?;
            if let (Some(Run { finding: Err(mismatch), outputs, deviations, .. }), Outcome::Ran(ran)) =
                (wrong, &mut self.findings.arms[place].1)
            {
                ran.finding = Err(Mismatch(format!("after timing, {mismatch}")));
                ran.deviations = deviations;
                self.findings
                    .unsaved
                    .extend(self.workload.save(&arm, &outputs, false).err().map(|error| (place, error)));
                self.unload(place);
            }
        }
        add_new(&mut self.findings.warnings, warnings.into_iter().next().unwrap_or_default());
        let arms = places.iter().filter_map(|&place| self.findings.arms[place].1.ran());
        let draws = arms.map(|ran| ran.plan.timed.iter().map(|pass| pass.draw().is_some()).collect());
        let unfair = unfair_to_draws(self.rig.device(), &Vec::from_iter(draws));
        add_new(&mut self.findings.warnings, unfair);
        Ok(())
    }

    /// Returns the warnings.
    fn time_split(&mut self, places: &[usize], split: Split, schedule: &Schedule) -> Result<Vec<String>> {
        let entry = |&place: &usize| {
            let plan = &self.findings.arms[place].1.ran()?.plan;
            let entry = Entry::arm(
                self.contenders[&place],
                plan,
                split.spans(plan).into_iter().map(|(_, span)| span),
            );
            (!entry.spans.is_empty()).then_some((place, entry))
        };
        let (places, entries): (Vec<_>, Vec<_>) = places.iter().filter_map(entry).unzip();
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        let moving = [self.shared[0].moving(), self.contenders.values().copied().collect()];
        let mut measured = self.rig.measure(entries, moving, schedule.floor, schedule.iterations)?;
        self.findings.floor_us = measured.samples.split_off(places.len()).concat().concat();
        self.findings.timer_step_us = self.rig.timer_step_ns().unwrap_or_default() / 1e3;
        for (place, samples) in places.into_iter().zip(measured.samples) {
            if let Outcome::Ran(ran) = &mut self.findings.arms[place].1 {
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
