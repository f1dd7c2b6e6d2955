//! What a case does before it searches, however little time there is: it runs its reference and its baseline.

use super::searcher::{MOST_IN_VAIN, Searcher};
use crate::bench_file::ArmVariant;
use crate::plan::Workload;
use crate::results::add_new;
use crate::{Error, Result};

pub fn open(searcher: &mut Searcher) -> Result<()> {
    let job = searcher.tuner.job;
    let space = searcher.space;
    searcher.record().inputs = Some(searcher.prepared.without_arms.digest());
    for notice in searcher.prepared.without_arms.notices() {
        searcher.tuner.recorder.warnings.add(notice);
    }
    for arm in space.absent() {
        searcher
            .tuner
            .warn(searcher.case, &format!("`where` rules out all of arm `{arm}`"));
    }
    let saved = searcher.record().clone();
    for attempt in &saved.trials {
        if let Some(tuned) = job.file.recorded(&attempt.id) {
            searcher.learn(tuned, attempt.time_us);
        }
    }
    searcher.show();

    let recorded = |arm: &Option<String>| job.file.recorded(saved.id_of(arm.as_ref()?)?);
    match job.baseline.clone().or(recorded(&saved.baseline)) {
        Some(named) if !space.allows(&named) => {
            let warning = format!("`where` rules out the baseline {}, so another stands in", named.id.arm);
            searcher.tuner.warn(searcher.case, &warning);
        }
        named => searcher.baseline = named,
    }
    // What was called right before was called so by the saved reference.
    let references = match recorded(&saved.reference) {
        Some(reference) => vec![reference],
        None => space.references(searcher.baseline.as_ref(), MOST_IN_VAIN)?,
    };
    find_reference(searcher, &references)?;
    searcher.record().unchecked_because = why_unchecked(searcher)?;
    let baseline = searcher.baseline.take().or(searcher.reference.clone());
    searcher.set_baseline(baseline);
    searcher.show();

    // With no baseline among the candidates, the first of them gives the search its start.
    let baseline = searcher.baseline.as_ref().and_then(|baseline| space.find(baseline));
    match baseline.or(searcher.best.is_none().then_some(0)) {
        Some(first) if !searcher.strategy.has_seen(first) => searcher.try_all(&[first]),
        _ => Ok(()),
    }
}

/// Why comparing the candidates' outputs shows nothing, if it does not.
fn why_unchecked(searcher: &mut Searcher) -> Result<Option<String>> {
    let reference: Vec<&ArmVariant> = searcher.reference.iter().collect();
    let harness = &mut searcher.tuner.harness;
    let workload = searcher.prepared.with_arms(&reference, &mut harness.shaders)?;
    Ok(harness.why_unchecked(&workload))
}

/// Makes the reference of the first of these that is right.
fn find_reference(searcher: &mut Searcher, choices: &[ArmVariant]) -> Result<()> {
    let mut first_problem = None;
    for choice in choices {
        let (tuned, attempt) = searcher.run_batch(std::slice::from_ref(choice), true)?.remove(0);
        match &attempt.message {
            Some(why) => _ = first_problem.get_or_insert(format!("; {}: {why}", tuned.id.arm)),
            None => searcher.reference = Some(tuned.clone()),
        }
        searcher.enter(tuned, attempt);
        if searcher.reference.is_some() || searcher.pace.is_over() {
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
            searcher.tuner.name(searcher.case),
            first_problem.unwrap_or_default()
        )));
    };
    let is_candidate = searcher.space.kin(&reference) > 1;
    let record = searcher.record();
    record.reference_is_candidate = is_candidate;
    record.reference = Some(reference.id.arm.clone());
    add_new(&mut record.arms, [reference.id]);
    Ok(())
}
