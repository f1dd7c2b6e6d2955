//! `vkarms bench` and `vkarms verify`.

use super::Outcome;
use super::output::Output;
use super::terminal::{Terminal, say};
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
    output: Output,
}

#[derive(clap::Args)]
pub struct VerifyArgs {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    output: Output,
}

pub fn bench(args: BenchArgs) -> Result<Outcome> {
    args.output.check()?;
    let record = crate::bench::bench(&args.selection, &args.timing, &start(&args.selection)?)?;
    finish(record, Document::Bench, &args.output)
}

pub fn verify(args: VerifyArgs) -> Result<Outcome> {
    args.output.check()?;
    let record = crate::bench::verify(&args.selection, &start(&args.selection)?)?;
    finish(record, Document::Verify, &args.output)
}

/// What comes before any command that runs the selected arms in this process.
pub fn start(selection: &Selection) -> Result<Terminal> {
    let terminal = Terminal::start();
    crate::stats::try_binaries(selection, std::env::current_exe().ok(), &terminal).map(|()| terminal)
}

fn finish(record: Bench, document: fn(Bench) -> Document, output: &Output) -> Result<Outcome> {
    let stopped = record.stopped.clone();
    let wrong = record.results.iter().filter(|result| !result.verified).count();
    output.emit(&document(record))?;
    if wrong > 0 {
        say(&format!("error: {wrong} wrong output(s)"));
    }
    if let Some(reason) = stopped {
        say(&format!("error: {reason}\nThe cases that finished before it are kept."));
        return Ok(Outcome::Trouble);
    }
    Ok(if wrong > 0 { Outcome::Wrong } else { Outcome::Fine })
}
