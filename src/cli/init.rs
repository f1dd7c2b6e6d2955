//! `vkarms init`, which writes an example bench file.

use std::path::PathBuf;

use super::{CommandStatus, output};
use crate::{Result, bench_file, paths};

#[derive(clap::Args)]
pub struct InitArgs {
    /// The folder to write the example to; no existing file is overwritten
    #[arg(default_value = ".")]
    folder: PathBuf,
}

pub fn run(args: InitArgs) -> Result<CommandStatus> {
    let path = paths::as_quoted_argument(&bench_file::init(&args.folder)?);
    output::print(&format!("Wrote {path} and its shaders. Run it with:\n\n    vkarms bench {path}\n"))?;
    Ok(CommandStatus::Success)
}
