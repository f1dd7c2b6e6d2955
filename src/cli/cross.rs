//! `vkarms cross`.

use super::output::Output;
use super::{Outcome, bench};
use crate::Result;
use crate::cross::{Options, cross};
use crate::results::Document;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<Outcome> {
    args.output.check()?;
    let record = cross(&args.options, &bench::start(&args.options.selection)?)?;
    let troubles: Vec<_> = record.errors.iter().chain(&record.stopped).cloned().collect();
    let disagreements = record.results.iter().filter(|result| result.agree == Some(false)).count();
    args.output.emit(&Document::Cross(record))?;
    Ok(Outcome::announce(&troubles, disagreements, "disagreement(s)"))
}
