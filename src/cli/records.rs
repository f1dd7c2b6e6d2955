//! The commands that make a record: each checks where it is to go, runs, and then saves and prints it.

use std::io::IsTerminal;
use std::path::PathBuf;

use super::output::Destination;
use super::terminal::Terminal;
use super::{Outcome, this_program};
use crate::bench::{Selection, Timing};
use crate::results::{Bench, Document};
use crate::suites::lights::TightnessOptions;
use crate::{Result, calibrate, cross, lowering, stats};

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
    let record = crate::bench::bench(&apart(selection, &output)?, &timing, &Terminal::start())?;
    finish(record, Document::Bench, &output)
}

pub fn verify(Args { options, output }: Args<Selection>) -> Result<Outcome> {
    let record = crate::bench::verify(&apart(options, &output)?, &Terminal::start())?;
    finish(record, Document::Verify, &output)
}

/// The selection, to be run in workers, if its results can be saved.
fn apart(selection: Selection, output: &Destination) -> Result<Selection> {
    output.check(selection.suite.iter().map(PathBuf::from).chain(selection.cases.input.clone()))?;
    Ok(Selection { worker: this_program(), ..selection })
}

fn finish(record: Bench, document: fn(Bench) -> Document, output: &Destination) -> Result<Outcome> {
    let stopped = record.stopped.iter().map(|reason| format!("{reason}\nWhat finished before it is kept."));
    let troubles: Vec<_> = record.errors.iter().map(ToString::to_string).chain(stopped).collect();
    let wrong = record.results.iter().filter(|result| !result.verified).count();
    output.emit(&document(record))?;
    Ok(Outcome::announce(&troubles, wrong, "wrong output(s)"))
}

pub fn cross(Args { options, output }: Args<cross::Options>) -> Result<Outcome> {
    let options = cross::Options { selection: apart(options.selection, &output)?, ..options };
    let record = cross::cross(&options, &Terminal::start())?;
    let troubles: Vec<_> = record.errors.iter().chain(&record.stopped).cloned().collect();
    let disagreements = record.results.iter().filter(|result| result.agree == Some(false)).count();
    output.emit(&Document::Cross(record))?;
    Ok(Outcome::announce(&troubles, disagreements, "disagreement(s)"))
}

pub fn lowering(Args { mut options, output }: Args<lowering::Options>) -> Result<Outcome> {
    output
        .check(options.paths.iter().chain(&options.cases.input).cloned().chain(options.targets.manifest()))?;
    options.targets.worker = this_program();
    let record = lowering::lowering(&options, &Terminal::start())?;
    let troubles: Vec<_> = record.errors.iter().chain(&record.stopped).cloned().collect();
    let builds = record.kernels.iter().flat_map(|kernel| &kernel.builds);
    let wrong = builds.filter(|build| build.verified == Some(false)).count();
    output.emit(&Document::Lowering(record))?;
    Ok(Outcome::announce(&troubles, wrong, "build(s) gave a wrong output"))
}

pub fn stats(Args { mut options, output }: Args<stats::Options>) -> Result<Outcome> {
    output.check(options.paths.iter().cloned().chain(options.targets.manifest()))?;
    options.targets.worker = this_program();
    let record = stats::stats(&options, &Terminal::start())?;
    // On a terminal the tables show them already.
    if output.json || !std::io::stdout().is_terminal() {
        Outcome::announce(&Vec::from_iter(record.complaints()), 0, "");
    }
    let outcome =
        if record.errors.is_empty() && record.stopped.is_none() { Outcome::Fine } else { Outcome::Trouble };
    output.emit(&Document::Stats(record)).map(|()| outcome)
}

pub fn calibrate(Args { options, output }: Args<calibrate::Options>) -> Result<Outcome> {
    output.check([])?;
    let record = calibrate::calibrate(&options, &Terminal::start())?;
    let (stopped, wrong) = (record.stopped.clone(), usize::from(!record.agrees()));
    output.emit(&Document::Calibrate(record))?;
    Ok(Outcome::announce(stopped.as_slice(), wrong, "model differs from the measured residency"))
}

pub fn tightness(Args { options, output }: Args<TightnessOptions>) -> Result<Outcome> {
    output.check(options.input.clone())?;
    let record = crate::suites::lights::tightness(&options, &Terminal::start())?;
    let (stopped, wrong) =
        (record.stopped.clone(), record.results.iter().filter(|row| row.missed_pairs > 0).count());
    output.emit(&Document::Tightness(record))?;
    Ok(Outcome::announce(stopped.as_slice(), wrong, "test(s) missed a lit pair"))
}
