//! The last step of tuning a case: timing the best few candidates again, interleaved with the baseline.
//!
//! The lowest of many rough times is biased low, so only the times of this run are reported.

use indexmap::IndexMap;

use super::batch::attempt_from;
use super::pace::MAX_FINALISTS;
use super::searcher::Searcher;
use crate::bench_file::ArmVariant;
use crate::measure::{ArmBuild, Task, TaskError, TaskResults};
use crate::plan::Workload;
use crate::{Progress, Result};

/// Even on a busy machine, a rough time is not off by more than this factor. So a candidate that is further behind the
/// best cannot win, and is not a finalist.
const MAX_ROUGH_ERROR: f64 = 3.0;

/// Combinations by their full names, such as `tiled:tile=16`.
type CandidatesByName = IndexMap<String, ArmVariant>;

/// How one round of the finals ended.
enum FinalsRound {
    /// The results are in the record.
    Recorded,
    /// No finalist was right after all, or one had got its place by relying on leftovers. Nothing but that has been
    /// recorded, and the next round has the next best candidates.
    NeedsRerun,
}

/// Times a case's finalists and records their results, if any candidate was right.
pub fn run(searcher: &mut Searcher) -> Result<()> {
    let clock = searcher.tuner.clock;
    searcher.tuner.save_checkpoint();
    clock.start_finals();
    if clock.is_interrupted() && searcher.best.is_some() {
        let where_saved = match &searcher.tuner.checkpoint.path {
            Some(path) => format!("The search is saved in {}. ", path.display()),
            None => String::new(),
        };
        clock.notice(&format!("{where_saved}Timing the best so far against the baseline."));
    }

    let mut finalist_count = MAX_FINALISTS;
    while searcher.best.is_some() {
        match run_round(searcher, finalist_count) {
            Ok(FinalsRound::Recorded) => break,
            Ok(FinalsRound::NeedsRerun) => {}
            // The finalists do not fit in memory together.
            Err(TaskError::Refused(_)) if finalist_count > 1 => finalist_count /= 2,
            Err(failure) => return Err(failure.into()),
        }
    }
    Ok(())
}

/// The combinations to time: the baseline, and then up to `finalist_count` of the fastest candidates.
fn variants_to_time(searcher: &mut Searcher, finalist_count: usize) -> CandidatesByName {
    let file = searcher.tuner.job.file;
    let slowest_allowed_us = MAX_ROUGH_ERROR * searcher.best.as_ref().map_or(0.0, |best| best.time_us);

    let mut variants = CandidatesByName::new();
    if let Some(baseline) = &searcher.baseline {
        variants.insert(baseline.id.arm.clone(), baseline.clone());
    }
    for (attempt, rough_us) in searcher.case_record().ranked().into_iter().take(finalist_count) {
        if rough_us <= slowest_allowed_us
            && let Some(finalist) = file.find_recorded(&attempt.id)
        {
            variants.insert(finalist.id.arm.clone(), finalist);
        }
    }
    variants
}

/// Checks and times the baseline and the finalists, and records their results unless another round is needed.
fn run_round(searcher: &mut Searcher, finalist_count: usize) -> Result<FinalsRound, TaskError> {
    let job = searcher.tuner.job;
    let timed = variants_to_time(searcher, finalist_count);
    let reference = searcher.reference.clone().filter(|_| job.file.needs_reference());
    let mut all = timed.clone();
    if let Some(reference) = &reference {
        all.insert(reference.id.arm.clone(), reference.clone());
    }

    let trial_count = searcher.case_record().trials.len() as u64;
    let doing = format!("{}: timing the finalists", searcher.tuner.case_name(searcher.case));
    searcher.tuner.clock.show_progress(trial_count, trial_count, &doing);

    let harness = &mut searcher.tuner.harness;
    let variants: Vec<&ArmVariant> = all.values().collect();
    let workload = searcher.prepared.with_arms(&variants, &mut harness.shaders)?;
    let mut task = Task::new(&workload, &job.final_mode);
    task.arms = timed.values().map(|variant| job.build_of(variant)).collect();
    // The reference runs again, so that the finals stand on their own. It is timed only if it is among the arms too.
    if let Some(reference) = &reference {
        task.references.push(ArmBuild { is_timed: false, ..job.build_of(reference) });
    }
    let results = harness.run(&task, &|_| ())?;

    let round = revise_trials(searcher, &results, &all, reference.as_ref());
    if let FinalsRound::Recorded = round {
        record_results(searcher, &workload, &results, &all);
    }
    Ok(round)
}

/// Corrects the search's trials by what a round has shown, and decides whether the round's results stand.
///
/// A finalist that goes wrong only here, as one with a race may, loses its rough time. But if the reference itself has
/// gone wrong, the round shows nothing about the others.
fn revise_trials(
    searcher: &mut Searcher,
    results: &TaskResults,
    variants: &CandidatesByName,
    reference: Option<&ArmVariant>,
) -> FinalsRound {
    let best_before = searcher.best.as_ref().map(|best| best.variant.clone());
    let is_reference = |variant: &ArmVariant| Some(variant) == reference;
    let has_reference_failed = results
        .arms
        .iter()
        .any(|result| is_reference(&variants[&result.identity.arm]) && !result.is_right());

    let mut has_right_finalist = false;
    let mut has_corrected_a_time = false;
    for result in &results.arms {
        let variant = &variants[&result.identity.arm];
        if let Some(run) = result.ran()
            && result.is_right()
        {
            let was_timed = result.task_index.is_some();
            if was_timed {
                has_corrected_a_time |= searcher.correct_for_leftovers(&run.measurement);
                has_right_finalist |= Some(variant) != searcher.baseline.as_ref();
            }
        } else if !has_reference_failed || is_reference(variant) {
            searcher.add_attempt(variant.clone(), attempt_from(&variant.id, &result.outcome));
        }
    }

    let has_new_best = searcher
        .best
        .as_ref()
        .is_some_and(|best| Some(&best.variant) != best_before.as_ref());
    let can_replace_finalists = !has_right_finalist && has_new_best && !has_reference_failed;
    if has_corrected_a_time || can_replace_finalists {
        FinalsRound::NeedsRerun
    } else {
        FinalsRound::Recorded
    }
}

/// Adds a round's problems and measurements to the record.
fn record_results(
    searcher: &mut Searcher,
    workload: &dyn Workload,
    results: &TaskResults,
    variants: &CandidatesByName,
) {
    searcher.tuner.recorder.add_problems(workload, results);
    // A reference that was right, and only ran to check the others, gets no result.
    for result in results
        .arms
        .iter()
        .filter(|result| result.task_index.is_some() || !result.is_right())
    {
        let Some(run) = result.ran() else { continue };
        let mut measurement = searcher.tuner.recorder.add_run(run);
        if measurement.is_wrong() {
            measurement.reproduce = Some(searcher.reproduce_command(&variants[&measurement.arm]));
        }
        searcher.tuner.bench.results.push(measurement);
    }
}
