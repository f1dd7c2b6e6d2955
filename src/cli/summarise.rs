//! `vkarms summarise`, a hidden command that strips the raw samples from a saved result.

use std::path::PathBuf;

use super::{CommandStatus, output};
use crate::Result;
use crate::report::samples::drop_samples;
use crate::results::Document;

#[derive(clap::Args)]
pub struct SummariseArgs {
    /// A result saved with `-o FILE.json`
    #[arg(value_name = "FILE.json")]
    result: PathBuf,
}

pub fn run(args: SummariseArgs) -> Result<CommandStatus> {
    let mut document = Document::load(args.result)?;
    drop_samples(&mut document);
    output::print(&document.to_json()).map(|()| CommandStatus::Success)
}
