//! Continues a saved search, after checking that its times still hold: the kernel, the data and the device must be
//! the same. Lists of values may have grown since the search was saved.

use std::collections::HashSet;
use std::path::Path;

use super::batch::short_digest;
use super::tuner::Tuner;
use crate::bench_file::ArmVariant;
use crate::measure::ArmBuild;
use crate::plan::Case;
use crate::results::{Attempt, CaseSearch, Conditions, Document, Fate, Tune};
use crate::{Error, Result};

/// The most saved candidates of a case that are built again to see whether their code has changed.
const MAX_REBUILT_CANDIDATES: usize = 64;

/// Why a saved search cannot be continued. Each message follows the saved file's name, and ends with a remedy.
#[derive(Debug, thiserror::Error)]
enum ResumeMismatch {
    #[error("it was searched on another device: {saved}, not {current}; resume it on that device")]
    Device { saved: String, current: String },
    #[error("it was searched with another {flag}; give the same {flag} as then")]
    Flag { flag: &'static str },
    #[error("it is of another kernel or case, {suite} {case}; give the same file and -p")]
    Case { suite: String, case: Case },
    #[error(
        "it is of another kernel or space, since {arm} is no candidate here; give the same file, --arms and -p"
    )]
    Candidate { arm: String },
    #[error("it was searched on other data or tolerances; give the same file and --seed")]
    Data,
    #[error(
        "it is of another kernel, since the code or passes of {arm} have changed; give the same shaders and --compiler"
    )]
    Code { arm: String },
}

/// A trial of the saved search, with the combination of the present bench file that it stands for.
struct SavedTrial<'a> {
    variant: ArmVariant,
    attempt: &'a Attempt,
}

/// Reads the file that `--resume` names.
pub fn load(path: &Path) -> Result<Tune> {
    match Document::load(path)? {
        Document::Tune(saved) => Ok(saved),
        _ => Err(Error::Input(format!(
            "{}: it holds no search; give a file from `vkarms tune -o FILE.json`",
            path.display()
        ))),
    }
}

/// Puts the trials of a saved search into the tuner's record, or refuses a search that does not match this run.
pub fn restore(tuner: &mut Tuner, saved: Tune, path: &Path) -> Result<()> {
    let refuse = |mismatch: ResumeMismatch| {
        Error::Input(format!("{}: {mismatch}, or start anew without --resume", path.display()))
    };

    let saved_device = saved.bench.device.to_string();
    let current_device = tuner.bench.device.to_string();
    if saved_device != current_device {
        return Err(refuse(ResumeMismatch::Device { saved: saved_device, current: current_device }));
    }
    if let Some(flag) = differing_flag(&saved.bench.conditions, &tuner.bench.conditions) {
        return Err(refuse(ResumeMismatch::Flag { flag }));
    }

    tuner.bench.sources = saved.bench.sources;
    for saved_case in saved.search.cases.into_iter().filter(|case| !case.trials.is_empty()) {
        let Some(index) = tuner.search.cases.iter().position(|current| current.case == saved_case.case)
        else {
            return Err(refuse(ResumeMismatch::Case { suite: saved.search.suite, case: saved_case.case }));
        };
        if let Some(mismatch) = find_mismatch(tuner, index, &saved_case)? {
            return Err(refuse(mismatch));
        }
        let current = &mut tuner.search.cases[index];
        *current = CaseSearch { space: current.space, ..saved_case };
    }
    Ok(())
}

/// Compares a saved case's candidates, data and code with those of the present case that has this index.
fn find_mismatch(tuner: &mut Tuner, case: usize, saved: &CaseSearch) -> Result<Option<ResumeMismatch>> {
    let job = tuner.job;
    let space = &job.spaces[case];
    let mut trials = Vec::new();
    for attempt in &saved.trials {
        match job.file.find_recorded(&attempt.id) {
            Some(variant) if space.find(&variant).is_some() => trials.push(SavedTrial { variant, attempt }),
            _ => return Ok(Some(ResumeMismatch::Candidate { arm: attempt.arm.clone() })),
        }
    }

    let sample = covering_sample(&trials);
    let variants: Vec<&ArmVariant> = sample.iter().map(|trial| &trial.variant).collect();
    let limits = tuner.harness.device().limits.clone();
    let workload = space
        .prepare(job.selection.cases.seed, &limits)?
        .with_arms(&variants, &mut tuner.harness.shaders)?;
    let builds: Vec<ArmBuild> = variants.iter().map(|variant| job.build_of(variant)).collect();
    tuner.harness.compile(&workload, &builds);
    if tuner.clock.is_interrupted() {
        return Err(Error::Interrupted);
    }

    if saved.inputs != Some(workload.digest()) {
        return Ok(Some(ResumeMismatch::Data));
    }
    for (build, trial) in builds.iter().zip(sample) {
        if short_digest(&mut tuner.harness, &workload, build) != trial.attempt.digest {
            return Ok(Some(ResumeMismatch::Code { arm: build.id.arm.clone() }));
        }
    }
    Ok(None)
}

/// Picks a few trials that between them have every value of every parameter of every arm. Building those again reaches
/// most of the code that `#if` can choose. Trials that compiled and trials that did not are covered separately.
fn covering_sample<'a>(trials: &'a [SavedTrial<'a>]) -> Vec<&'a SavedTrial<'a>> {
    let mut covered_arms = HashSet::new();
    let mut covered_values = HashSet::new();
    let mut sample = Vec::new();
    // A compiler that crashed or hung may not do so every time, so a failed trial proves nothing.
    for trial in trials.iter().filter(|trial| trial.attempt.fate != Fate::Failed) {
        let was_built = trial.attempt.digest.is_some();
        let group = (trial.variant.arm, was_built);

        // The arm counts by itself, since it may have no parameters.
        let mut covers_more = covered_arms.insert(group);
        for (parameter, &level) in trial.variant.levels.iter().enumerate() {
            covers_more |= covered_values.insert((group, parameter, level));
        }
        if covers_more && sample.len() < MAX_REBUILT_CANDIDATES {
            sample.push(trial);
        }
    }
    sample
}

/// The first flag that affects times, and that the saved search and this run disagree on.
fn differing_flag(saved: &Conditions, current: &Conditions) -> Option<&'static str> {
    if saved.cache != current.cache {
        Some("--cache")
    } else if saved.subgroup_size != current.subgroup_size {
        Some("--wave")
    } else if saved.robust_buffer_access != current.robust_buffer_access {
        Some("--no-robust")
    } else {
        None
    }
}
