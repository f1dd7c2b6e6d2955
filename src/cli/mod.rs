//! The command line: arguments, progress and exit codes. It is no part of the library's interface.

mod arguments;
mod arms;
mod devices;
mod diff;
mod drivers;
mod generate;
mod init;
mod output;
mod records;
mod report;
mod run;
mod screen;
mod suite_commands;
mod summarise;
mod terminal;
mod tune;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use self::arguments::capture::CaptureArgs;
use self::arguments::device::CalibrateArgs;
use self::arguments::running::{CrossArgs, SelectionArgs};
use self::arguments::shaders::{ExplainArgs, LoweringArgs, StatsArgs};
use self::records::RecordArgs;
use crate::Result;

/// Verify, time and profile rival GPU kernels on Vulkan.
///
/// Exit codes: 0 fine; 1 a wrong output or a regression; 2 bad input or environment.
#[derive(Parser)]
#[command(name = "vkarms", version, max_term_width = 110)]
enum Command {
    /// Verify arms, time them against each other, and capture their statistics
    Bench(RecordArgs<records::BenchArgs>),
    /// Check each arm's output against the oracle, without timing
    Verify(RecordArgs<SelectionArgs>),
    /// Search a bench file's parameters for the fastest right configuration
    Tune(tune::TuneCommandArgs),
    /// Run one arm on your data and print its output
    Run(run::RunArgs),
    /// Show registers, scratch and occupancy for any shader
    Stats(RecordArgs<StatsArgs>),
    /// Show which source lines hold a shader's registers; given two, where the pressure moved
    Explain(RecordArgs<ExplainArgs>),
    /// Profile the pipelines of any Vulkan program, and lift its dispatches into bench files
    Capture(RecordArgs<CaptureArgs>),
    /// Compare two saved results; exit 1 on a regression
    Diff(diff::DiffArgs),
    /// Make an HTML or Markdown page from saved results
    Report(report::ReportArgs),
    /// Write a working bench file and its shaders, to start from
    Init(init::InitArgs),
    /// Run each arm natively and through Dawn, and compare outputs and times
    Cross(RecordArgs<CrossArgs>),
    /// Show what Tint and naga add to a kernel, and what it costs
    Lowering(RecordArgs<LoweringArgs>),
    /// Measure the device's timer step, dispatch cost, bandwidth and occupancy
    Calibrate(RecordArgs<CalibrateArgs>),
    /// List devices, what each supports, and the offline targets
    Devices(devices::DevicesArgs),
    /// Get the drivers that compile for GPUs that are not here
    #[command(subcommand)]
    Drivers(drivers::DriversCommand),
    /// List the built-in arms
    Arms(arms::ArmsArgs),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Regenerate spirv/ in a checkout
    #[command(hide = true)]
    Generate(generate::GenerateArgs),
    /// Print a saved result without its raw samples, as reports/ keeps them
    #[command(hide = true)]
    Summarise(summarise::SummariseArgs),
    /// Compile and run shaders for another command, in a process that they may crash
    #[command(hide = true)]
    Worker { version: String },
}

/// How a command that printed its results ended. The greater is the worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum CommandStatus {
    Fine = 0,
    /// A wrong output, a disagreement or a regression.
    Wrong = 1,
    /// Bad input or environment.
    Trouble = 2,
}

/// The program to start as a worker.
fn this_program() -> Option<std::path::PathBuf> {
    std::env::current_exe().ok()
}

/// Every command: the program's own, and then those that suites add.
fn program() -> clap::Command {
    Command::command().subcommands(suite_commands::all())
}

/// Runs the program.
pub fn main() -> ExitCode {
    let matches = program().get_matches();
    let ended = suite_commands::run(&matches).unwrap_or_else(|| {
        dispatch(Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()))
    });
    let outcome = ended.unwrap_or_else(|error| {
        terminal::say(&format!("error: {error}"));
        CommandStatus::Trouble
    });
    ExitCode::from(outcome as u8)
}

fn dispatch(command: Command) -> Result<CommandStatus> {
    match command {
        Command::Bench(args) => records::bench(args),
        Command::Verify(args) => records::verify(args),
        Command::Tune(args) => tune::run(args),
        Command::Run(args) => run::run(args),
        Command::Stats(args) => records::stats(args),
        Command::Explain(args) => records::explain(args),
        Command::Capture(args) => records::capture(args),
        Command::Diff(args) => diff::run(args),
        Command::Report(args) => report::run(args),
        Command::Init(args) => init::run(args),
        Command::Cross(args) => records::cross(args),
        Command::Lowering(args) => records::lowering(args),
        Command::Calibrate(args) => records::calibrate(args),
        Command::Devices(args) => devices::run(args),
        Command::Drivers(action) => drivers::run(action),
        Command::Arms(args) => arms::run(args),
        Command::Generate(args) => generate::run(args),
        Command::Summarise(args) => summarise::run(args),
        Command::Worker { version } => crate::worker::serve(&version).map(|()| CommandStatus::Fine),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut program(), "vkarms", &mut script);
            output::print(&String::from_utf8_lossy(&script)).map(|()| CommandStatus::Fine)
        }
    }
}
