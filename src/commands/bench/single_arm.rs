//! `vkarms run`: runs one arm of a built-in suite on one input, and returns the decoded output.

use serde::Serialize;

use crate::commands::selection::Selection;
use crate::files::quote;
use crate::measure::{ArmOutcome, Mode};
use crate::plan::{CaseArms, DecodedOutput, Device};
use crate::results::{Cache, Measurement};
use crate::{Error, Progress, Result, WorkerPlace, suites};

/// The output of one arm, and whether it is right.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Output {
    /// The device on which the arm ran.
    pub device: Device,
    /// The arm's verdict. The measurement's `warnings` say how the input was read.
    #[serde(flatten)]
    pub measurement: Measurement,
    /// The decoded output, in fields that the suite chooses.
    #[serde(flatten)]
    pub fields: serde_json::Map<String, serde_json::Value>,
    /// The decoded output as text for a terminal.
    #[serde(skip)]
    pub text: String,
}

crate::results::reads_as!(Output, measurement: Measurement);

/// Runs the one selected arm on the one selected case, and checks and decodes its output.
pub fn run(selection: &Selection, progress: &dyn Progress) -> Result<Output> {
    check_selection(selection)?;
    let (mut harness, cases) = selection.open(Cache::Warm, progress)?;
    let case = only_case(selection, &cases)?;

    let mut task = harness.task(case, &selection.toolchains(), &Mode::Check);
    task.keeps_outputs = true;
    let mut results = harness.run(&task, &|_| ())?;
    // With one back end, the only such error is an output that could not be saved.
    if let Some(unsaved) = results.errors.pop() {
        return Err(Error::Input(unsaved.message));
    }
    let run = match results.arms.remove(0).outcome {
        ArmOutcome::Ran(run) => *run,
        ArmOutcome::Skipped(why) => return Err(Error::Unsupported(why)),
        ArmOutcome::Failed(error) => return Err(error),
    };
    let device = harness.device().clone();
    harness.close()?;

    let mut measurement = run.measurement;
    measurement.warnings.extend(task.workload.notices());
    let decoded = match run
        .outputs
        .map(|outputs| task.workload.decode_output(&measurement.arm, &outputs))
    {
        Some(Ok(decoded)) => decoded,
        Some(Err(error)) if !measurement.is_wrong() => return Err(error),
        // A wrong output may be impossible to decode, and then its verdict is still worth returning.
        Some(Err(_)) | None => DecodedOutput::default(),
    };
    Ok(Output { device, measurement, fields: decoded.fields, text: decoded.text })
}

/// Refuses a selection that does not name one built-in suite, one arm and at most one compiler.
fn check_selection(selection: &Selection) -> Result<()> {
    WorkerPlace::only_one(&selection.places, "run")?;
    if let Some(path) = selection.bench_file() {
        let remedy = format!("vkarms verify {} --save-outputs FOLDER", quote(&path.to_string_lossy()));
        return Err(Error::Input(format!(
            "`run` takes a built-in suite; for a bench file's outputs, use `{remedy}`"
        )));
    }
    if selection.suite.is_none() || selection.arms.len() != 1 || selection.toolchains().len() != 1 {
        return Err(Error::Input(
            "`run` takes one suite, one arm and one compiler; to check several, use `vkarms verify`".into(),
        ));
    }
    Ok(())
}

/// The selection's only case. Fails unless there is exactly one case, with one arm in it.
fn only_case<'a>(selection: &Selection, cases: &'a [CaseArms]) -> Result<&'a CaseArms> {
    let suite = suites::select(selection.suite.as_deref())?[0];
    let [case] = cases else {
        let flags = suite.single_case_flags;
        return Err(Error::Input(format!(
            "`run` takes one case; give --input FILE, or one value each for {flags}"
        )));
    };
    if let [named, added, ..] = &case.arms[..] {
        let flag = suite.own_arms_flag;
        return Err(Error::Input(format!(
            "`run` takes one arm, and {flag} adds `{}` to `{}`; leave out --arm or {flag}",
            added.arm, named.arm
        )));
    }
    Ok(case)
}
