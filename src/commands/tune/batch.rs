//! One batch of candidates: compiled together, checked one by one, and timed roughly.

use super::job::TuneJob;
use crate::Result;
use crate::bench_file::{ArmVariant, PreparedCase};
use crate::measure::{ArmBuild, ArmOutcome, Harness, Mode, Screening, Task, TaskError};
use crate::plan::{ArmId, Workload};
use crate::results::{Attempt, Fate};

/// Enough of a digest that a changed kernel does not keep it by chance.
const DIGEST_DIGITS: usize = 12;

/// A right candidate, with its rough time.
#[derive(Clone)]
pub struct TimedCandidate {
    pub tuned: ArmVariant,
    pub time_us: f64,
}

#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub candidates: &'a [ArmVariant],
    /// Whether its one candidate is to become the reference, if it is right.
    pub is_reference: bool,
    /// An earlier candidate that is timed with them, to put their times on its scale.
    pub yardstick: Option<&'a TimedCandidate>,
    /// The best time before this batch.
    pub best_us: f64,
    /// As [`Screening::hazards_below`].
    pub hazards_below: Option<f64>,
}

impl Batch<'_> {
    /// What came of each candidate. There are fewer if they do not fit in memory at once. A yardstick that has gone
    /// wrong comes after them.
    pub fn run(
        self,
        job: &TuneJob,
        case: &mut PreparedCase,
        harness: &mut Harness,
    ) -> Result<Vec<(ArmVariant, Attempt)>> {
        let count = self.candidates.len();
        let arms: Vec<&ArmVariant> =
            self.candidates.iter().chain(self.yardstick.map(|rated| &rated.tuned)).collect();
        let workload = case.with_arms(&arms, &mut harness.shaders)?;
        let yardstick = self.yardstick.map(|rated| (count, rated.time_us));
        let mode =
            Mode::Screen(Screening { best_us: self.best_us, yardstick, hazards_below: self.hazards_below });
        let mut task = Task::new(&workload, &mode);
        task.arms = arms.iter().map(|tuned| job.entrant(tuned)).collect();
        if self.is_reference {
            task.references.clone_from(&task.arms);
        }

        let findings = match harness.run(&task, &|_| ()) {
            Ok(findings) => findings,
            Err(TaskError::Refused(_)) if count > 1 => {
                return Self { candidates: &self.candidates[..count / 2], ..self }.run(job, case, harness);
            }
            Err(TaskError::Refused(error)) => {
                return Ok(vec![(arms[0].clone(), attempt(&arms[0].id, &ArmOutcome::Failed(error)))]);
            }
            Err(TaskError::Stopped(error, _)) => return Err(error),
        };
        let mut attempts = Vec::new();
        for (place, (tuned, tried)) in arms.into_iter().zip(&findings.arms).enumerate() {
            if place < count || !tried.is_right() {
                let digest = digest(harness, &workload, &tried.entrant);
                attempts.push((tuned.clone(), Attempt { digest, ..attempt(&tuned.id, &tried.outcome) }));
            }
        }
        Ok(attempts)
    }
}

/// The start of a digest of an arm's code and passes, if it can be built.
pub fn digest(harness: &mut Harness, workload: &dyn Workload, entrant: &ArmBuild) -> Option<String> {
    let plan = harness.plan(workload, entrant).ok()?;
    Some(format!("{:.DIGEST_DIGITS$}", plan.digest()))
}

pub fn attempt(id: &ArmId, outcome: &ArmOutcome) -> Attempt {
    let untimed =
        |fate, message| Attempt { id: id.clone(), fate, message: Some(message), ..Attempt::default() };
    let ran = match outcome {
        ArmOutcome::Failed(error) => return untimed(Fate::Failed, error.to_string()),
        ArmOutcome::Skipped(why) => return untimed(Fate::Skipped, why.clone()),
        ArmOutcome::Ran(ran) => ran,
    };
    if let Some(failure) = &ran.measurement.failure {
        return Attempt { hazards: ran.measurement.hazards.clone(), ..untimed(Fate::Wrong, failure.clone()) };
    }
    Attempt {
        id: id.clone(),
        fate: if ran.is_dropped { Fate::Dropped } else { Fate::Timed },
        // To the nanosecond, which keeps a saved search small.
        time_us: ran.rough_us.map(|time| (time * 1e3).round().max(1.0) / 1e3),
        leftovers: ran.measurement.leftovers.clone(),
        samples: ran.measurement.samples_us.len(),
        registers: ran.rows.iter().filter_map(|row| row.registers).max(),
        occupancy: ran.rows.iter().filter_map(|row| row.occupancy).min_by(f64::total_cmp),
        ..Attempt::default()
    }
}
