//! Takes up a saved search, if it is of the same kernel on the same device.

use std::collections::HashSet;
use std::path::Path;

use super::batch::digest;
use super::tuner::Tuner;
use crate::bench_file::ArmVariant;
use crate::results::{Attempt, CaseSearch, Conditions, Document, Fate, Tune};
use crate::{Error, Result};

/// The most saved candidates of a case that are built again to see whether they have changed.
const WITNESSES: usize = 64;

pub fn read(path: &Path) -> Result<Tune> {
    match Document::load(path)? {
        Document::Tune(saved) => Ok(saved),
        _ => Err(Error::Input(format!(
            "{}: it holds no search; give a file from `vkarms tune -o FILE.json`",
            path.display()
        ))),
    }
}

pub fn take_up(tuner: &mut Tuner, saved: Tune, path: &Path) -> Result<()> {
    let refuse = |problem: String| {
        Error::Input(format!("{}: {problem}, or start anew without --resume", path.display()))
    };
    let then = &saved.bench.device;
    let now = &tuner.bench.device;
    if then.to_string() != now.to_string() {
        return Err(refuse(format!("it was searched on another device: {then}, not {now}; go on there")));
    }
    if let Some(flag) = differing_flag(&saved.bench.conditions, &tuner.bench.conditions) {
        return Err(refuse(format!("it was searched with another {flag}; give the same")));
    }
    for search in saved.search.cases.into_iter().filter(|search| !search.trials.is_empty()) {
        let Some(case) = tuner.search.cases.iter().position(|own| own.case == search.case) else {
            let name = format!("{} {}", saved.search.suite, search.case);
            return Err(refuse(format!(
                "it is of another kernel or case, {name}; give the same file and -p"
            )));
        };
        if let Some(problem) = difference(tuner, case, &search)? {
            return Err(refuse(problem));
        }
        let own = &mut tuner.search.cases[case];
        *own = CaseSearch { space: own.space, ..search };
    }
    Ok(())
}

/// What keeps a saved case from being the present one, with its remedy. Lists of values may have grown since.
fn difference(tuner: &mut Tuner, case: usize, saved: &CaseSearch) -> Result<Option<String>> {
    let job = tuner.job;
    let space = &job.spaces[case];
    let mut tried = Vec::new();
    for attempt in &saved.trials {
        let Some(tuned) = job.file.recorded(&attempt.id).filter(|tuned| space.find(tuned).is_some()) else {
            return Ok(Some(format!(
                "it is of another kernel or space, since {} is no candidate here; give the same file, --arms and -p",
                attempt.arm
            )));
        };
        tried.push((tuned, attempt));
    }
    let witnesses = witnesses(&tried);

    let limits = tuner.harness.device().limits.clone();
    let arms: Vec<&ArmVariant> = witnesses.iter().map(|(tuned, _)| tuned).collect();
    let workload = space
        .prepare(job.selection.cases.seed, &limits)?
        .with_arms(&arms, &mut tuner.harness.shaders)?;
    let entrants: Vec<_> = arms.iter().map(|tuned| job.entrant(tuned)).collect();
    tuner.harness.compile(&workload, &entrants);
    if tuner.clock.is_interrupted() {
        return Err(Error::Interrupted);
    }
    if saved.inputs != Some(workload.digest()) {
        return Ok(Some("it was searched on other data or tolerances; give the same file and --seed".into()));
    }
    for (entrant, (_, attempt)) in entrants.iter().zip(witnesses) {
        if digest(&mut tuner.harness, &workload, entrant) != attempt.digest {
            return Ok(Some(format!(
                "it is of another kernel, since the code or passes of {} have changed; give the same shaders and --compiler",
                entrant.id.arm
            )));
        }
    }
    Ok(None)
}

/// A few candidates that between them have each value of each parameter, and so most of what `#if` can choose.
fn witnesses<'a>(tried: &'a [(ArmVariant, &'a Attempt)]) -> Vec<&'a (ArmVariant, &'a Attempt)> {
    let mut covered = HashSet::new();
    let mut witnesses = Vec::new();
    // A compiler that crashed or hung may not do so every time.
    for candidate @ (tuned, attempt) in tried.iter().filter(|(_, attempt)| attempt.fate != Fate::Failed) {
        let was_built = attempt.digest.is_some();
        // `None` stands for the arm itself, which may have no parameters.
        let values = tuned.levels.iter().copied().enumerate().map(Some).chain([None]);
        let news = values.filter(|&value| covered.insert((tuned.arm, was_built, value))).count();
        if news > 0 && witnesses.len() < WITNESSES {
            witnesses.push(candidate);
        }
    }
    witnesses
}

fn differing_flag(then: &Conditions, now: &Conditions) -> Option<&'static str> {
    let flags = [
        ("--cache", then.cache != now.cache),
        ("--wave", then.subgroup_size != now.subgroup_size),
        ("--no-robust", then.robust_buffer_access != now.robust_buffer_access),
    ];
    flags.into_iter().find_map(|(flag, differs)| differs.then_some(flag))
}
