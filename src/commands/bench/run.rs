//! One arm on one input, for the sake of its output.

use serde::Serialize;

use super::Selection;
use crate::files::quote;
use crate::measure::{Outcome, Trial};
use crate::plan::{Case, Device};
use crate::results::Verdict;
use crate::{Error, Progress, Result};

/// What one arm produced.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Output {
    /// Where it ran.
    pub device: Device,
    /// The suite.
    pub suite: String,
    /// The arm.
    pub arm: String,
    /// The workload.
    pub case: Case,
    /// Whether the oracle accepted the output.
    pub verified: bool,
    /// As in [`ArmResult::verdict`](crate::results::ArmResult::verdict).
    pub verdict: Option<Verdict>,
    /// As in [`ArmResult::checked_against`](crate::results::ArmResult::checked_against).
    pub checked_against: Option<String>,
    /// The first thing that the oracle found wrong.
    pub failure: Option<String>,
    /// What the user should know about how the input was read.
    pub warnings: Vec<String>,
    /// The decoded output, such as `grid` and `cells` for lights, or `keys` for a sort.
    #[serde(flatten)]
    pub fields: serde_json::Map<String, serde_json::Value>,
    /// The same for a terminal.
    #[serde(skip)]
    pub text: String,
}

/// Runs the one selected arm on the one selected case, and checks and decodes its output.
pub fn run(selection: &Selection) -> Result<Output> {
    run_with_progress(selection, &())
}

pub fn run_with_progress(selection: &Selection, progress: &dyn Progress) -> Result<Output> {
    if let Some(path) = selection.bench_file() {
        let path = quote(&path.to_string_lossy());
        let remedy = format!("vkarms verify {path} --save-outputs FOLDER");
        return Err(Error::Input(format!(
            "`run` takes a built-in suite; for a bench file's outputs, use `{remedy}`"
        )));
    }
    let ([_], [_], Some(_)) = (&selection.arms[..], &selection.toolchains()[..], &selection.suite) else {
        return Err(Error::Input("`run` takes one suite, one arm and one compiler".into()));
    };
    let (mut rig, mut shaders, lineups) = selection.open(progress)?;
    let [lineup] = &lineups[..] else {
        return Err(Error::Input(
            "`run` takes one case; give --input FILE, or one value each for --resolution and --lights, or for --count \
             and --distribution".into(),
        ));
    };
    if let [named, own, ..] = &lineup.arms[..] {
        return Err(Error::Input(format!(
            "`run` takes one arm, and --kernels adds `{own}` to `{named}`; leave out --arm or --kernels"
        )));
    }
    let (workload, arm, device) = (&*lineup.workload, &lineup.arms[0], rig.device().clone());
    let mut trial = Trial::new(&mut rig, workload, None);
    let mut entrants = lineup.entrants(&selection.toolchains(), &trial.planning).concat();
    trial.prepare(&mut shaders, &entrants, 1)?;
    let outputs = trial.add(&mut shaders, entrants.remove(0))?.and_then(|(_, outputs)| outputs);
    let mut findings = trial.finish()?;
    findings.unsaved.pop().map_or(Ok(()), |(_, error)| Err(error))?;
    let ran = match findings.arms.remove(0).1 {
        Outcome::Ran(ran) => ran,
        Outcome::Skipped(why) => return Err(Error::Unsupported(why)),
        Outcome::Failed(error) => return Err(error),
    };
    rig.close()?;
    let presented = match outputs.map(|outputs| workload.present(arm, &outputs)) {
        Some(presented) if ran.finding.is_ok() => presented?,
        // A wrong output is still shown, if it can be decoded at all.
        presented => presented.and_then(Result::ok).unwrap_or_default(),
    };
    Ok(Output {
        device,
        suite: workload.suite().into(),
        arm: arm.clone(),
        case: workload.case(),
        verified: ran.finding.is_ok(),
        verdict: Some(ran.verdict),
        failure: ran.failure(),
        checked_against: ran.checked_against,
        warnings: workload.notices(),
        fields: presented.fields,
        text: presented.text,
    })
}
