//! `vkarms report`, which makes pages of saved results.

use std::path::PathBuf;

use super::CommandStatus;
use crate::{Result, report};

#[derive(clap::Args)]
pub struct ReportArgs {
    /// Results saved with `-o FILE.json`, from any commands and devices
    #[arg(required = true, value_name = "RESULTS.json")]
    results: Vec<PathBuf>,
    /// The page to write: .html, or .md with SVG plots in a folder beside it; may be repeated
    #[arg(short, long, required = true, value_name = "FILE")]
    output: Vec<PathBuf>,
}

pub fn run(args: ReportArgs) -> Result<CommandStatus> {
    report::from_files(&args.results, &args.output).map(|()| CommandStatus::Success)
}
