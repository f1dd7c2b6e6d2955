//! The search of one case, which tries batches of candidates until the case's share of the budget is spent.

use std::time::Instant;

use super::batch::{Batch, TimedCandidate};
use super::pace::{Pace, RemainingBudget};
use super::tuner::Tuner;
use crate::Result;
use crate::bench_file::{ArmVariant, PreparedCase, Space};
use crate::plan::Limits;
use crate::results::{Attempt, CaseSearch, Fate, Measurement, add_new};
use crate::search::Strategy;
use crate::words::times;

/// The search gives up after this many trials in which no combination of a swept arm was right. By then the kernel
/// probably has a mistake that no parameter can mend.
pub const MAX_FRUITLESS_TRIALS: usize = 256;
/// A candidate that is this many times as fast as the yardstick becomes the new yardstick. Each change adds its noise
/// to the scale of the rough times, but a slow yardstick wastes time in every batch.
const NEW_YARDSTICK_SPEEDUP: f64 = 1.5;
/// In a space of up to this many candidates, every candidate is checked for hazards.
const SMALL_SPACE: usize = 64;
/// In a larger space, the fastest candidate of batch 8, 16, 32 and so on is checked for hazards.
const FIRST_SPOT_CHECKED_BATCH: usize = 8;
/// A candidate that is this many times as fast as the best before it is always checked for hazards.
const SUSPICIOUS_SPEEDUP: f64 = 3.0;

/// The state of one case's search. What it finds goes straight into the [`Tuner`]'s record.
pub struct Searcher<'s, 'a> {
    pub tuner: &'s mut Tuner<'a>,
    /// The case's index among the record's cases.
    pub case: usize,
    pub space: &'s Space<'s>,
    /// The case's inputs and outputs, which all its batches share.
    pub prepared: PreparedCase<'s>,
    pub strategy: Strategy<'s>,
    pub pace: Pace,
    /// The combination whose outputs the candidates are compared with.
    pub reference: Option<ArmVariant>,
    /// The combination against which the winner's gain is reported.
    pub baseline: Option<ArmVariant>,
    /// The right candidate with the lowest rough time so far.
    pub best: Option<TimedCandidate>,
    /// The candidate that is timed again in every batch, so that all batches' times can be put on one scale.
    yardstick: Option<TimedCandidate>,
    /// Whether any combination of a swept arm has been right.
    has_right_swept_candidate: bool,
    /// How many batches have begun.
    batch_count: usize,
    /// The seconds that a saved search had already spent on this case.
    saved_seconds: f64,
}

impl<'s, 'a> Searcher<'s, 'a> {
    /// Prepares the data of the case with this index. The case and the later ones share `budget` equally.
    pub fn new(
        tuner: &'s mut Tuner<'a>,
        case: usize,
        budget: &RemainingBudget,
        limits: &'s Limits,
    ) -> Result<Self> {
        let job = tuner.job;
        let space = &job.spaces[case];
        tuner.clock.start_search(None);
        Ok(Self {
            case,
            space,
            pace: Pace::new(budget, job.spaces.len() - case),
            prepared: space.prepare(job.selection.cases.seed, limits)?,
            strategy: Strategy::new(&space.grid, tuner.search.seed),
            reference: None,
            baseline: None,
            best: None,
            yardstick: None,
            has_right_swept_candidate: false,
            batch_count: 0,
            saved_seconds: tuner.search.cases[case].seconds,
            tuner,
        })
    }

    /// This case's part of the record.
    pub fn case_record(&mut self) -> &mut CaseSearch {
        &mut self.tuner.search.cases[self.case]
    }

    /// Tries batches until the budget or the space is used up. Returns `Error::Interrupted` if Ctrl-C or the deadline
    /// cuts a batch short.
    pub fn search(&mut self) -> Result<()> {
        while self.has_right_swept_candidate || self.pace.tried < MAX_FRUITLESS_TRIALS {
            let start = Instant::now();
            let best_us = self.best.as_ref().map_or(0.0, |best| best.time_us);
            let deadline = self.pace.search_deadline(best_us);
            let tried_in_all = self.case_record().trials.len();
            let batch = self.strategy.propose(self.pace.next_batch_size(tried_in_all, deadline));
            if batch.is_empty() {
                return Ok(());
            }

            self.tuner.clock.start_search(deadline);
            self.try_candidates(&batch)?;
            self.pace.record_batch(batch.len(), start.elapsed());
        }

        let warning =
            format!("no swept arm was right in {MAX_FRUITLESS_TRIALS} tries, so the search gave up");
        self.tuner.warn(self.case, &warning);
        Ok(())
    }

    /// Runs the candidates with these indices in the space as one batch, and records the attempts.
    pub fn try_candidates(&mut self, indices: &[usize]) -> Result<()> {
        let candidates: Vec<ArmVariant> = indices.iter().map(|&index| self.space.candidate(index)).collect();
        self.batch_count += 1;
        let hazards_below = self.hazard_check_threshold();
        let batch = Batch {
            candidates: &candidates,
            is_reference: false,
            yardstick: self.yardstick.as_ref(),
            best_us: self.time_to_beat_us(),
            hazards_below,
        };

        for (variant, attempt) in batch.run(self.tuner.job, &mut self.prepared, &mut self.tuner.harness)? {
            self.add_attempt(variant, attempt);
        }
        self.show_progress();
        self.tuner.save_checkpoint_if_due();
        Ok(())
    }

    /// Runs one combination alone, with every check, so that the harness keeps it as the reference if it is right.
    pub fn run_as_reference(&mut self, variant: &ArmVariant) -> Result<(ArmVariant, Attempt)> {
        self.batch_count += 1;
        let batch = Batch {
            candidates: std::slice::from_ref(variant),
            is_reference: true,
            yardstick: None,
            best_us: self.time_to_beat_us(),
            hazards_below: None,
        };
        let mut attempts = batch.run(self.tuner.job, &mut self.prepared, &mut self.tuner.harness)?;
        Ok(attempts.remove(0))
    }

    fn time_to_beat_us(&self) -> f64 {
        self.best.as_ref().map_or(f64::MAX, |best| best.time_us)
    }

    /// The [`Batch::hazards_below`] of the batch that is about to run, where `None` checks every candidate.
    ///
    /// A check for hazards compiles a candidate again. So a large search leaves most checks to the finals, and only
    /// makes spot checks in case a fault is leading it astray. Once it has found a fault, it checks every candidate.
    fn hazard_check_threshold(&mut self) -> Option<f64> {
        let trials = &self.case_record().trials;
        let has_found_fault = trials
            .iter()
            .any(|trial| !trial.hazards.is_empty() || trial.leftovers.is_some());
        if has_found_fault || self.space.grid.len() <= SMALL_SPACE {
            return None;
        }
        let is_spot_check_due =
            self.batch_count >= FIRST_SPOT_CHECKED_BATCH && self.batch_count.is_power_of_two();
        Some(if is_spot_check_due { f64::INFINITY } else { 1.0 / SUSPICIOUS_SPEEDUP })
    }

    /// Sets the baseline, both here and in the record.
    pub fn set_baseline(&mut self, baseline: Option<ArmVariant>) {
        let record = self.case_record();
        record.baseline = baseline.as_ref().map(|variant| variant.id.arm.clone());
        if let Some(variant) = &baseline {
            add_new(&mut record.arms, [variant.id.clone()]);
        }
        self.baseline = baseline;
    }

    /// Records what came of running a combination, if it is one of the candidates.
    ///
    /// A candidate that was tried before keeps its earlier attempt, unless the new attempt went wrong.
    pub fn add_attempt(&mut self, variant: ArmVariant, mut attempt: Attempt) {
        let Some(index) = self.space.find(&variant) else { return };
        let seconds = self.saved_seconds + self.pace.elapsed_seconds();
        attempt.at_s = (seconds * 1e3).round() / 1e3;
        attempt.reproduce = (attempt.fate == Fate::Wrong).then(|| self.reproduce_command(&variant));
        self.case_record().seconds = attempt.at_s;

        if !self.strategy.has_tried(index) {
            // Without any other baseline, the first right candidate is the baseline.
            if self.baseline.is_none() && attempt.time_us.is_some() {
                self.set_baseline(Some(variant.clone()));
            }
            self.learn(variant, attempt.time_us);
            self.case_record().trials.push(attempt);
            self.pace.tried += 1;
        } else if attempt.time_us.is_none() {
            self.strategy.learn(index, None);
            self.replace_attempt(attempt);
        }
    }

    /// Tells the strategy a candidate's rough time, and updates the best and the yardstick. A time of `None` means that
    /// the candidate was wrong or could not run.
    pub fn learn(&mut self, variant: ArmVariant, time_us: Option<f64>) {
        if let Some(index) = self.space.find(&variant) {
            self.strategy.learn(index, time_us);
        }
        let Some(time_us) = time_us else { return };

        if self.space.candidate_count(&variant) > 1 {
            self.has_right_swept_candidate = true;
        }
        if self
            .yardstick
            .as_ref()
            .is_none_or(|yardstick| time_us * NEW_YARDSTICK_SPEEDUP < yardstick.time_us)
        {
            self.yardstick = Some(TimedCandidate { variant: variant.clone(), time_us });
        }
        if self.best.as_ref().is_none_or(|best| time_us < best.time_us) {
            self.best = Some(TimedCandidate { variant, time_us });
        }
    }

    /// Corrects the rough time of a finalist that turns out to rely on leftovers, which are what its earlier runs left
    /// in memory. The finals wipe those before each sample, so their time is the fair one.
    ///
    /// Returns whether a time was corrected. That happens at most once for each candidate.
    pub fn correct_for_leftovers(&mut self, in_finals: &Measurement) -> bool {
        let trials = &self.case_record().trials;
        let Some(earlier) = trials.iter().find(|trial| trial.arm == in_finals.arm) else { return false };
        if in_finals.leftovers.is_none() || earlier.leftovers.is_some() {
            return false;
        }
        let corrected = Attempt {
            time_us: in_finals.time.p10_us,
            leftovers: in_finals.leftovers.clone(),
            ..earlier.clone()
        };
        self.replace_attempt(corrected);
        true
    }

    /// Replaces the attempt of a candidate that has since gone wrong or been timed more fairly, and finds the best
    /// candidate anew.
    fn replace_attempt(&mut self, attempt: Attempt) {
        if let Some(earlier) = self.case_record().trials.iter_mut().find(|trial| trial.arm == attempt.arm) {
            *earlier = Attempt { digest: earlier.digest.take(), ..attempt };
        }
        self.best = self.fastest_in_record();
        self.yardstick = self.best.clone();
    }

    fn fastest_in_record(&mut self) -> Option<TimedCandidate> {
        let file = self.tuner.job.file;
        let (attempt, time_us) = *self.case_record().ranked().first()?;
        Some(TimedCandidate { variant: file.find_recorded(&attempt.id)?, time_us })
    }

    /// A command line that shows a combination's wrong output again.
    pub fn reproduce_command(&self, wrong: &ArmVariant) -> String {
        let arguments = self.space.arguments(wrong, self.reference.as_ref());
        self.tuner.job.command_line("verify", arguments)
    }

    /// Updates the progress bar, which counts the candidates tried out of as many as there will be at this rate.
    pub fn show_progress(&mut self) {
        let done = self.case_record().trials.len();
        let from_saved_search = done - self.pace.tried;
        let expected = from_saved_search.saturating_add(self.pace.expected_trials());
        let total = expected.min(self.space.grid.len()).max(done);

        let mut doing = match &self.best {
            Some(best) => format!("best {}: {}", times(&[best.time_us]), best.variant.id.arm),
            None => "compiling".into(),
        };
        if self.tuner.job.spaces.len() > 1 {
            doing = format!("{}: {doing}", self.space.case());
        }
        self.tuner.clock.show_progress(done as u64, total as u64, &doing);
    }
}
