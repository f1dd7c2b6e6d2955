//! `vkarms cross`.

use super::output::Destination;
use super::terminal::Terminal;
use super::{Outcome, this_program};
use crate::Result;
use crate::cross::{Options, cross};
use crate::results::Document;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    output: Destination,
}

pub fn run(mut args: Args) -> Result<Outcome> {
    args.output.check()?;
    args.options.selection.worker = this_program();
    let record = cross(&args.options, &Terminal::start())?;
    let troubles: Vec<_> = record.errors.iter().chain(&record.stopped).cloned().collect();
    let disagreements = record.results.iter().filter(|result| result.agree == Some(false)).count();
    args.output.emit(&Document::Cross(record))?;
    Ok(Outcome::announce(&troubles, disagreements, "disagreement(s)"))
}
