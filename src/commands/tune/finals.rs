//! The run that is reported. The least of many rough times is flattered, so the best few are timed anew, together.

use indexmap::IndexMap;

use super::batch::attempt;
use super::clock::Phase;
use super::pace::FINALISTS;
use super::searcher::Searcher;
use crate::bench_file::ArmVariant;
use crate::measure::{ArmBuild, Task, TaskError, TaskResults};
use crate::plan::Workload;
use crate::{Progress, Result};

/// Even on a busy machine, rough times do not err by more than this factor.
const NEAR: f64 = 3.0;

/// Combinations by their names.
type CandidatesByName = IndexMap<String, ArmVariant>;

pub fn run(searcher: &mut Searcher) -> Result<()> {
    let clock = searcher.tuner.clock;
    searcher.tuner.save();
    clock.enter(Phase::Finals(None));
    if clock.is_interrupted() && searcher.best.is_some() {
        let path = searcher.tuner.checkpoint.path.as_ref();
        let saved = path
            .map(|path| format!("The search is saved in {}. ", path.display()))
            .unwrap_or_default();
        clock.notice(&format!("{saved}Timing the best so far against the baseline."));
    }
    let mut count = FINALISTS;
    while searcher.best.is_some() {
        match time_finalists(searcher, count) {
            Ok(true) => break,
            // The next best take the places of those that did not deserve theirs.
            Ok(false) => {}
            // They do not fit in memory together.
            Err(TaskError::Refused(_)) if count > 1 => count /= 2,
            Err(failure) => return Err(failure.into()),
        }
    }
    Ok(())
}

/// The baseline, and then up to so many of the fastest candidates.
fn field(searcher: &mut Searcher, count: usize) -> CandidatesByName {
    let file = searcher.tuner.job.file;
    let baseline = searcher.baseline.clone();
    let bar_us = NEAR * searcher.best.as_ref().map_or(0.0, |best| best.time_us);
    let near = searcher
        .record()
        .ranked()
        .into_iter()
        .take(count)
        .filter(|(_, time_us)| *time_us <= bar_us);
    let finalists = near.filter_map(|(attempt, _)| file.recorded(&attempt.id));
    baseline
        .into_iter()
        .chain(finalists)
        .map(|tuned| (tuned.id.arm.clone(), tuned))
        .collect()
}

/// Times the field and records that. Returns false, and records no result, if no finalist is right after all, or if
/// one got its place by leftovers.
fn time_finalists(searcher: &mut Searcher, count: usize) -> Result<bool, TaskError> {
    let job = searcher.tuner.job;
    let field = field(searcher, count);
    let best_before = searcher.best.as_ref().map(|best| best.tuned.clone());
    let reference = searcher.reference.clone().filter(|_| job.file.needs_reference());
    let mut all = field.clone();
    all.extend(reference.iter().map(|tuned| (tuned.id.arm.clone(), tuned.clone())));

    let tried = searcher.record().trials.len() as u64;
    let doing = format!("{}: timing the finalists", searcher.tuner.name(searcher.case));
    searcher.tuner.clock.show(tried, tried, &doing);
    let harness = &mut searcher.tuner.harness;
    let workload = searcher
        .prepared
        .with_arms(&all.values().collect::<Vec<_>>(), &mut harness.shaders)?;
    let mut task = Task::new(&workload, &job.final_mode);
    task.arms = field.values().map(|tuned| job.entrant(tuned)).collect();
    // The reference runs again, so that this run stands on its own. It is timed only if it is in the field.
    task.references
        .extend(reference.iter().map(|tuned| ArmBuild { is_timed: false, ..job.entrant(tuned) }));
    let findings = harness.run(&task, &|_| ())?;

    // A finalist that fails only now, as one with a race may, has no place among the right ones. But if the reference
    // fails, nothing new is known of the others.
    let is_reference = |tuned: &ArmVariant| Some(tuned) == reference.as_ref();
    let has_reference_failed = findings
        .arms
        .iter()
        .any(|tried| is_reference(&all[&tried.identity.arm]) && !tried.is_right());
    let mut has_finalist = false;
    let mut has_corrections = false;
    for tried in &findings.arms {
        let tuned = &all[&tried.identity.arm];
        if let Some(ran) = tried.ran().filter(|_| tried.is_right()) {
            has_corrections |= tried.place.is_some() && searcher.correct(&ran.measurement);
            has_finalist |= tried.place.is_some() && Some(tuned) != searcher.baseline.as_ref();
        } else if !has_reference_failed || is_reference(tuned) {
            searcher.enter(tuned.clone(), attempt(&tuned.id, &tried.outcome));
        }
    }
    let has_new_best = searcher
        .best
        .as_ref()
        .is_some_and(|best| Some(&best.tuned) != best_before.as_ref());
    if has_corrections || (!has_finalist && has_new_best && !has_reference_failed) {
        return Ok(false);
    }
    record(searcher, &workload, &findings, &all);
    Ok(true)
}

fn record(searcher: &mut Searcher, workload: &dyn Workload, findings: &TaskResults, all: &CandidatesByName) {
    searcher.tuner.recorder.add_problems(workload, findings);
    // A reference that only vouched for the rest needs no row.
    for tried in findings.arms.iter().filter(|tried| tried.place.is_some() || !tried.is_right()) {
        let Some(ran) = tried.ran() else { continue };
        let mut result = searcher.tuner.recorder.measurement(ran);
        if result.is_wrong() {
            result.reproduce = Some(searcher.reproduce(&all[&result.arm]));
        }
        searcher.tuner.bench.results.push(result);
    }
}
