//! How a case spends its share of the budget: how large each batch is, and when the search must leave off.

use std::time::{Duration, Instant};

use crate::search::batch_size;

/// The most candidates that are timed again after the search.
pub const FINALISTS: usize = 8;
/// The finalists' timing takes about this long, and this many runs of each. They get at most a third of the time.
const FINALS: Duration = Duration::from_secs(1);
const FINAL_RUNS: f64 = 50.0;

/// What may still be spent.
pub struct RemainingBudget {
    pub end: Option<Instant>,
    pub trials: usize,
}

pub struct Pace {
    share: RemainingBudget,
    began: Instant,
    /// The candidates that this run has tried.
    pub tried: usize,
    /// What the last batch took for each of its own.
    each: Option<Duration>,
}

impl Pace {
    /// An equal share of what is left for so many cases.
    pub fn new(left: &RemainingBudget, cases: usize) -> Self {
        let began = Instant::now();
        let end = left.end.map(|end| began + end.saturating_duration_since(began) / cases as u32);
        Self {
            share: RemainingBudget { end, trials: left.trials.div_ceil(cases) },
            began,
            tried: 0,
            each: None,
        }
    }

    pub fn seconds(&self) -> f64 {
        self.began.elapsed().as_secs_f64()
    }

    pub fn is_over(&self) -> bool {
        self.share.end.is_some_and(|end| Instant::now() > end)
    }

    /// When the search must end, to leave time for finalists that run for this long.
    pub fn deadline(&self, best_us: f64) -> Option<Instant> {
        let end = self.share.end?;
        let runs = Duration::from_micros((FINAL_RUNS * best_us) as u64);
        let finals = FINALS + (self.each.unwrap_or_default() + runs) * (FINALISTS as u32 + 1);
        Some(end - finals.min((end - self.began) / 3))
    }

    /// How many to try next, after so many in all. A batch that the deadline cuts short is lost, so each takes about
    /// half of the time that is left at most.
    pub fn batch(&self, known: usize, deadline: Option<Instant>) -> usize {
        let left = deadline.map_or(Duration::MAX, |end| end.saturating_duration_since(Instant::now()));
        // The opening has also made the data and warmed the device.
        let fitting = left.div_duration_f64(self.each.unwrap_or(self.began.elapsed() / 2)) as usize;
        let allowed = self.share.trials.saturating_sub(self.tried);
        batch_size(known, allowed, rayon::current_num_threads()).min(fitting.div_ceil(2))
    }

    pub fn note(&mut self, batch: usize, took: Duration) {
        self.each = Some(took / batch as u32);
    }

    /// How many this run will have tried in the end, at this rate.
    pub fn expected(&self) -> usize {
        let rate = self.tried as f64 / self.seconds();
        let in_time = |end: Instant| ((end - self.began).as_secs_f64() * rate) as usize;
        self.share
            .end
            .filter(|_| self.tried > 0)
            .map_or(usize::MAX, in_time)
            .min(self.share.trials)
    }
}
