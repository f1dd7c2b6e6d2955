//! `vkarms diff`, which compares two saved results and exits with 1 on a regression.

use std::path::{Path, PathBuf};

use clap::builder::ArgPredicate;

use super::CommandStatus;
use super::output::print;
use super::progress::print_to_stderr;
use super::screen::{self, ScreenArgs};
use crate::diff::{Diff, Thresholds, diff};
use crate::report::tables;
use crate::results::{self, Document};
use crate::saving::{self, Inputs, OutputKind};
use crate::{Error, Result, files};

const KIND_NAME: &str = "a comparison from vkarms";
const JSON: OutputKind = OutputKind {
    name: KIND_NAME,
    recognises: |bytes| results::is_json_with(bytes, &["compared", "changes"]),
};
const TEXT: OutputKind = OutputKind { name: KIND_NAME, recognises: is_text };

/// A format in which a comparison can be saved.
struct DiffFormat {
    kind: OutputKind,
    render: fn(&Diff) -> String,
}

#[derive(clap::Args)]
pub struct DiffArgs {
    /// The earlier result, saved by `stats`, `capture`, `bench` or `verify` with `-o FILE.json`
    old: PathBuf,
    /// The later result, which is checked for regressions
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
    screen: ScreenArgs,
    #[command(flatten)]
    thresholds: ThresholdArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Thresholds")]
pub struct ThresholdArgs {
    /// Fail if a shader's registers grow by more than this [default: no limit]
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    pub max_register_growth: Option<f64>,
    /// Fail if a shader's machine code grows by more than this [default: no limit]
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    pub max_code_growth: Option<f64>,
    /// Fail if a shader's scratch memory per thread grows by more than this
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    pub max_scratch_growth: u64,
    /// Fail if a shader's spilled registers grow by more than this
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub max_spill_growth: u64,
    /// Fail if a shader's occupancy falls by more than this many percentage points
    #[arg(long, value_name = "POINTS", value_parser = parse_percent, default_value_t = 0.0)]
    pub max_occupancy_drop: f64,
    /// Let times from a CPU driver fail the comparison too. Giving --max-slowdown also turns this on
    #[arg(long, default_value_if("max_slowdown", ArgPredicate::IsPresent, "true"))]
    pub cpu_times: bool,
    /// Fail if an arm slows by more than this, and by more than the noise
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent, default_value_t = Thresholds::default().max_slowdown)]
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

/// The error for a threshold that is negative or not a number. clap adds the flag and the value.
#[derive(Debug, thiserror::Error)]
#[error("give a percentage from 0 up, such as 2.5")]
struct InvalidPercent;

/// Parses a number from 0 up, with or without `%`.
fn parse_percent(text: &str) -> Result<f64, InvalidPercent> {
    match text.trim().trim_end_matches('%').parse::<f64>() {
        Ok(value) if value.is_finite() && value >= 0.0 => Ok(value),
        _ => Err(InvalidPercent),
    }
}

pub fn run(args: DiffArgs) -> Result<CommandStatus> {
    let inputs = Inputs::new([&args.old, &args.new]);
    for path in &args.output {
        DiffFormat::of(path)?.kind.check(path, &inputs)?;
    }

    let old = Document::load(&args.old)?;
    let new = Document::load(&args.new)?;
    let name_both_files =
        |error| Error::Input(format!("{} and {}: {error}", args.old.display(), args.new.display()));
    let diff = diff(&old, &new, &args.thresholds.into()).map_err(name_both_files)?;

    // Output that goes to a file or a program would hide the warnings from whoever is watching.
    if !screen::stdout_is_terminal() {
        for warning in &diff.warnings {
            print_to_stderr(&format!("warning: {warning}"));
        }
    }
    let text = if args.json {
        diff.to_json()
    } else if args.markdown {
        diff.to_markdown()
    } else {
        args.screen.stdout().tables(&tables::diff::tables(&diff))
    };
    let printed = print(&text);

    let mut outcomes: Vec<_> = args.output.iter().map(|path| save(&diff, path)).collect();
    outcomes.push(printed);
    saving::all(outcomes)?;
    Ok(if diff.regressions() == 0 { CommandStatus::Success } else { CommandStatus::Wrong })
}

fn save(diff: &Diff, path: &Path) -> Result<()> {
    let format = DiffFormat::of(path)?;
    format.kind.write(path, (format.render)(diff))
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

impl DiffFormat {
    /// The format that a path's ending asks for.
    fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("md") => Ok(Self { kind: TEXT, render: Diff::to_markdown }),
            Some("json") => Ok(Self { kind: JSON, render: Diff::to_json }),
            Some("txt") => Ok(Self { kind: TEXT, render: Diff::to_text }),
            _ => Err(Error::Input(format!(
                "{}: cannot tell the format; end the name in .md, .json or .txt",
                path.display()
            ))),
        }
    }
}
