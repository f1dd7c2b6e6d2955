//! The commands that make a record. Each checks its output files, runs, and then saves and prints the record.

use std::path::PathBuf;

use super::arguments::capture::CaptureArgs;
use super::arguments::device::CalibrateArgs;
use super::arguments::running::{CrossArgs, SelectionArgs, TimingArgs};
use super::arguments::shaders::{ExplainArgs, LoweringArgs, StatsCommandArgs};
use super::output::{Destination, WrongCount};
use super::progress::TerminalProgress;
use super::{CommandStatus, worker_program};
use crate::bench::{Selection, Timing};
use crate::paths::absolute;
use crate::report::comparison::places;
use crate::report::tables::{self, bench::first_run_tables};
use crate::results::{Bench, Document, Measurement};
use crate::{Error, Result, calibrate, capture, cross, explain, lowering, profile, stats, suites};

// A command's own flags, followed by the output flags.
#[derive(clap::Args)]
#[group(skip)]
pub struct RecordArgs<O: clap::Args> {
    #[command(flatten)]
    options: O,
    #[command(flatten)]
    output: Destination,
}

#[derive(clap::Args)]
pub struct BenchArgs {
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    timing: TimingArgs,
}

#[derive(clap::Args)]
pub struct ProfileArgs {
    #[command(flatten)]
    selection: SelectionArgs,
    /// The width of the subgroups for which the model answers, whatever the device has: 32 or 64 [default: 64 on a device
    /// whose subgroups are that wide, else 32]
    #[arg(long, value_name = "N", help_heading = "Model")]
    lanes: Option<u32>,
    #[command(flatten)]
    timing: TimingArgs,
}

pub fn bench(RecordArgs { options, output }: RecordArgs<BenchArgs>) -> Result<CommandStatus> {
    let selection = Selection::from(options.selection);
    let timing = Timing::from(options.timing);
    // A plain `vkarms bench` is taken for a newcomer's first run, and gets shorter tables.
    let is_first_run =
        selection.names_nothing() && !timing.steps && timing.targets.is_empty() && !output.screen.wide;
    let selection = prepare_selection(selection, &output)?;

    let record = crate::bench::bench(&selection, &timing, &TerminalProgress::start())?;
    let wrong = wrong_outputs(&record);
    if !is_first_run {
        return output.emit(&Document::Bench(record), wrong);
    }

    let arms = suites::arms(None)?;
    let describe_arm = |result: &Measurement| {
        let arm = arms.iter().find(|arm| arm.suite == result.suite && arm.name == result.arm);
        arm.map_or("", |arm| arm.summary)
    };
    let tables = first_run_tables(&record, &describe_arm);
    output.emit_with_tables(&Document::Bench(record), || tables, wrong)
}

pub fn verify(RecordArgs { options, output }: RecordArgs<SelectionArgs>) -> Result<CommandStatus> {
    let selection = prepare_selection(options.into(), &output)?;
    let record = crate::bench::verify(&selection, &TerminalProgress::start())?;
    let wrong = wrong_outputs(&record);
    output.emit(&Document::Verify(record), wrong)
}

pub fn profile(RecordArgs { options, output }: RecordArgs<ProfileArgs>) -> Result<CommandStatus> {
    let selection = prepare_selection(options.selection.into(), &output)?;
    let options = profile::Options { selection, timing: options.timing.into(), lanes: options.lanes };
    let record = profile::profile(&options, &TerminalProgress::start())?;
    let wrong = wrong_outputs(&record);
    output.emit(&Document::Profile(record), wrong)
}

/// Checks that the results can be saved, and sets the arms to run in worker processes.
fn prepare_selection(selection: Selection, output: &Destination) -> Result<Selection> {
    output.check(|| selection.input_files())?;
    Ok(Selection { worker: worker_program(), ..selection })
}

fn wrong_outputs(record: &Bench) -> WrongCount {
    let count = record.results.iter().filter(|result| result.is_wrong()).count();
    WrongCount::of(count, "wrong output")
}

pub fn cross(RecordArgs { options, output }: RecordArgs<CrossArgs>) -> Result<CommandStatus> {
    let mut options = cross::Options::from(options);
    options.selection = prepare_selection(options.selection, &output)?;

    let record = cross::cross(&options, &TerminalProgress::start())?;
    let count = record.results.iter().filter(|result| result.agree == Some(false)).count();
    output.emit(&Document::Cross(record), WrongCount::of(count, "wrong or disagreeing output"))
}

pub fn lowering(RecordArgs { options, output }: RecordArgs<LoweringArgs>) -> Result<CommandStatus> {
    let mut options = lowering::Options::from(options);
    output.check(|| options.input_files())?;
    if let Some(patch) = &options.patch
        && let Some(path) = output.output.iter().find(|path| absolute(path) == absolute(patch))
    {
        return Err(Error::Input(format!(
            "{}: --patch and --output both name it; give each its own",
            path.display()
        )));
    }
    options.targets.worker = worker_program();

    let record = lowering::lowering(&options, &TerminalProgress::start())?;
    let builds = record.kernels.iter().flat_map(|kernel| &kernel.builds);
    let count = builds.filter(|build| build.is_wrong()).count();
    output.emit(&Document::Lowering(record), WrongCount::of(count, "wrong build"))
}

pub fn stats(RecordArgs { options, output }: RecordArgs<StatsCommandArgs>) -> Result<CommandStatus> {
    let mut options = stats::Options::try_from(options)?;
    output.check(|| stats_inputs(&options))?;
    options.targets.worker = worker_program();

    let record = stats::stats(&options, &TerminalProgress::start())?;
    if output.json {
        return output.emit(&Document::Stats(record), WrongCount::default());
    }
    // With several places, the comparisons take the place of the rows, which then need `--wide`.
    let mut tables = places::terminal_tables(&record, output.screen.stdout());
    if output.screen.wide {
        tables.extend(tables::stats::tables(&record));
    } else if tables.is_empty() {
        tables = tables::stats::short_tables(&record, options.sort.is_some());
    }
    output.emit_with_tables(&Document::Stats(record), || tables, WrongCount::default())
}

pub fn explain(RecordArgs { options, output }: RecordArgs<ExplainArgs>) -> Result<CommandStatus> {
    let mut options = explain::Options::from(options);
    output.check(|| stats_inputs(&options.shaders))?;
    options.shaders.targets.worker = worker_program();

    let record = explain::explain(&options, &TerminalProgress::start())?;
    output.emit(&Document::Explain(record), WrongCount::default())
}

/// The files that `stats` and `explain` are given: the shaders, and the user's own driver manifest.
pub fn stats_inputs(options: &stats::Options) -> impl Iterator<Item = PathBuf> {
    options.paths.iter().cloned().chain(options.targets.manifest())
}

pub fn capture(RecordArgs { options, output }: RecordArgs<CaptureArgs>) -> Result<CommandStatus> {
    let options = capture::Options {
        worker: worker_program(),
        timeline: output.trace_file().is_some(),
        ..options.into()
    };
    // Any word of the program's command line may name a file that it reads.
    output.check_with_trace(|| options.command.iter().map(PathBuf::from))?;

    let record = capture::capture(&options, &TerminalProgress::start())?;
    output.emit(&Document::Capture(record), WrongCount::default())
}

pub fn calibrate(RecordArgs { options, output }: RecordArgs<CalibrateArgs>) -> Result<CommandStatus> {
    let options = calibrate::Options::from(options);
    output.check(|| [])?;

    let record = calibrate::calibrate(&options, &TerminalProgress::start())?;
    let count = usize::from(!record.agrees());
    let description = "occupancy model differs from the measured residency";
    output.emit(&Document::Calibrate(record), WrongCount { count, message: format!("{count} {description}") })
}
