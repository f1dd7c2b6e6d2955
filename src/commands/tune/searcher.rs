//! The search of one case: it tries batches until its share is spent, and keeps what it learns.

use std::time::Instant;

use super::batch::{Batch, TimedCandidate};
use super::clock::Phase;
use super::pace::{Pace, RemainingBudget};
use super::tuner::Tuner;
use crate::Result;
use crate::bench_file::{ArmVariant, PreparedCase, Space};
use crate::plan::Limits;
use crate::results::{Attempt, CaseSearch, Fate, Measurement, add_new};
use crate::search::Strategy;
use crate::words::times;

/// If this many have been tried, and none of a swept arm is right, there is a mistake that no parameter mends.
pub const MOST_IN_VAIN: usize = 256;
/// A candidate that is this much faster than the yardstick takes its place. Each change adds its noise to the scale,
/// but a slow yardstick wastes time.
const NEW_YARDSTICK: f64 = 1.5;
/// In a space of up to this many, every candidate is checked for hazards.
const SMALL_SPACE: usize = 64;
/// In a larger one the fastest of this batch is, and of those at twice, four and eight times that number, and so on.
const FIRST_LOOK: usize = 8;
/// So is a candidate that is this much faster than the best before it.
const SUSPICIOUS_LEAD: f64 = 3.0;

pub struct Searcher<'s, 'a> {
    pub tuner: &'s mut Tuner<'a>,
    /// Its place among the record's cases.
    pub case: usize,
    pub space: &'s Space<'s>,
    pub prepared: PreparedCase<'s>,
    pub strategy: Strategy<'s>,
    pub pace: Pace,
    pub reference: Option<ArmVariant>,
    pub baseline: Option<ArmVariant>,
    pub best: Option<TimedCandidate>,
    /// The candidate that is timed in every batch.
    yardstick: Option<TimedCandidate>,
    /// Whether some combination of a swept arm is right.
    is_fruitful: bool,
    /// How many batches have begun.
    batches: usize,
    /// What a saved search had spent.
    earlier_seconds: f64,
}

impl<'s, 'a> Searcher<'s, 'a> {
    /// It takes an equal share of what is `left` for this case and the later ones.
    pub fn new(
        tuner: &'s mut Tuner<'a>,
        case: usize,
        left: &RemainingBudget,
        limits: &'s Limits,
    ) -> Result<Self> {
        let job = tuner.job;
        let space = &job.spaces[case];
        tuner.clock.enter(Phase::Search(None));
        Ok(Self {
            case,
            space,
            pace: Pace::new(left, job.spaces.len() - case),
            prepared: space.prepare(job.selection.cases.seed, limits)?,
            strategy: Strategy::new(&space.grid, tuner.search.seed),
            reference: None,
            baseline: None,
            best: None,
            yardstick: None,
            is_fruitful: false,
            batches: 0,
            earlier_seconds: tuner.search.cases[case].seconds,
            tuner,
        })
    }

    pub fn record(&mut self) -> &mut CaseSearch {
        &mut self.tuner.search.cases[self.case]
    }

    pub fn search(&mut self) -> Result<()> {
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
        self.tuner.warn(self.case, &warning);
        Ok(())
    }

    /// Tries candidates, given by their numbers in the space, and records them.
    pub fn try_all(&mut self, numbers: &[usize]) -> Result<()> {
        let candidates: Vec<ArmVariant> =
            numbers.iter().map(|&number| self.space.candidate(number)).collect();
        for (tuned, attempt) in self.run_batch(&candidates, false)? {
            self.enter(tuned, attempt);
        }
        self.show();
        self.tuner.save_if_due();
        Ok(())
    }

    pub fn run_batch(
        &mut self,
        candidates: &[ArmVariant],
        is_reference: bool,
    ) -> Result<Vec<(ArmVariant, Attempt)>> {
        let hazards_below = self.hazards_below().filter(|_| !is_reference);
        let batch = Batch {
            candidates,
            is_reference,
            yardstick: self.yardstick.as_ref().filter(|_| !is_reference),
            best_us: self.best.as_ref().map_or(f64::MAX, |best| best.time_us),
            hazards_below,
        };
        batch.run(self.tuner.job, &mut self.prepared, &mut self.tuner.harness)
    }

    /// Which candidates of the next batch are checked for hazards. That compiles them again, so a large search leaves it
    /// to the finalists, and looks only now and then whether a fault is leading it astray. Once one has, it checks all.
    fn hazards_below(&mut self) -> Option<f64> {
        self.batches += 1;
        let has_hazards = self
            .record()
            .trials
            .iter()
            .any(|one| !one.hazards.is_empty() || one.leftovers.is_some());
        if has_hazards || self.space.grid.len() <= SMALL_SPACE {
            return None;
        }
        let is_due = self.batches == FIRST_LOOK * (self.batches / FIRST_LOOK).next_power_of_two();
        Some(if is_due { f64::INFINITY } else { 1.0 / SUSPICIOUS_LEAD })
    }

    pub fn set_baseline(&mut self, baseline: Option<ArmVariant>) {
        let record = self.record();
        record.baseline = baseline.as_ref().map(|tuned| tuned.id.arm.clone());
        add_new(&mut record.arms, baseline.iter().map(|tuned| tuned.id.clone()));
        self.baseline = baseline;
    }

    /// Records a candidate. One that was tried before is recorded again only if it is no longer right.
    pub fn enter(&mut self, tuned: ArmVariant, mut attempt: Attempt) {
        let Some(number) = self.space.find(&tuned) else { return };
        attempt.at_s = ((self.earlier_seconds + self.pace.seconds()) * 1e3).round() / 1e3;
        attempt.reproduce = (attempt.fate == Fate::Wrong).then(|| self.reproduce(&tuned));
        self.record().seconds = attempt.at_s;
        if !self.strategy.has_seen(number) {
            if self.baseline.is_none() && attempt.time_us.is_some() {
                self.set_baseline(Some(tuned.clone()));
            }
            self.learn(tuned, attempt.time_us);
            self.record().trials.push(attempt);
            self.pace.tried += 1;
        } else if attempt.time_us.is_none() {
            self.strategy.learn(number, None);
            self.retract(attempt);
        }
    }

    pub fn learn(&mut self, tuned: ArmVariant, time_us: Option<f64>) {
        if let Some(number) = self.space.find(&tuned) {
            self.strategy.learn(number, time_us);
        }
        let Some(time_us) = time_us else { return };
        self.is_fruitful |= self.space.kin(&tuned) > 1;
        let beats = |other: &Option<TimedCandidate>, by: f64| {
            other.as_ref().is_none_or(|other| time_us * by < other.time_us)
        };
        if beats(&self.yardstick, NEW_YARDSTICK) {
            self.yardstick = Some(TimedCandidate { tuned: tuned.clone(), time_us });
        }
        if beats(&self.best, 1.0) {
            self.best = Some(TimedCandidate { tuned, time_us });
        }
    }

    /// Replaces the time of a candidate that turns out to have lived on leftovers, unless that was known. Says whether it did.
    pub fn correct(&mut self, wiped: &Measurement) -> bool {
        let earlier = self.record().trials.iter().find(|earlier| earlier.arm == wiped.arm);
        let Some(earlier) =
            earlier.filter(|earlier| earlier.leftovers.is_none() && wiped.leftovers.is_some())
        else {
            return false;
        };
        let corrected =
            Attempt { time_us: wiped.time.p10_us, leftovers: wiped.leftovers.clone(), ..earlier.clone() };
        self.retract(corrected);
        true
    }

    /// Takes back the time of a candidate that has since gone wrong, or has been timed more fairly.
    fn retract(&mut self, attempt: Attempt) {
        if let Some(earlier) = self.record().trials.iter_mut().find(|earlier| earlier.arm == attempt.arm) {
            *earlier = Attempt { digest: earlier.digest.take(), ..attempt };
        }
        let file = self.tuner.job.file;
        let rated = |&(best, time_us): &(&Attempt, f64)| {
            Some(TimedCandidate { tuned: file.recorded(&best.id)?, time_us })
        };
        self.best = self.record().ranked().first().and_then(rated);
        self.yardstick = self.best.clone();
    }

    /// A command that shows a wrong output again.
    pub fn reproduce(&self, wrong: &ArmVariant) -> String {
        self.tuner
            .job
            .command("verify", self.space.arguments(wrong, self.reference.as_ref()))
    }

    /// The bar counts candidates, out of as many as there will be at this rate.
    pub fn show(&mut self) {
        let done = self.record().trials.len();
        let expected = (done - self.pace.tried).saturating_add(self.pace.expected());
        let total = expected.min(self.space.grid.len()).max(done);
        let mut doing = match &self.best {
            Some(best) => format!("best {}: {}", times(&[best.time_us]), best.tuned.id.arm),
            None => "compiling".into(),
        };
        if self.tuner.job.spaces.len() > 1 {
            doing = format!("{}: {doing}", self.space.case());
        }
        self.tuner.clock.show(done as u64, total as u64, &doing);
    }
}
