//! One arm on one input, for the sake of its output.

use serde::Serialize;

use super::check;
use super::selection::{Job, Selection};
use crate::executor::Executor;
use crate::files::quote;
use crate::results::{Case, Device};
use crate::suites::{Planning, Presented};
use crate::vulkan::Native;
use crate::{Error, Result};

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
    if let Some(path) = selection.bench_file() {
        let path = quote(&path.to_string_lossy());
        let remedy = format!("vkarms verify {path} --save-outputs FOLDER");
        return Err(Error::Input(format!(
            "`run` takes a built-in suite; for a bench file's outputs, use `{remedy}`"
        )));
    }
    selection.check_names()?;
    selection.check_flags()?;
    let ([_], [toolchain], Some(_)) = (&selection.arms[..], &selection.toolchains()[..], &selection.suite)
    else {
        return Err(Error::Input("`run` takes one suite, one arm and one compiler".into()));
    };
    let mut native = Native::open(&selection.device)?;
    let device = native.device().clone();
    let Ok([Job { mut workload, arms }]) = <[Job; 1]>::try_from(selection.jobs(&device)?) else {
        return Err(Error::Input(
            "`run` takes one case; give --input FILE, or one value each for --resolution and --lights, or for --count \
             and --distribution".into(),
        ));
    };
    let arm = &arms[0];
    let mut planning = Planning { limits: device.limits.clone(), ..Planning::default() };
    let executed = check::execute(&mut native, &*workload, arm, toolchain, &mut planning)?;
    native.close()?;
    let (failure, presented) = match executed.outputs {
        Ok(outputs) => match workload.check(arm, &outputs)? {
            Ok(_) => (None, workload.present(arm, &outputs)?),
            // A wrong output is still shown, if it can be decoded at all.
            Err(mismatch) => (Some(mismatch.0), workload.present(arm, &outputs).unwrap_or_default()),
        },
        Err(mismatch) => (Some(mismatch.0), Presented::default()),
    };
    Ok(Output {
        device,
        suite: workload.suite().into(),
        arm: arm.clone(),
        case: workload.case(),
        verified: failure.is_none(),
        failure,
        warnings: workload.notices(),
        fields: presented.fields,
        text: presented.text,
    })
}
