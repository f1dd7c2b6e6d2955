//! Runs one batch of candidates. They are compiled together, checked one by one, and then timed roughly.

use super::job::TuneJob;
use crate::Result;
use crate::bench_file::{ArmVariant, PreparedCase};
use crate::measure::{ArmBuild, ArmOutcome, Harness, Mode, Screening, Task, TaskError};
use crate::plan::{ArmId, Workload};
use crate::results::{Attempt, Fate};

/// The digits of a digest that an attempt keeps. They are enough that a changed kernel will not match by chance.
const DIGEST_DIGITS: usize = 12;

/// A candidate whose output is right, with its rough time.
#[derive(Clone)]
pub struct TimedCandidate {
    pub variant: ArmVariant,
    pub time_us: f64,
}

/// Some candidates to run together, with what the search knows before they run.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub candidates: &'a [ArmVariant],
    /// Whether the batch's only candidate becomes the reference if it is right.
    pub is_reference: bool,
    /// An earlier candidate to time along with these. Their times are scaled so that its time stays the same.
    pub yardstick: Option<&'a TimedCandidate>,
    /// The best rough time before this batch.
    pub best_us: f64,
    /// Which candidates are checked for hazards: see [`Screening::hazards_below`].
    pub hazards_below: Option<f64>,
}

impl Batch<'_> {
    /// Runs the candidates, and returns each with its attempt.
    ///
    /// If the candidates do not fit in memory together, only the first few run. If the yardstick has gone wrong, its
    /// attempt follows theirs.
    pub fn run(
        self,
        job: &TuneJob,
        case: &mut PreparedCase,
        harness: &mut Harness,
    ) -> Result<Vec<(ArmVariant, Attempt)>> {
        let candidate_count = self.candidates.len();
        let mut variants: Vec<&ArmVariant> = self.candidates.iter().collect();
        if let Some(yardstick) = self.yardstick {
            variants.push(&yardstick.variant);
        }
        let workload = case.with_arms(&variants, &mut harness.shaders)?;

        let mode = Mode::Screen(Screening {
            best_us: self.best_us,
            yardstick: self.yardstick.map(|yardstick| (candidate_count, yardstick.time_us)),
            hazards_below: self.hazards_below,
        });
        let mut task = Task::new(&workload, &mode);
        task.arms = variants.iter().map(|variant| job.build_of(variant)).collect();
        if self.is_reference {
            task.references.clone_from(&task.arms);
        }

        let results = match harness.run(&task, &|_| ()) {
            Ok(results) => results,
            Err(TaskError::Refused(_)) if candidate_count > 1 => {
                let first_half = Self { candidates: &self.candidates[..candidate_count / 2], ..self };
                return first_half.run(job, case, harness);
            }
            Err(TaskError::Refused(error)) => {
                let only = variants[0];
                return Ok(vec![(only.clone(), attempt_from(&only.id, &ArmOutcome::Failed(error)))]);
            }
            Err(TaskError::Stopped(error, _)) => return Err(error),
        };

        let mut attempts = Vec::new();
        for (index, (variant, result)) in variants.into_iter().zip(&results.arms).enumerate() {
            let is_yardstick = index >= candidate_count;
            if is_yardstick && result.is_right() {
                continue;
            }
            let digest = short_digest(harness, &workload, &result.build);
            attempts
                .push((variant.clone(), Attempt { digest, ..attempt_from(&variant.id, &result.outcome) }));
        }
        Ok(attempts)
    }
}

/// The first digits of a digest of an arm's code and passes, or `None` if the arm cannot be built.
pub fn short_digest(harness: &mut Harness, workload: &dyn Workload, build: &ArmBuild) -> Option<String> {
    let plan = harness.plan(workload, build).ok()?;
    Some(format!("{:.DIGEST_DIGITS$}", plan.digest()))
}

/// Turns the harness's outcome for an arm into the entry that the record keeps for a candidate.
pub fn attempt_from(id: &ArmId, outcome: &ArmOutcome) -> Attempt {
    let untimed =
        |fate, message| Attempt { id: id.clone(), fate, message: Some(message), ..Attempt::default() };
    let run = match outcome {
        ArmOutcome::Failed(error) => return untimed(Fate::Failed, error.to_string()),
        ArmOutcome::Skipped(why) => return untimed(Fate::Skipped, why.clone()),
        ArmOutcome::Ran(run) => run,
    };
    if let Some(failure) = &run.measurement.failure {
        return Attempt { hazards: run.measurement.hazards.clone(), ..untimed(Fate::Wrong, failure.clone()) };
    }

    Attempt {
        id: id.clone(),
        fate: if run.is_dropped { Fate::Dropped } else { Fate::Timed },
        // Rounding to the nanosecond keeps a saved search small.
        time_us: run.screened_us.map(|time_us| (time_us * 1e3).round().max(1.0) / 1e3),
        leftovers: run.measurement.leftovers.clone(),
        samples: run.measurement.samples_us.len(),
        // An arm with several pipelines gets the worst figures among them.
        registers: run.pipeline_statistics.iter().filter_map(|row| row.registers).max(),
        occupancy: run
            .pipeline_statistics
            .iter()
            .filter_map(|row| row.occupancy)
            .min_by(f64::total_cmp),
        ..Attempt::default()
    }
}
