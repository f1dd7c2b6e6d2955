//! `vkarms generate`.

use super::terminal::{Terminal, say};
use super::{Outcome, output};
use crate::Result;
use crate::shader::generate::{Options, generate};

#[derive(clap::Args)]
pub struct Args {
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

impl From<Args> for Options {
    fn from(args: Args) -> Self {
        Self { prefixes: args.prefixes, tint: args.tint, force: args.force, check: args.check }
    }
}

pub fn run(args: Args) -> Result<Outcome> {
    let options = Options::from(args);
    let changes = generate(&options, &Terminal::start())?;
    output::print(&String::from_iter(changes.stale.iter().map(|line| format!("{line}\n"))))?;
    changes.errors.iter().for_each(|error| say(&format!("error: {error}")));
    Ok(if !changes.errors.is_empty() {
        Outcome::Trouble
    } else if options.check && !changes.stale.is_empty() {
        say("spirv/ does not match the sources; run `tools/run generate --tint`");
        Outcome::Wrong
    } else {
        Outcome::Fine
    })
}
