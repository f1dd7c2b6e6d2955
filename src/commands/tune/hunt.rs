//! The search of one case: it tries batches until its share is spent, and keeps what it learns.

use std::time::Instant;

use super::Tuner;
use super::clock::Phase;
use super::pace::{Allowance, Pace};
use crate::bench_file::{Space, Stage, Tuned};
use crate::measure::{Legacy, Role};
use crate::report::words::times;
use crate::results::{Attempt, CaseSearch, Fate};
use crate::search::Strategy;
use crate::{Error, Result};

/// If this many have been tried, and none of a swept arm is right, there is a mistake that no parameter mends.
pub const MOST_IN_VAIN: usize = 256;
/// A candidate that is this much faster than the yardstick takes its place. Each change adds its noise to the scale,
/// but a slow yardstick wastes time.
const NEW_YARDSTICK: f64 = 1.5;

/// A right candidate, with its rough time.
#[derive(Clone)]
pub struct Rated {
    pub tuned: Tuned,
    pub time_us: f64,
}

pub struct Hunt<'h, 'a> {
    pub tuner: &'h mut Tuner<'a>,
    /// Its place among the record's cases.
    pub case: usize,
    pub space: &'h Space<'h>,
    pub stage: Stage<'h>,
    pub legacy: Legacy,
    pub strategy: Strategy<'h>,
    pub pace: Pace,
    pub reference: Option<Tuned>,
    pub baseline: Option<Tuned>,
    pub best: Option<Rated>,
    /// It is timed in every batch, whose times are scaled so that its own stays the same. That cancels what the
    /// clocks and the temperature do over a long search.
    pub yardstick: Option<Rated>,
    /// Whether some combination of a swept arm is right.
    is_fruitful: bool,
    /// What a saved search had spent.
    earlier_seconds: f64,
}

impl Hunt<'_, '_> {
    /// Searches a case and times its finalists, with its share of what is `left`.
    pub fn run(tuner: &mut Tuner, case: usize, left: &mut Allowance) -> Result<()> {
        let (cases, space, limits) =
            (tuner.spaces.len() - case, &tuner.spaces[case], tuner.rig.device().limits.clone());
        tuner.clock.enter(Phase::Search(None));
        let mut hunt = Hunt {
            case,
            space,
            pace: Pace::new(left, cases),
            stage: space.stage(tuner.selection.cases.seed, &limits)?,
            legacy: Legacy::default(),
            strategy: Strategy::new(&space.grid, tuner.record.search.seed),
            reference: None,
            baseline: None,
            best: None,
            yardstick: None,
            is_fruitful: false,
            earlier_seconds: tuner.record.search.cases[case].seconds,
            tuner,
        };
        hunt.open()?;
        match hunt.search() {
            // That is the deadline too.
            Ok(()) | Err(Error::Interrupted) => left.trials = left.trials.saturating_sub(hunt.pace.tried),
            Err(error) => return Err(error),
        }
        let is_cut_short = hunt.tuner.clock.is_interrupted();
        hunt.finals()?;
        if is_cut_short || cases > 1 && hunt.tuner.clock.is_interrupted() {
            Err(Error::Interrupted)
        } else {
            Ok(())
        }
    }

    pub fn record(&mut self) -> &mut CaseSearch {
        &mut self.tuner.record.search.cases[self.case]
    }

    fn search(&mut self) -> Result<()> {
        while self.is_fruitful || self.pace.tried < MOST_IN_VAIN {
            let start = Instant::now();
            let deadline = self.pace.deadline(self.best.as_ref().map_or(0.0, |best| best.time_us));
            let known = self.record().trials.len();
            let batch = self.strategy.propose(self.pace.batch(known, deadline));
            if batch.is_empty() {
                return Ok(());
            }
            self.tuner.clock.enter(Phase::Search(deadline));
            self.try_all(&batch)?;
            self.pace.note(batch.len(), start.elapsed());
        }
        let warning = format!("no swept arm was right in {MOST_IN_VAIN} tries, so the search gave up");
        self.tuner.warn(self.case, [warning]);
        Ok(())
    }

    pub fn try_all(&mut self, candidates: &[usize]) -> Result<()> {
        let batch = Vec::from_iter(candidates.iter().map(|&candidate| self.space.candidate(candidate)));
        for (tuned, attempt) in self.attempt(&batch, Role::Rival)? {
            self.enter(tuned, attempt);
        }
        self.show();
        self.tuner.save_if_due();
        Ok(())
    }

    /// Records a candidate. One that was tried before is recorded again only if it is no longer right.
    pub fn enter(&mut self, tuned: Tuned, mut attempt: Attempt) {
        let Some(candidate) = self.space.find(&tuned) else { return };
        attempt.at_s = ((self.earlier_seconds + self.pace.seconds()) * 1e3).round() / 1e3;
        attempt.reproduce = (attempt.fate == Fate::Wrong).then(|| self.reproduce(&tuned));
        self.record().seconds = attempt.at_s;
        if !self.strategy.has_seen(candidate) {
            if self.baseline.is_none() && attempt.time_us.is_some() {
                (self.record().baseline, self.baseline) = (Some(tuned.name.clone()), Some(tuned.clone()));
            }
            self.learn(tuned, attempt.time_us);
            self.record().trials.push(attempt);
            self.pace.tried += 1;
        } else if attempt.time_us.is_none() {
            self.strategy.learn(candidate, None);
            self.retract(attempt);
        }
    }

    pub fn learn(&mut self, tuned: Tuned, time_us: Option<f64>) {
        self.space.find(&tuned).into_iter().for_each(|candidate| self.strategy.learn(candidate, time_us));
        let Some(time_us) = time_us else { return };
        self.is_fruitful |= self.space.kin(&tuned) > 1;
        let beats =
            |other: &Option<Rated>, by: f64| other.as_ref().is_none_or(|other| time_us * by < other.time_us);
        if beats(&self.yardstick, NEW_YARDSTICK) {
            self.yardstick = Some(Rated { tuned: tuned.clone(), time_us });
        }
        if beats(&self.best, 1.0) {
            self.best = Some(Rated { tuned, time_us });
        }
    }

    /// Takes back the time of a candidate that has since gone wrong.
    fn retract(&mut self, attempt: Attempt) {
        if let Some(earlier) = self.record().trials.iter_mut().find(|earlier| earlier.arm == attempt.arm) {
            *earlier = Attempt { digest: earlier.digest.take(), ..attempt };
        }
        let file = self.tuner.file;
        let rated =
            |&(best, time_us): &(&Attempt, f64)| Some(Rated { tuned: file.named(&best.arm).ok()?, time_us });
        self.best = self.record().ranked().first().and_then(rated);
        self.yardstick = self.best.clone();
    }

    pub fn reproduce(&self, wrong: &Tuned) -> String {
        self.tuner.command("verify", self.space.arguments(wrong, self.reference.as_ref()))
    }

    /// The bar counts candidates, out of as many as there will be at this rate.
    pub fn show(&mut self) {
        let done = self.record().trials.len();
        let total = (done - self.pace.tried).saturating_add(self.pace.expected()).min(self.space.grid.len());
        let best =
            self.best.as_ref().map(|best| format!("best {}: {}", times(&[best.time_us]), best.tuned.name));
        let case =
            if self.tuner.spaces.len() > 1 { format!("{}: ", self.space.case()) } else { String::new() };
        self.tuner.clock.show(
            done as u64,
            total.max(done) as u64,
            &(case + best.as_deref().unwrap_or("compiling")),
        );
    }
}
