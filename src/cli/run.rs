//! `vkarms run`, which runs one arm of a built-in suite on one case and prints its output.

use std::path::{Path, PathBuf};

use super::arguments::device::DeviceArgs;
use super::output::print;
use super::progress::{TerminalProgress, print_to_stderr};
use super::{CommandStatus, worker_program};
use crate::bench::{self, Selection};
use crate::saving::{self, Inputs, OutputKind};
use crate::{Error, Result, Toolchain, paths, results, suites};

const JSON: OutputKind = OutputKind {
    name: "the output of `vkarms run`",
    recognises: |bytes| results::is_json_with(bytes, &["suite", "arm", "case"]),
};

#[derive(clap::Args)]
pub struct RunArgs {
    #[arg(help = format!("The suite: {}", suites::names().join(", ")))]
    suite: String,
    /// The arm to run, unless --kernels gives your own; `vkarms arms` lists the arms
    #[arg(long, value_name = "NAME", required_unless_present = "kernels")]
    arm: Option<String>,
    /// The compiler for the arm's kernels: shaderc, tint or naga [default: shaderc]
    #[arg(long, value_name = "NAME")]
    compiler: Option<Toolchain>,
    /// Print one JSON document instead of text
    #[arg(long)]
    json: bool,
    /// Also save the output, to a file whose name ends in .json
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    cases: suites::Options,
    #[command(flatten)]
    device: DeviceArgs,
    /// Give up if one compile or one run takes this long [default: 120]
    #[arg(long, value_name = "SECONDS", help_heading = "Device")]
    timeout: Option<f64>,
}

pub fn run(args: RunArgs) -> Result<CommandStatus> {
    if let Some(path) = &args.output {
        check_ending(path)?;
        JSON.check(path, &Inputs::new(&args.cases.input))?;
    }

    let arms = match args.arm {
        Some(arm) => vec![arm],
        None => suites::SUITES.iter().flat_map(|suite| (suite.own_arms)(&args.cases)).collect(),
    };
    let selection = Selection {
        suite: Some(args.suite),
        arms,
        compilers: args.compiler.into_iter().collect(),
        cases: args.cases,
        device: args.device.into(),
        timeout: args.timeout,
        worker: worker_program(),
        ..Selection::default()
    };
    let output = bench::run(&selection, &TerminalProgress::start())?;
    for warning in &output.warnings {
        print_to_stderr(warning);
    }

    let mut outcomes = Vec::new();
    if let Some(path) = &args.output {
        outcomes.push(JSON.write(path, results::to_json(&output)));
    }
    outcomes.push(if args.json { print(&results::to_json(&output)) } else { print(&output.text) });
    saving::all(outcomes)?;

    let Some(failure) = &output.failure else { return Ok(CommandStatus::Success) };
    print_to_stderr(&format!("error: the output of {} is wrong: {failure}", output.arm));
    Ok(CommandStatus::Wrong)
}

/// Refuses a file whose name does not say JSON, such as `sorted.npy`. A pipe or a device may have any name.
fn check_ending(path: &Path) -> Result<()> {
    if paths::has_ending(path, "json") || saving::is_stream(path) {
        return Ok(());
    }
    Err(Error::Input(format!("{}: `vkarms run` saves only JSON; end the name in .json", path.display())))
}
