//! `vkarms generate`.

use super::terminal::{TerminalProgress, say};
use super::{CommandStatus, output};
use crate::Result;
use crate::shader::generate::{GenerateOptions, generate};

#[derive(clap::Args)]
pub struct GenerateArgs {
    /// Only kernels whose names start with one of these, such as `lights/`
    #[arg(value_name = "PREFIX")]
    pub prefixes: Vec<String>,
    /// Also regenerate Tint's SPIR-V of the WGSL twins, which needs node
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
    output::print(&changes.stale.iter().map(|line| format!("{line}\n")).collect::<String>())?;
    changes.errors.iter().for_each(|error| say(&format!("error: {error}")));
    Ok(if !changes.errors.is_empty() {
        CommandStatus::Trouble
    } else if options.check && !changes.stale.is_empty() {
        say("spirv/ does not match the sources; run `tools/run generate --tint`");
        CommandStatus::Wrong
    } else {
        CommandStatus::Fine
    })
}
