//! `vkarms diff`.

use std::path::{Path, PathBuf};

use super::Outcome;
use super::output::print;
use super::screen::{self, Layout};
use super::terminal::say;
use crate::diff::{Diff, Thresholds, diff};
use crate::results::Document;
use crate::{Error, Result, files};

#[derive(clap::Args)]
pub struct Args {
    /// The result to compare with, from `stats`, `capture` or `bench` with `-o FILE.json`
    old: PathBuf,
    /// The result to judge
    new: PathBuf,
    /// Print Markdown instead of text
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Print one JSON document instead of text
    #[arg(long)]
    json: bool,
    /// Also save the comparison as .md, .json or .txt; may be repeated
    #[arg(short, long, value_name = "FILE")]
    output: Vec<PathBuf>,
    #[command(flatten)]
    layout: Layout,
    #[command(flatten)]
    thresholds: Thresholds,
}

pub fn run(args: Args) -> Result<Outcome> {
    let writers = args.output.iter().map(|path| writer(path)).collect::<Result<Vec<_>>>()?;
    args.output.iter().try_for_each(|path| files::check_is_no_input(path, &[&args.old, &args.new]))?;
    let (old, new) = (Document::load(&args.old)?, Document::load(&args.new)?);
    let named = |error| Error::Input(format!("{} and {}: {error}", args.old.display(), args.new.display()));
    let diff = diff(&old, &new, &args.thresholds).map_err(named)?;
    // Output that goes to a file or a program would hide them from whoever is watching.
    if !screen::is_watched() {
        diff.warnings.iter().for_each(|warning| say(&format!("warning: {warning}")));
    }
    let printed = print(&match (args.json, args.markdown) {
        (true, _) => diff.to_json(),
        (_, true) => diff.to_markdown(),
        _ => diff.on(args.layout.stdout()),
    });
    let saved = args.output.iter().zip(writers).map(|(path, writer)| files::write(path, writer(&diff)));
    files::all(saved.chain([printed]))?;
    Ok(if diff.regressions() == 0 { Outcome::Fine } else { Outcome::Wrong })
}

fn writer(path: &Path) -> Result<fn(&Diff) -> String> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("md") => Ok(Diff::to_markdown),
        Some("json") => Ok(Diff::to_json),
        Some("txt") => Ok(Diff::to_text),
        _ => Err(Error::Input(format!(
            "{}: cannot tell the format; end the name in .md, .json or .txt",
            path.display()
        ))),
    }
}
