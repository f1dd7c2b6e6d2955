//! Spends a case's share of the budget: decides how large each batch is, and when the search must stop.

use std::time::{Duration, Instant};

use crate::search::batch_size;

/// The most candidates that are timed again after the search.
pub const MAX_FINALISTS: usize = 8;
/// The finals are expected to take this long, plus one compile and [`RUNS_PER_FINALIST`] runs for each arm in them.
const FINALS_BASE_TIME: Duration = Duration::from_secs(1);
const RUNS_PER_FINALIST: f64 = 50.0;

/// The time and the trials that may still be spent.
pub struct RemainingBudget {
    /// When the time runs out, or `None` if there is no limit on time.
    pub end: Option<Instant>,
    /// How many more candidates may be tried. `usize::MAX` stands for no limit.
    pub trials: usize,
}

/// One case's share of the budget, and how fast the case is using it up.
pub struct Pace {
    share: RemainingBudget,
    start: Instant,
    /// How many candidates this run has tried, not counting those of a saved search.
    pub tried: usize,
    /// The time that the last batch took for each of its candidates.
    time_per_candidate: Option<Duration>,
}

impl Pace {
    /// Starts a case with an equal share of the budget, where `cases_left` counts this case too.
    pub fn new(budget: &RemainingBudget, cases_left: usize) -> Self {
        let start = Instant::now();
        let end = budget
            .end
            .map(|end| start + end.saturating_duration_since(start) / cases_left as u32);
        let trials = budget.trials.div_ceil(cases_left);
        Self { share: RemainingBudget { end, trials }, start, tried: 0, time_per_candidate: None }
    }

    pub fn elapsed_seconds(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }

    pub fn is_out_of_time(&self) -> bool {
        self.share.end.is_some_and(|end| Instant::now() > end)
    }

    /// When the search must end to leave time for the finals, if one run of a finalist takes about `best_us`.
    /// At most a third of the case's time is kept for the finals.
    pub fn search_deadline(&self, best_us: f64) -> Option<Instant> {
        let end = self.share.end?;
        let time_for_runs = Duration::from_micros((RUNS_PER_FINALIST * best_us) as u64);
        let time_per_arm = self.time_per_candidate.unwrap_or_default() + time_for_runs;
        // The baseline is timed along with the finalists.
        let time_for_finals = FINALS_BASE_TIME + time_per_arm * (MAX_FINALISTS as u32 + 1);
        Some(end - time_for_finals.min((end - self.start) / 3))
    }

    /// How many candidates the next batch should have. `tried_in_all` includes the trials of a saved search.
    ///
    /// A batch that the deadline cuts short is lost, so a batch gets at most about half of the time that is left.
    pub fn next_batch_size(&self, tried_in_all: usize, deadline: Option<Instant>) -> usize {
        let time_left = deadline.map_or(Duration::MAX, |end| end.saturating_duration_since(Instant::now()));
        // Before the first batch, the only measure is the time that the opening took. Only half of that counts, since
        // the opening also made the data and warmed the device.
        let time_per_candidate = self.time_per_candidate.unwrap_or(self.start.elapsed() / 2);
        let candidates_that_fit = time_left.div_duration_f64(time_per_candidate) as usize;

        let trials_left = self.share.trials.saturating_sub(self.tried);
        let wanted = batch_size(tried_in_all, trials_left, rayon::current_num_threads());
        wanted.min(candidates_that_fit.div_ceil(2))
    }

    /// Notes how long a batch of this many candidates took.
    pub fn record_batch(&mut self, size: usize, duration: Duration) {
        self.time_per_candidate = Some(duration / size as u32);
    }

    /// How many candidates this run will have tried in the case by its end, at the rate so far.
    pub fn expected_trials(&self) -> usize {
        match self.share.end {
            Some(end) if self.tried > 0 => {
                let trials_per_second = self.tried as f64 / self.elapsed_seconds();
                let trials_in_time = ((end - self.start).as_secs_f64() * trials_per_second) as usize;
                trials_in_time.min(self.share.trials)
            }
            _ => self.share.trials,
        }
    }
}
