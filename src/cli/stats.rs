//! `vkarms stats`.

use std::io::IsTerminal;

use super::output::Destination;
use super::terminal::{Terminal, say};
use super::{Outcome, this_program};
use crate::Result;
use crate::results::Document;
use crate::stats::{Options, stats};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    output: Destination,
}

pub fn run(mut args: Args) -> Result<Outcome> {
    args.output.check()?;
    args.options.targets.worker = this_program();
    let record = stats(&args.options, &Terminal::start())?;
    // On a terminal the tables show them already.
    if args.output.json || !std::io::stdout().is_terminal() {
        record.complaints().iter().for_each(|error| say(&format!("error: {error}")));
    }
    let outcome =
        if record.errors.is_empty() && record.stopped.is_none() { Outcome::Fine } else { Outcome::Trouble };
    args.output.emit(&Document::Stats(record)).map(|()| outcome)
}
