//! One arm on one input, for the sake of its output.

use serde::Serialize;

use crate::commands::selection::Selection;
use crate::files::quote;
use crate::measure::{ArmOutcome, Mode};
use crate::plan::{DecodedOutput, Device};
use crate::results::{Cache, Measurement};
use crate::{Error, Progress, Result, suites};

/// What one arm produced.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Output {
    /// Where it ran.
    pub device: Device,
    /// Its verdict. Its `warnings` tell how the input was read.
    #[serde(flatten)]
    pub measurement: Measurement,
    /// The decoded output, in fields that its suite chooses.
    #[serde(flatten)]
    pub fields: serde_json::Map<String, serde_json::Value>,
    /// The same for a terminal.
    #[serde(skip)]
    pub text: String,
}

crate::results::reads_as!(Output, measurement: Measurement);

/// Runs the one selected arm on the one selected case, and checks and decodes its output.
pub fn run(selection: &Selection, progress: &dyn Progress) -> Result<Output> {
    if let Some(path) = selection.bench_file() {
        let remedy = format!("vkarms verify {} --save-outputs FOLDER", quote(&path.to_string_lossy()));
        return Err(Error::Input(format!(
            "`run` takes a built-in suite; for a bench file's outputs, use `{remedy}`"
        )));
    }
    let toolchains = selection.toolchains();
    if selection.suite.is_none() || selection.arms.len() != 1 || toolchains.len() != 1 {
        return Err(Error::Input("`run` takes one suite, one arm and one compiler".into()));
    }
    let (mut harness, lineups) = selection.open(Cache::Warm, progress)?;
    let suite = suites::select(selection.suite.as_deref())?[0];
    let [lineup] = &lineups[..] else {
        let flags = suite.flags_of_a_case;
        return Err(Error::Input(format!(
            "`run` takes one case; give --input FILE, or one value each for {flags}"
        )));
    };
    if let [named, own, ..] = &lineup.arms[..] {
        let flag = suite.flag_of_own_arms;
        return Err(Error::Input(format!(
            "`run` takes one arm, and {flag} adds `{}` to `{}`; leave out --arm or {flag}",
            own.arm, named.arm
        )));
    }

    let mut task = harness.task(lineup, &toolchains, &Mode::Check);
    task.keeps_outputs = true;
    let mut findings = harness.run(&task, &|_| ())?;
    if let Some(unsaved) = findings.errors.pop() {
        return Err(Error::Input(unsaved.message));
    }
    let ran = match findings.arms.remove(0).outcome {
        ArmOutcome::Ran(ran) => *ran,
        ArmOutcome::Skipped(why) => return Err(Error::Unsupported(why)),
        ArmOutcome::Failed(error) => return Err(error),
    };
    let device = harness.device().clone();
    harness.close()?;

    let mut measurement = ran.measurement;
    measurement.warnings.extend(task.workload.notices());
    let presented = match ran.outputs.map(|outputs| task.workload.present(&measurement.arm, &outputs)) {
        Some(Ok(presented)) => presented,
        Some(Err(error)) if !measurement.is_wrong() => return Err(error),
        // A wrong output is still shown, if it can be decoded at all.
        _ => DecodedOutput::default(),
    };
    Ok(Output { device, measurement, fields: presented.fields, text: presented.text })
}
