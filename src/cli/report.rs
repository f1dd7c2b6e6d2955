//! `vkarms report`.

use std::path::PathBuf;

use super::Outcome;
use crate::{Result, report};

#[derive(clap::Args)]
pub struct Args {
    /// Results saved with `-o FILE.json`, from any commands and devices
    #[arg(required = true, value_name = "RESULTS.json")]
    results: Vec<PathBuf>,
    /// The page: .html, or .md with SVG plots in a folder beside it; may be repeated
    #[arg(short, long, required = true, value_name = "FILE")]
    output: Vec<PathBuf>,
}

pub fn run(args: Args) -> Result<Outcome> {
    report::from_files(&args.results, &args.output).map(|()| Outcome::Fine)
}
