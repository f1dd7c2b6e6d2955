//! The command line: arguments, progress and exit codes. It is not part of the library's interface.
//!
//! Each command turns its flags into the library's options, calls the library, and prints the result. The doc comments
//! on commands and flags are their help texts. A struct of flags has a plain comment, which clap does not show.

mod arguments;
mod arms;
mod devices;
mod diff;
mod drivers;
mod generate;
mod init;
mod output;
mod progress;
mod records;
mod report;
mod run;
mod screen;
mod suite_commands;
mod summarise;
mod tune;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use self::arguments::capture::CaptureArgs;
use self::arguments::device::CalibrateArgs;
use self::arguments::running::{CrossArgs, SelectionArgs};
use self::arguments::shaders::{ExplainArgs, LoweringArgs, StatsCommandArgs};
use self::records::RecordArgs;
use crate::Result;

/// Verify, time and profile rival GPU kernels on Vulkan.
///
/// An arm is one of several implementations of the same job. The arms come from a built-in suite or from your own
/// bench file, which `vkarms init` starts for you.
///
/// Exit codes: 0 success; 1 a wrong output or a regression; 2 an error in the input or the environment.
#[derive(Parser)]
#[command(name = "vkarms", version, max_term_width = 110)]
enum Command {
    /// Check each arm's output, time the arms against each other, and show their registers and occupancy
    Bench(RecordArgs<records::BenchArgs>),
    /// Check each arm's output, without timing it
    Verify(RecordArgs<SelectionArgs>),
    /// Say what bounds each arm, and which source lines waste the most, from a model and the hardware's counters
    Profile(RecordArgs<records::ProfileArgs>),
    /// Search a bench file's parameters for the fastest configuration that gives correct output
    Tune(tune::TuneCommandArgs),
    /// Run one arm of a built-in suite on your data, and print its output
    Run(run::RunArgs),
    /// Show registers, scratch and occupancy for any shader
    Stats(RecordArgs<StatsCommandArgs>),
    /// Show which source lines use a shader's registers, or how that differs between two shaders
    Explain(RecordArgs<ExplainArgs>),
    /// Profile the pipelines of any Vulkan program, and extract its dispatches as bench files
    Capture(RecordArgs<CaptureArgs>),
    /// Compare two saved results; exit 1 on a regression
    Diff(diff::DiffArgs),
    /// Make an HTML or Markdown page from saved results
    Report(report::ReportArgs),
    /// Write an example bench file and its shaders, as a starting point for your own
    Init(init::InitArgs),
    /// Run each arm natively and through Dawn (WebGPU), and compare outputs and times
    Cross(RecordArgs<CrossArgs>),
    /// Show the checks that the WGSL compilers Tint and naga add to a kernel, and what they cost
    Lowering(RecordArgs<LoweringArgs>),
    /// Measure the device's timer step, dispatch cost, bandwidth and occupancy
    Calibrate(RecordArgs<CalibrateArgs>),
    /// List the Vulkan devices with their features, and the GPUs that can be compiled for offline
    Devices(devices::DevicesArgs),
    /// Install drivers that compile for GPUs which this machine does not have
    #[command(subcommand)]
    Drivers(drivers::DriversCommand),
    /// List the built-in arms
    Arms(arms::ArmsArgs),
    /// Print a completion script for a shell
    Completions {
        /// The shell to write the script for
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
    Worker {
        version: String,
        #[arg(long)]
        entered: bool,
    },
}

/// How a command ended. The values are the exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum CommandStatus {
    Success = 0,
    /// A wrong output, a disagreement or a regression.
    Wrong = 1,
    /// An error in the input or the environment kept the command from finishing its work.
    Error = 2,
}

/// The program to start as a worker process, which is this same executable.
fn worker_program() -> Option<std::path::PathBuf> {
    std::env::current_exe().ok()
}

/// The definition of the whole command line: the program's own commands, and then those that suites add.
fn command_line() -> clap::Command {
    Command::command().subcommands(suite_commands::all())
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let matches = command_line().get_matches();
    let result = suite_commands::run(&matches).unwrap_or_else(|| {
        let command = Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        dispatch(command)
    });

    let status = result.unwrap_or_else(|error| {
        progress::print_to_stderr(&format!("error: {error}"));
        CommandStatus::Error
    });
    ExitCode::from(status as u8)
}

fn dispatch(command: Command) -> Result<CommandStatus> {
    match command {
        Command::Bench(args) => records::bench(args),
        Command::Verify(args) => records::verify(args),
        Command::Profile(args) => records::profile(args),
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
        Command::Worker { version, entered } => {
            crate::worker::serve(&version, entered).map(|()| CommandStatus::Success)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command_line(), "vkarms", &mut script);
            output::print(&String::from_utf8_lossy(&script)).map(|()| CommandStatus::Success)
        }
    }
}
