//! `vkarms calibrate`.

use super::Outcome;
use super::output::Destination;
use super::terminal::Terminal;
use crate::Result;
use crate::calibrate::{Options, calibrate};
use crate::results::Document;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    output: Destination,
}

pub fn run(args: Args) -> Result<Outcome> {
    args.output.check()?;
    let record = calibrate(&args.options, &Terminal::start())?;
    let outcome = if record.agrees() { Outcome::Fine } else { Outcome::Wrong };
    args.output.emit(&Document::Calibrate(record)).map(|()| outcome)
}
