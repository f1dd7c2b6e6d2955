//! `vkarms generate`, a hidden command that recompiles the built-in kernels into `spirv/`.

use super::progress::{TerminalProgress, print_to_stderr};
use super::{CommandStatus, output};
use crate::Result;
use crate::shader::generate::{GenerateOptions, generate};

#[derive(clap::Args)]
pub struct GenerateArgs {
    /// Regenerate only the kernels whose names start with one of these, such as `lights/`
    #[arg(value_name = "PREFIX")]
    pub prefixes: Vec<String>,
    /// Also regenerate Tint's SPIR-V for the kernels' WGSL versions, which needs Node.js
    #[arg(long)]
    pub tint: bool,
    /// Rebuild files that are up to date too
    #[arg(long, conflicts_with = "check")]
    pub force: bool,
    /// Write nothing; list what is stale, and exit 1 if anything is
    #[arg(long)]
    pub check: bool,
}

impl From<GenerateArgs> for GenerateOptions {
    fn from(args: GenerateArgs) -> Self {
        Self { prefixes: args.prefixes, tint: args.tint, force: args.force, check: args.check }
    }
}

pub fn run(args: GenerateArgs) -> Result<CommandStatus> {
    let options = GenerateOptions::from(args);
    let changes = generate(&options, &TerminalProgress::start())?;

    let stale: String = changes.stale.iter().map(|line| format!("{line}\n")).collect();
    output::print(&stale)?;
    for error in &changes.errors {
        print_to_stderr(&format!("error: {error}"));
    }

    Ok(if !changes.errors.is_empty() {
        CommandStatus::Error
    } else if options.check && !changes.stale.is_empty() {
        print_to_stderr("spirv/ does not match the sources; run `tools/run generate --tint`");
        CommandStatus::Wrong
    } else {
        CommandStatus::Success
    })
}
