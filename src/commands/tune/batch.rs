//! One batch of candidates: compiled together, checked one by one, and timed against a yardstick.

use super::hunt::Hunt;
use crate::bench_file::Tuned;
use crate::measure::estimate::quantile;
use crate::measure::{Entrant, Outcome, Role, Schedule, Split, Trial};
use crate::plan::Plan;
use crate::results::{Attempt, Fate};
use crate::worker::Shaders;
use crate::{Error, Result};

/// A candidate is dropped if the least of this many samples is this much slower than the best.
const FIRST_SAMPLES: usize = 2;
const HOPELESS: f64 = 1.15;
/// A CPU driver shares its cores, so its samples scatter far more.
const HOPELESS_ON_CPU: f64 = 1.5;
/// The others get as many samples as fit in this time, within these bounds.
const CAREFUL_US: f64 = 10e3;
const CAREFUL_SAMPLES: [usize; 2] = [6, 45];
/// Enough of a digest that a changed kernel does not keep it by chance.
const DIGEST_DIGITS: usize = 12;

pub fn digest(plan: Result<Plan>) -> Option<String> {
    Some(format!("{:.DIGEST_DIGITS$}", plan.ok()?.digest()))
}

impl Hunt<'_, '_> {
    /// What came of each of these. With a `role` that leads, the first to be right becomes the reference.
    ///
    /// There are fewer if they do not fit in memory at once. A yardstick that has gone wrong comes after them.
    pub fn attempt(&mut self, batch: &[Tuned], role: Role) -> Result<Vec<(Tuned, Attempt)>> {
        let yardstick = self.yardstick.clone().filter(|_| role == Role::Rival);
        let arms = Vec::from_iter(batch.iter().chain(yardstick.iter().map(|one| &one.tuned)).cloned());
        let workload = self.stage.cast(&arms, &mut self.tuner.shaders)?;
        let entrants = Vec::from_iter(arms.iter().map(|tuned| self.tuner.entrant(tuned, role)));
        let is_cpu = self.tuner.rig.device().is_cpu();
        let timing = Timing {
            yardstick: yardstick.map(|one| (batch.len(), one.time_us)),
            best_us: self.best.as_ref().map_or(f64::MAX, |best| best.time_us),
            hopeless: if is_cpu { HOPELESS_ON_CPU } else { HOPELESS },
        };

        let (schedule, shaders) = (schedule(FIRST_SAMPLES), &mut self.tuner.shaders);
        let mut trial =
            Trial::after(&mut self.tuner.rig, &workload, Some(&schedule), std::mem::take(&mut self.legacy));
        let prepared = trial.prepare(shaders, &entrants, 1);
        let fits = prepared.is_ok();
        let attempts = prepared.and_then(|()| timing.run(&mut trial, shaders, entrants));
        self.legacy = trial.bequeath();
        drop(trial);
        match attempts {
            Ok(attempts) => {
                let all = arms.into_iter().zip(attempts).enumerate();
                let news =
                    all.filter(|(place, (_, attempt))| *place < batch.len() || attempt.time_us.is_none());
                Ok(news.map(|(_, pair)| pair).collect())
            }
            Err(_) if !fits && batch.len() > 1 => self.attempt(&batch[..batch.len() / 2], role),
            Err(error) if !fits => {
                let attempt = describe(&batch[0].name, &Outcome::Failed(error), Fate::Timed, None)?;
                Ok(vec![(batch[0].clone(), attempt)])
            }
            Err(error) => Err(error),
        }
    }
}

fn schedule(iterations: usize) -> Schedule {
    Schedule { iterations: Some(iterations), splits: vec![Split::Whole], floor: false }
}

struct Timing {
    /// Its place in the trial, and its time.
    yardstick: Option<(usize, f64)>,
    /// The best time before this batch.
    best_us: f64,
    hopeless: f64,
}

impl Timing {
    fn run(&self, trial: &mut Trial, shaders: &mut Shaders, entrants: Vec<Entrant>) -> Result<Vec<Attempt>> {
        let mut digests = Vec::new();
        for entrant in entrants {
            digests.push(digest(trial.plan(shaders, &entrant)));
            trial.add(shaders, entrant)?;
        }
        trial.race(&schedule(FIRST_SAMPLES))?;
        let first = self.times(trial);
        let best_us = first.iter().flatten().copied().fold(self.best_us, f64::min);
        let is_hopeful = |place: usize| first[place].is_some_and(|time| time <= self.hopeless * best_us);
        let is_yardstick = |place: usize| self.yardstick.is_some_and(|(own, _)| own == place);
        if (0..first.len()).any(|place| is_hopeful(place) && !is_yardstick(place)) {
            let hopeless = (0..first.len()).filter(|&place| !is_hopeful(place) && !is_yardstick(place));
            hopeless.for_each(|place| trial.unload(place));
            let [least, most] = CAREFUL_SAMPLES;
            trial.race(&schedule(((CAREFUL_US / best_us) as usize).clamp(least, most)))?;
        }
        let (careful, mut attempts) = (self.times(trial), Vec::new());
        for (place, ((entrant, outcome), digest)) in trial.arms().iter().zip(digests).enumerate() {
            let (fate, time) =
                if is_hopeful(place) { (Fate::Timed, careful[place]) } else { (Fate::Dropped, first[place]) };
            attempts.push(Attempt { digest, ..describe(&entrant.arm, outcome, fate, time)? });
        }
        Ok(attempts)
    }

    /// Each right arm's time, on the yardstick's scale.
    fn times(&self, trial: &Trial) -> Vec<Option<f64>> {
        let p10 = |outcome: &Outcome| quantile(outcome.ran().filter(|_| outcome.is_right())?.samples(), 0.1);
        let times =
            Vec::from_iter(trial.arms().iter().map(|(_, outcome)| p10(outcome).map(|time| time.max(1e-3))));
        let scale = self.yardstick.and_then(|(place, time_us)| Some(time_us / times[place]?)).unwrap_or(1.0);
        times.into_iter().map(|time| Some(time? * scale)).collect()
    }
}

/// `fate` and `time_us` hold if it is right.
pub fn describe(arm: &str, outcome: &Outcome, fate: Fate, time_us: Option<f64>) -> Result<Attempt> {
    let untimed =
        |fate, message| Attempt { arm: arm.into(), fate, message: Some(message), ..Attempt::default() };
    Ok(match outcome {
        Outcome::Failed(Error::Interrupted) => return Err(Error::Interrupted),
        Outcome::Failed(error) => untimed(Fate::Failed, error.to_string()),
        Outcome::Skipped(why) => untimed(Fate::Skipped, why.clone()),
        Outcome::Ran(ran) => match ran.failure() {
            Some(failure) => untimed(Fate::Wrong, failure),
            None => Attempt {
                arm: arm.into(),
                fate,
                time_us: time_us.map(|time| (time * 1e3).round().max(1.0) / 1e3),
                samples: ran.samples().len(),
                registers: ran.rows.iter().filter_map(|row| row.registers).max(),
                occupancy: ran.rows.iter().filter_map(|row| row.occupancy).min_by(f64::total_cmp),
                ..Attempt::default()
            },
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::bench::tests::mock::{Mock, Toy};
    use crate::measure::Rig;
    use crate::worker::Launcher;

    /// Each arm takes the microseconds of its name, on a device that has become twice as slow since the yardstick was timed.
    #[test]
    fn the_hopeless_are_dropped_early_and_the_yardstick_cancels_drift() {
        let (mut mock, first) = (Mock { slowdown: |_| 2.0, ..Mock::new(1) }, schedule(FIRST_SAMPLES));
        let mut rig = Rig::new(Box::new(&mut mock), &());
        let mut shaders = Shaders::new(&Launcher::new(None, None).unwrap(), &());
        let entrants = ["500", "550", "900", "wrong", "700"]
            .map(|arm| Entrant { arm: arm.into(), ..Entrant::default() });
        let timing = Timing { yardstick: Some((4, 700.0)), best_us: 600.0, hopeless: HOPELESS };
        let attempts = timing
            .run(&mut Trial::new(&mut rig, &Toy(0), Some(&first)), &mut shaders, entrants.into())
            .unwrap();
        let found = Vec::from_iter(attempts[..4].iter().map(|one| (one.fate, one.time_us, one.samples)));
        let right =
            [(Fate::Timed, Some(500.0), 20), (Fate::Timed, Some(550.0), 20), (Fate::Dropped, Some(900.0), 2)];
        assert_eq!(found, [&right[..], &[(Fate::Wrong, None, 0)]].concat());
    }
}
