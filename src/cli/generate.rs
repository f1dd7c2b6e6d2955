//! `vkarms generate`.

use super::terminal::{Terminal, say};
use super::{Outcome, output};
use crate::Result;
use crate::shader::generate::{Options, generate};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<Outcome> {
    let changes = generate(&args.options, &Terminal::start())?;
    output::print(&String::from_iter(changes.stale.iter().map(|line| format!("{line}\n"))))?;
    changes.errors.iter().for_each(|error| say(&format!("error: {error}")));
    Ok(if !changes.errors.is_empty() {
        Outcome::Trouble
    } else if args.options.check && !changes.stale.is_empty() {
        say("spirv/ does not match the sources; run `tools/run generate --tint`");
        Outcome::Wrong
    } else {
        Outcome::Fine
    })
}
