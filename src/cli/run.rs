//! `vkarms run`.

use std::path::PathBuf;

use super::arguments::device::DeviceArgs;
use super::output::print;
use super::terminal::{TerminalProgress, say};
use super::{CommandStatus, this_program};
use crate::bench::{self, Selection};
use crate::saving::{self, Inputs, OutputKind};
use crate::{Result, Toolchain, results, suites};

const JSON: OutputKind = OutputKind {
    name: "the output of `vkarms run`",
    recognises: |bytes| results::is_json_with(bytes, &["suite", "arm", "case"]),
};

#[derive(clap::Args)]
pub struct RunArgs {
    #[arg(help = format!("The suite: {}", suites::names().join(", ")))]
    suite: String,
    /// The arm, unless --kernels gives your own; `vkarms arms` lists them
    #[arg(long, value_name = "NAME", required_unless_present = "kernels")]
    arm: Option<String>,
    /// The compiler of its kernels: shaderc, tint or naga [default: shaderc]
    #[arg(long, value_name = "NAME")]
    compiler: Option<Toolchain>,
    /// Print one JSON document instead of text
    #[arg(long)]
    json: bool,
    /// Also save the JSON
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
        JSON.check(path, &Inputs::new(&args.cases.input))?;
    }
    let own_arms = || suites::SUITES.iter().flat_map(|suite| (suite.own_arms)(&args.cases)).collect();
    let selection = Selection {
        suite: Some(args.suite),
        arms: args.arm.map_or_else(own_arms, |arm| vec![arm]),
        compilers: args.compiler.into_iter().collect(),
        cases: args.cases,
        device: args.device.into(),
        timeout: args.timeout,
        worker: this_program(),
        ..Selection::default()
    };
    let output = bench::run(&selection, &TerminalProgress::start())?;
    output.warnings.iter().for_each(|warning| say(warning));
    let saved = args.output.map(|path| JSON.write(&path, results::to_json(&output)));
    let printed = if args.json { print(&results::to_json(&output)) } else { print(&output.text) };
    saving::all(saved.into_iter().chain([printed]))?;
    let Some(failure) = &output.failure else { return Ok(CommandStatus::Fine) };
    say(&format!("error: the output of {} is wrong: {failure}", output.arm));
    Ok(CommandStatus::Wrong)
}
