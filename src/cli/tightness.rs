//! `vkarms tightness`.

use super::Outcome;
use super::output::Destination;
use super::terminal::Terminal;
use crate::Result;
use crate::results::Document;
use crate::suites::lights::{self, TightnessOptions};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: TightnessOptions,
    #[command(flatten)]
    output: Destination,
}

pub fn run(args: Args) -> Result<Outcome> {
    args.output.check()?;
    let record = lights::tightness(&args.options, &Terminal::start())?;
    let outcome = if record.nothing_missed() { Outcome::Fine } else { Outcome::Wrong };
    args.output.emit(&Document::Tightness(record))?;
    Ok(outcome)
}
