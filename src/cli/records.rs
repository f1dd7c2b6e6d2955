//! The commands that make a record: each checks where it is to go, runs, and then saves and prints it.

use std::path::PathBuf;

use super::output::{Destination, Wrong};
use super::terminal::Terminal;
use super::{Outcome, this_program};
use crate::bench::{Selection, Timing};
use crate::paths::absolute;
use crate::report::tables::bench::tour;
use crate::results::{ArmResult, Bench, Document};
use crate::suites::lights::TightnessOptions;
use crate::{Error, Result, calibrate, capture, cross, explain, lowering, stats, suites};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args<O: clap::Args> {
    #[command(flatten)]
    options: O,
    #[command(flatten)]
    output: Destination,
}

#[derive(clap::Args)]
pub struct Timed {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    timing: Timing,
}

pub fn bench(Args { options: Timed { selection, timing }, output }: Args<Timed>) -> Result<Outcome> {
    let is_first_run =
        selection.leaves_all_open() && !timing.steps && timing.targets.is_empty() && !output.layout.wide;
    let record = crate::bench::bench(&apart(selection, &output)?, &timing, &Terminal::start())?;
    let wrong = wrong_outputs(&record);
    if !is_first_run {
        return output.emit(&Document::Bench(record), wrong);
    }
    let arms = suites::arms(None)?;
    let idea = |result: &ArmResult| {
        let arm = arms.iter().find(|arm| arm.suite == result.suite && arm.name == result.arm);
        arm.map_or("", |arm| arm.summary)
    };
    let tables = tour(&record, &idea);
    output.emit_as(&Document::Bench(record), || tables, wrong)
}

pub fn verify(Args { options, output }: Args<Selection>) -> Result<Outcome> {
    let record = crate::bench::verify(&apart(options, &output)?, &Terminal::start())?;
    let wrong = wrong_outputs(&record);
    output.emit(&Document::Verify(record), wrong)
}

/// The selection, to be run in workers, if its results can be saved.
fn apart(selection: Selection, output: &Destination) -> Result<Selection> {
    output.check(|| selection.inputs())?;
    Ok(Selection { worker: this_program(), ..selection })
}

fn wrong_outputs(record: &Bench) -> Wrong {
    Wrong(record.results.iter().filter(|result| !result.verified).count(), "wrong output(s)")
}

pub fn cross(Args { options, output }: Args<cross::Options>) -> Result<Outcome> {
    let options = cross::Options { selection: apart(options.selection, &output)?, ..options };
    let record = cross::cross(&options, &Terminal::start())?;
    let wrong = record.results.iter().filter(|result| result.agree == Some(false)).count();
    output.emit(&Document::Cross(record), Wrong(wrong, "disagreement(s)"))
}

pub fn lowering(Args { mut options, output }: Args<lowering::Options>) -> Result<Outcome> {
    output.check(|| options.inputs())?;
    if let Some(path) =
        output.output.iter().find(|path| options.patch.as_deref().map(absolute) == Some(absolute(path)))
    {
        return Err(Error::Input(format!(
            "{}: --patch and --output both name it; give each its own",
            path.display()
        )));
    }
    options.targets.worker = this_program();
    let record = lowering::lowering(&options, &Terminal::start())?;
    let builds = record.kernels.iter().flat_map(|kernel| &kernel.builds);
    let wrong = builds.filter(|build| build.verified == Some(false)).count();
    output.emit(&Document::Lowering(record), Wrong(wrong, "build(s) gave a wrong output"))
}

pub fn stats(Args { mut options, output }: Args<stats::Options>) -> Result<Outcome> {
    output.check(|| options.paths.iter().cloned().chain(options.targets.manifest()))?;
    options.targets.worker = this_program();
    output.emit(&Document::Stats(stats::stats(&options, &Terminal::start())?), Wrong::default())
}

pub fn explain(Args { mut options, output }: Args<explain::Options>) -> Result<Outcome> {
    output.check(|| options.shaders.paths.iter().cloned().chain(options.shaders.targets.manifest()))?;
    options.shaders.targets.worker = this_program();
    output.emit(&Document::Explain(explain::explain(&options, &Terminal::start())?), Wrong::default())
}

pub fn capture(Args { options, output }: Args<capture::Options>) -> Result<Outcome> {
    output.check(|| options.command.iter().map(PathBuf::from))?;
    output.emit(&Document::Capture(capture::capture(&options, &Terminal::start())?), Wrong::default())
}

pub fn calibrate(Args { options, output }: Args<calibrate::Options>) -> Result<Outcome> {
    output.check(|| [])?;
    let record = calibrate::calibrate(&options, &Terminal::start())?;
    let wrong = usize::from(!record.agrees());
    output.emit(&Document::Calibrate(record), Wrong(wrong, "model differs from the measured residency"))
}

pub fn tightness(Args { options, output }: Args<TightnessOptions>) -> Result<Outcome> {
    output.check(|| options.input.clone())?;
    let record = crate::suites::lights::tightness(&options, &Terminal::start())?;
    let wrong = record.results.iter().filter(|row| row.missed_pairs > 0).count();
    output.emit(&Document::Tightness(record), Wrong(wrong, "test(s) missed a lit pair"))
}
