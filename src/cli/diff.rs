//! `vkarms diff`.

use std::path::{Path, PathBuf};

use clap::builder::ArgPredicate;

use super::CommandStatus;
use super::output::print;
use super::screen::{self, ScreenArgs};
use super::terminal::say;
use crate::diff::{Diff, Thresholds, diff};
use crate::report::tables;
use crate::results::{self, Document};
use crate::saving::{self, Inputs, OutputKind};
use crate::{Error, Result, files};

const NAME: &str = "a comparison from vkarms";
const JSON: OutputKind =
    OutputKind { name: NAME, recognises: |bytes| results::is_json_with(bytes, &["compared", "changes"]) };
const TEXT: OutputKind = OutputKind { name: NAME, recognises: is_text };

/// A way to save a comparison.
struct DiffFormat {
    kind: OutputKind,
    text: fn(&Diff) -> String,
}

#[derive(clap::Args)]
pub struct DiffArgs {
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
    layout: ScreenArgs,
    #[command(flatten)]
    thresholds: ThresholdArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Thresholds")]
pub struct ThresholdArgs {
    /// Fail if a row's registers grow by more than this [default: no limit]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    pub max_register_growth: Option<f64>,
    /// Fail if a row's code grows by more than this [default: no limit]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    pub max_code_growth: Option<f64>,
    /// Fail if a row's scratch for each thread grows by more than this
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    pub max_scratch_growth: u64,
    /// Fail if a row spills more than this many further registers
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub max_spill_growth: u64,
    /// Fail if a row's occupancy falls by more than this many percentage points
    #[arg(long, value_name = "POINTS", value_parser = percent, default_value_t = 0.0)]
    pub max_occupancy_drop: f64,
    /// Fail on a CPU driver's times too, as giving --max-slowdown does
    #[arg(long, default_value_if("max_slowdown", ArgPredicate::IsPresent, "true"))]
    pub cpu_times: bool,
    /// Fail if an arm slows by more than this, and by more than the noise
    #[arg(long, value_name = "PERCENT", value_parser = percent, default_value_t = Thresholds::default().max_slowdown)]
    pub max_slowdown: f64,
}

impl From<ThresholdArgs> for Thresholds {
    fn from(args: ThresholdArgs) -> Self {
        Self {
            max_register_growth: args.max_register_growth,
            max_code_growth: args.max_code_growth,
            max_scratch_growth: args.max_scratch_growth,
            max_spill_growth: args.max_spill_growth,
            max_occupancy_drop: args.max_occupancy_drop,
            cpu_times: args.cpu_times,
            max_slowdown: args.max_slowdown,
        }
    }
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let value = text.trim().trim_end_matches('%').parse().ok();
    value
        .filter(|value: &f64| value.is_finite() && *value >= 0.0)
        .ok_or("give a percentage from 0 up, such as 2.5")
}

pub fn run(args: DiffArgs) -> Result<CommandStatus> {
    let inputs = Inputs::new([&args.old, &args.new]);
    args.output
        .iter()
        .try_for_each(|path| format(path)?.kind.check(path, &inputs))?;
    let old = Document::load(&args.old)?;
    let new = Document::load(&args.new)?;
    let named = |error| Error::Input(format!("{} and {}: {error}", args.old.display(), args.new.display()));
    let diff = diff(&old, &new, &args.thresholds.into()).map_err(named)?;
    // Output that goes to a file or a program would hide them from whoever is watching.
    if !screen::is_watched() {
        diff.warnings.iter().for_each(|warning| say(&format!("warning: {warning}")));
    }
    let printed = print(&match (args.json, args.markdown) {
        (true, _) => diff.to_json(),
        (_, true) => diff.to_markdown(),
        _ => args.layout.stdout().tables(&tables::diff::tables(&diff)),
    });
    let saved = args.output.iter().map(|path| {
        let format = format(path)?;
        format.kind.write(path, (format.text)(&diff))
    });
    saving::all(saved.chain([printed]))?;
    Ok(if diff.regressions() == 0 { CommandStatus::Fine } else { CommandStatus::Wrong })
}

/// Whether a file is a comparison as text or as Markdown. It starts with a title, then a line of regressions if there
/// are any, and then its counts.
fn is_text(bytes: &[u8]) -> bool {
    let text = files::decode(bytes);
    let mut lines = text.lines().filter(|line| !line.is_empty());
    let has_title = lines.next().is_some_and(|line| line.trim_start_matches("## ") == "Changes");
    let has_counts = lines
        .take(2)
        .any(|line| line.contains(" compared, ") && line.contains(" regressed, "));
    has_title && has_counts
}

fn format(path: &Path) -> Result<DiffFormat> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("md") => Ok(DiffFormat { kind: TEXT, text: Diff::to_markdown }),
        Some("json") => Ok(DiffFormat { kind: JSON, text: Diff::to_json }),
        Some("txt") => Ok(DiffFormat { kind: TEXT, text: Diff::to_text }),
        _ => Err(Error::Input(format!(
            "{}: cannot tell the format; end the name in .md, .json or .txt",
            path.display()
        ))),
    }
}
