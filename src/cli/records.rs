//! The commands that make a record: each checks where it is to go, runs, and then saves and prints it.

use std::path::PathBuf;

use super::arguments::capture::CaptureArgs;
use super::arguments::device::CalibrateArgs;
use super::arguments::running::{CrossArgs, SelectionArgs, TimingArgs};
use super::arguments::shaders::{ExplainArgs, LoweringArgs, StatsArgs};
use super::output::{Destination, WrongCount};
use super::terminal::TerminalProgress;
use super::{CommandStatus, this_program};
use crate::bench::{Selection, Timing};
use crate::paths::absolute;
use crate::report::tables::bench::tour;
use crate::results::{Bench, Document, Measurement};
use crate::{Error, Result, calibrate, capture, cross, explain, lowering, stats, suites};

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

pub fn bench(RecordArgs { options, output }: RecordArgs<BenchArgs>) -> Result<CommandStatus> {
    let selection = Selection::from(options.selection);
    let timing = Timing::from(options.timing);
    let is_first_run =
        selection.leaves_all_open() && !timing.steps && timing.targets.is_empty() && !output.layout.wide;
    let record = crate::bench::bench(&apart(selection, &output)?, &timing, &TerminalProgress::start())?;
    let wrong = wrong_outputs(&record);
    if !is_first_run {
        return output.emit(&Document::Bench(record), wrong);
    }
    let arms = suites::arms(None)?;
    let idea = |result: &Measurement| {
        let arm = arms.iter().find(|arm| arm.suite == result.suite && arm.name == result.arm);
        arm.map_or("", |arm| arm.summary)
    };
    let tables = tour(&record, &idea);
    output.emit_as(&Document::Bench(record), || tables, wrong)
}

pub fn verify(RecordArgs { options, output }: RecordArgs<SelectionArgs>) -> Result<CommandStatus> {
    let record = crate::bench::verify(&apart(options.into(), &output)?, &TerminalProgress::start())?;
    let wrong = wrong_outputs(&record);
    output.emit(&Document::Verify(record), wrong)
}

/// The selection, to be run in workers, if its results can be saved.
fn apart(selection: Selection, output: &Destination) -> Result<Selection> {
    output.check(|| selection.inputs())?;
    Ok(Selection { worker: this_program(), ..selection })
}

fn wrong_outputs(record: &Bench) -> WrongCount {
    WrongCount(record.results.iter().filter(|result| result.is_wrong()).count(), "wrong output(s)")
}

pub fn cross(RecordArgs { options, output }: RecordArgs<CrossArgs>) -> Result<CommandStatus> {
    let options = cross::Options::from(options);
    let options = cross::Options { selection: apart(options.selection, &output)?, ..options };
    let record = cross::cross(&options, &TerminalProgress::start())?;
    let wrong = record.results.iter().filter(|result| result.agree == Some(false)).count();
    output.emit(&Document::Cross(record), WrongCount(wrong, "disagreement(s)"))
}

pub fn lowering(RecordArgs { options, output }: RecordArgs<LoweringArgs>) -> Result<CommandStatus> {
    let mut options = lowering::Options::from(options);
    output.check(|| options.inputs())?;
    if let Some(path) = output
        .output
        .iter()
        .find(|path| options.patch.as_deref().map(absolute) == Some(absolute(path)))
    {
        return Err(Error::Input(format!(
            "{}: --patch and --output both name it; give each its own",
            path.display()
        )));
    }
    options.targets.worker = this_program();
    let record = lowering::lowering(&options, &TerminalProgress::start())?;
    let builds = record.kernels.iter().flat_map(|kernel| &kernel.builds);
    let wrong = builds.filter(|build| build.is_wrong()).count();
    output.emit(&Document::Lowering(record), WrongCount(wrong, "build(s) gave a wrong output"))
}

pub fn stats(RecordArgs { options, output }: RecordArgs<StatsArgs>) -> Result<CommandStatus> {
    let mut options = stats::Options::from(options);
    output.check(|| options.paths.iter().cloned().chain(options.targets.manifest()))?;
    options.targets.worker = this_program();
    output.emit(&Document::Stats(stats::stats(&options, &TerminalProgress::start())?), WrongCount::default())
}

pub fn explain(RecordArgs { options, output }: RecordArgs<ExplainArgs>) -> Result<CommandStatus> {
    let mut options = explain::Options::from(options);
    output.check(|| options.shaders.paths.iter().cloned().chain(options.shaders.targets.manifest()))?;
    options.shaders.targets.worker = this_program();
    output.emit(
        &Document::Explain(explain::explain(&options, &TerminalProgress::start())?),
        WrongCount::default(),
    )
}

pub fn capture(RecordArgs { options, output }: RecordArgs<CaptureArgs>) -> Result<CommandStatus> {
    let options = capture::Options::from(options);
    output.check(|| options.command.iter().map(PathBuf::from))?;
    output.emit(
        &Document::Capture(capture::capture(&options, &TerminalProgress::start())?),
        WrongCount::default(),
    )
}

pub fn calibrate(RecordArgs { options, output }: RecordArgs<CalibrateArgs>) -> Result<CommandStatus> {
    let options = calibrate::Options::from(options);
    output.check(|| [])?;
    let record = calibrate::calibrate(&options, &TerminalProgress::start())?;
    let wrong = usize::from(!record.agrees());
    output.emit(&Document::Calibrate(record), WrongCount(wrong, "model differs from the measured residency"))
}
