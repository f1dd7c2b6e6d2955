//! `vkarms kernels`.

use std::path::PathBuf;

use super::{Outcome, output};
use crate::suites::lights::{Original, write_copy};
use crate::{Language, Result, paths};

#[derive(clap::Args)]
pub struct Args {
    /// Where to write them; nothing there is overwritten
    folder: PathBuf,
    /// The arm to copy
    #[arg(long, default_value = "M1", ignore_case = true)]
    arm: Original,
    /// Their language: glsl or wgsl
    #[arg(long, default_value = "glsl", ignore_case = true, hide_possible_values = true)]
    language: Language,
}

pub fn run(args: Args) -> Result<Outcome> {
    let written = write_copy(args.arm, args.language, &args.folder)?;
    let names = Vec::from_iter(written.iter().map(|path| path.display().to_string())).join(", ");
    let folder = paths::as_quoted_argument(&args.folder);
    output::print(&format!(
        "Wrote {names}. Edit them, and check them with:\n\n    vkarms verify lights --kernels {folder}\n"
    ))?;
    Ok(Outcome::Fine)
}
