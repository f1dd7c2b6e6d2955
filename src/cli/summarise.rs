//! `vkarms summarise`.

use std::path::PathBuf;

use super::{CommandStatus, output};
use crate::Result;
use crate::report::summary::drop_samples;
use crate::results::Document;

#[derive(clap::Args)]
pub struct SummariseArgs {
    /// A saved result
    #[arg(value_name = "FILE.json")]
    result: PathBuf,
}

pub fn run(args: SummariseArgs) -> Result<CommandStatus> {
    let mut document = Document::load(args.result)?;
    drop_samples(&mut document);
    output::print(&document.to_json()).map(|()| CommandStatus::Fine)
}
