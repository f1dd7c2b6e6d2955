//! The first step of tuning a case: running its reference and its baseline. This happens however small the budget is.

use super::searcher::{MAX_FRUITLESS_TRIALS, Searcher};
use crate::bench_file::ArmVariant;
use crate::plan::Workload;
use crate::results::{CaseSearch, add_new};
use crate::{Error, Result};

/// Prepares a case's search: takes in any saved trials, finds the reference, and runs the baseline.
pub fn run(searcher: &mut Searcher) -> Result<()> {
    let job = searcher.tuner.job;
    let space = searcher.space;
    searcher.case_record().inputs = Some(searcher.prepared.without_arms.digest());
    add_warnings(searcher);

    // If the search is not resumed, the case's record has no trials, baseline or reference yet.
    let saved = searcher.case_record().clone();
    for attempt in &saved.trials {
        if let Some(variant) = job.file.find_recorded(&attempt.id) {
            searcher.learn(variant, attempt.time_us);
        }
    }
    searcher.show_progress();

    let saved_baseline = saved_variant(searcher, &saved, saved.baseline.as_deref());
    if let Some(baseline) = job.baseline.clone().or(saved_baseline) {
        if space.allows(&baseline) {
            searcher.baseline = Some(baseline);
        } else {
            let warning = format!("`where` rules out the baseline {}, so another stands in", baseline.id.arm);
            searcher.tuner.warn(searcher.case, &warning);
        }
    }

    // The saved trials were judged against the saved reference, so a resumed search must keep that reference.
    let possible_references = match saved_variant(searcher, &saved, saved.reference.as_deref()) {
        Some(reference) => vec![reference],
        None => space.references(searcher.baseline.as_ref(), MAX_FRUITLESS_TRIALS)?,
    };
    find_reference(searcher, &possible_references)?;
    searcher.case_record().unchecked_because = why_unchecked(searcher)?;

    let baseline = searcher.baseline.take().or(searcher.reference.clone());
    searcher.set_baseline(baseline);
    searcher.show_progress();
    try_first_candidate(searcher)
}

/// Records the warnings about the case's data, and about arms that have no candidates.
fn add_warnings(searcher: &mut Searcher) {
    for notice in searcher.prepared.without_arms.notices() {
        searcher.tuner.recorder.warnings.add(notice);
    }
    for arm in searcher.space.arms_without_candidates() {
        searcher
            .tuner
            .warn(searcher.case, &format!("`where` rules out all of arm `{arm}`"));
    }
}

/// The combination that a saved search calls `arm`, if the bench file still has it.
fn saved_variant(searcher: &Searcher, saved: &CaseSearch, arm: Option<&str>) -> Option<ArmVariant> {
    let id = saved.id_of(arm?)?;
    searcher.tuner.job.file.find_recorded(id)
}

/// Tries the baseline, unless it has been tried. If the baseline is not a candidate and nothing has a time yet, the
/// space's first candidate starts the search in its place.
fn try_first_candidate(searcher: &mut Searcher) -> Result<()> {
    let baseline = searcher.baseline.as_ref().and_then(|baseline| searcher.space.find(baseline));
    let first = match baseline {
        Some(baseline) => baseline,
        None if searcher.best.is_none() => 0,
        None => return Ok(()),
    };
    if searcher.strategy.has_tried(first) {
        return Ok(());
    }
    searcher.try_candidates(&[first])
}

/// The reason why comparing the candidates' outputs could never fail, if there is one.
fn why_unchecked(searcher: &mut Searcher) -> Result<Option<String>> {
    let arms: Vec<&ArmVariant> = searcher.reference.iter().collect();
    let harness = &mut searcher.tuner.harness;
    let workload = searcher.prepared.with_arms(&arms, &mut harness.shaders)?;
    Ok(harness.why_unchecked(&workload))
}

/// Runs the `choices` in order until one is right, and makes that one the reference. Fails if the file needs a
/// reference and none is found in time.
fn find_reference(searcher: &mut Searcher, choices: &[ArmVariant]) -> Result<()> {
    let mut first_problem = None;
    for choice in choices {
        let (variant, attempt) = searcher.run_as_reference(choice)?;
        match &attempt.message {
            None => searcher.reference = Some(variant.clone()),
            Some(why) if first_problem.is_none() => {
                first_problem = Some(format!("; {}: {why}", variant.id.arm));
            }
            Some(_) => {}
        }
        searcher.add_attempt(variant, attempt);
        if searcher.reference.is_some() || searcher.pace.is_out_of_time() {
            break;
        }
    }
    if !searcher.tuner.job.file.needs_reference() {
        return Ok(());
    }

    let Some(reference) = searcher.reference.clone() else {
        return Err(Error::Input(format!(
            "{}: no reference is right and can run, so nothing can check the candidates{}\n\
             Name one that works with `reference = \"ARM\"` or --baseline, or give the outputs `expect`",
            searcher.tuner.case_name(searcher.case),
            first_problem.unwrap_or_default()
        )));
    };
    let is_of_a_swept_arm = searcher.space.candidate_count(&reference) > 1;
    let record = searcher.case_record();
    record.reference_is_candidate = is_of_a_swept_arm;
    record.reference = Some(reference.id.arm.clone());
    add_new(&mut record.arms, [reference.id]);
    Ok(())
}
