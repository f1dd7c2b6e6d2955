//! `vkarms bench` and `vkarms verify`.

use super::output::Destination;
use super::terminal::Terminal;
use super::{Outcome, this_program};
use crate::Result;
use crate::bench::{Selection, Timing};
use crate::results::{Bench, Document};

#[derive(clap::Args)]
pub struct BenchArgs {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    timing: Timing,
    #[command(flatten)]
    output: Destination,
}

#[derive(clap::Args)]
pub struct VerifyArgs {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    output: Destination,
}

pub fn bench(mut args: BenchArgs) -> Result<Outcome> {
    args.output.check()?;
    args.selection.worker = this_program();
    let record = crate::bench::bench(&args.selection, &args.timing, &Terminal::start())?;
    finish(record, Document::Bench, &args.output)
}

pub fn verify(mut args: VerifyArgs) -> Result<Outcome> {
    args.output.check()?;
    args.selection.worker = this_program();
    let record = crate::bench::verify(&args.selection, &Terminal::start())?;
    finish(record, Document::Verify, &args.output)
}

fn finish(record: Bench, document: fn(Bench) -> Document, output: &Destination) -> Result<Outcome> {
    let stopped = record.stopped.iter().map(|reason| format!("{reason}\nWhat finished before it is kept."));
    let troubles: Vec<_> = record.errors.iter().map(ToString::to_string).chain(stopped).collect();
    let wrong = record.results.iter().filter(|result| !result.verified).count();
    output.emit(&document(record))?;
    Ok(Outcome::announce(&troubles, wrong, "wrong output(s)"))
}
