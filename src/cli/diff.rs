//! `vkarms diff`, which compares two results, two sets of shaders or two places, and exits with 1 on a regression.

use std::path::{Path, PathBuf};

use clap::builder::ArgPredicate;

use super::arguments::shaders::StatsArgs;
use super::output::print;
use super::progress::{TerminalProgress, print_to_stderr};
use super::records::stats_inputs;
use super::screen::{self, ScreenArgs};
use super::{CommandStatus, worker_program};
use crate::diff::{self, Diff, Sides, Thresholds};
use crate::report::comparison::{self, DiffView, SCREEN_LINES};
use crate::saving::{self, Inputs, OutputKind};
use crate::{Error, Result, Wave, files, report, results, stats};

const KIND_NAME: &str = "a comparison from vkarms";
const JSON: OutputKind = OutputKind {
    name: KIND_NAME,
    recognises: |bytes| results::is_json_with(bytes, &["compared", "changes"]),
};
const TEXT: OutputKind = OutputKind { name: KIND_NAME, recognises: is_text };

const PATHS_HELP: &str = "The old and then the new side: two results that `stats`, `capture`, `bench` or `verify` saved \
    with `-o FILE.json`, or two of anything that `stats` compiles, such as folders or .foz archives. Give only one to \
    compare two of its places, as from --on old=... --on new=...";
const ISA_HELP: &str =
    "Save the drivers' internal representations under this folder, with a subfolder for each side";

/// A format in which a comparison can be saved.
struct DiffFormat {
    kind: OutputKind,
    write: fn(&DiffView, &Path) -> Result<()>,
}

#[derive(clap::Args)]
#[command(
    mut_arg("paths", |paths| paths.required(true).value_name("INPUT").help(PATHS_HELP)),
    mut_arg("isa", |isa| isa.help(ISA_HELP)),
    mut_arg("sort", |sort| sort.hide(true)),
    override_usage = "vkarms diff [OPTIONS] <OLD> <NEW>\n       vkarms diff [OPTIONS] <INPUT> --on <OLD> --on <NEW>"
)]
pub struct DiffArgs {
    /// Show one row's old and new machine code side by side. Give its name, or a part of it that no other row has
    #[arg(long, value_name = "ROW", conflicts_with_all = ["markdown", "json", "output", "by"])]
    show: Option<String>,
    /// Rank the worst and best rows by this figure of the totals, such as VGPRs [default: time, or else instructions]
    #[arg(long, value_name = "FIGURE")]
    by: Option<String>,
    /// The two places to compare, of one input that has more
    #[arg(long, value_name = "OLD,NEW", value_parser = parse_places)]
    places: Option<[String; 2]>,
    /// Print a comment for a pull request, in Markdown, instead of text
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Print one JSON document instead of text
    #[arg(long)]
    json: bool,
    /// Also save the comparison as a comment (.md), or in full as .html, .json or .txt; may be repeated
    #[arg(short, long, value_name = "FILE")]
    output: Vec<PathBuf>,
    #[command(flatten)]
    screen: ScreenArgs,
    #[command(flatten)]
    thresholds: ThresholdArgs,
    #[command(flatten, next_help_heading = "Compiling")]
    shaders: StatsArgs,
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

/// The error for a value of `--places` that is not two names.
#[derive(Debug, thiserror::Error)]
#[error("give the names of two places, such as base,w32")]
struct InvalidPlaces;

fn parse_places(text: &str) -> Result<[String; 2], InvalidPlaces> {
    let (old, new) = text.split_once(',').ok_or(InvalidPlaces)?;
    Ok([old.trim().into(), new.trim().into()])
}

pub fn run(args: DiffArgs) -> Result<CommandStatus> {
    let mut options = stats::Options::from(args.shaders);
    let places = args.places.as_ref().map(|names| names.each_ref().map(String::as_str));
    let is_saved = options.paths.iter().any(|path| diff::is_saved_result(path));
    check_inputs(&options, is_saved, places.is_some())?;
    let inputs = Inputs::new(stats_inputs(&options));
    for path in &args.output {
        DiffFormat::of(path)?.kind.check(path, &inputs)?;
    }
    options.targets.worker = worker_program();

    let screen = args.screen.stdout();
    if let Some(pattern) = &args.show {
        let listings = if is_saved {
            diff::saved_listings(&Sides::load(&options.paths)?, places, pattern)?
        } else {
            diff::compile_listings(&options, places, pattern, &TerminalProgress::start())?
        };
        print(&listings.render(screen))?;
        return Ok(CommandStatus::Success);
    }

    let sides = if is_saved {
        Sides::load(&options.paths)?
    } else {
        Sides::compile(&options, |options| stats::stats(options, &TerminalProgress::start()))?
    };
    let diff = sides.compare(places, &args.thresholds.into())?;
    drop(sides);
    let view = DiffView::ranked_by(&diff, args.by.as_deref())?;

    let warning_lines = repeat_warnings(&diff);
    let text = if args.json {
        diff.to_json()
    } else if args.markdown {
        view.to_comment()
    } else {
        screen.tables(&view.terminal_tables(screen, SCREEN_LINES - warning_lines))
    };
    let printed = print(&text);

    let save = |path: &PathBuf| (DiffFormat::of(path)?.write)(&view, path);
    let mut outcomes: Vec<_> = args.output.iter().map(save).collect();
    outcomes.push(printed);
    saving::all(outcomes)?;
    Ok(if diff.regressions() == 0 { CommandStatus::Success } else { CommandStatus::Wrong })
}

/// Refuses inputs and flags that do not go together, before anything is compiled.
fn check_inputs(options: &stats::Options, is_saved: bool, chooses_places: bool) -> Result<()> {
    let only_paths = stats::Options { paths: options.paths.clone(), ..stats::Options::default() };
    // Comparing the options as text covers every flag of `stats`, including any that it gets later.
    let has_compiling_flags = format!("{options:?}") != format!("{only_paths:?}");
    let places = &options.targets.places;
    let may_have_more_places = places.iter().any(|place| matches!(place.wave, Some(Wave::All)));
    let is_one_to_compile = options.paths.len() == 1 && !is_saved;

    let complaint = if options.paths.len() > 2 {
        "give an old and a new input, and no more; to compare many files, give their two folders"
    } else if options.sort.is_some() {
        "--sort orders the rows of `stats`; to rank the rows of `diff`, use --by"
    } else if is_saved && has_compiling_flags {
        "a saved result is compared as it is, so flags such as --target and --on do nothing; leave them out, or give \
         the shaders of both sides"
    } else if chooses_places && options.paths.len() > 1 {
        "--places chooses two places of one input; give only one"
    } else if is_one_to_compile && places.len() < 2 && !may_have_more_places {
        "one input needs two places, as in --on base= --on w32=RADV_PERFTEST=cswave32; or give an old and a new input"
    } else if is_one_to_compile && places.len() > 2 && !chooses_places {
        "`diff` compares two places; give only two, or use `stats`, which compares each later place with the first"
    } else {
        return Ok(());
    };
    Err(Error::Input(complaint.into()))
}

/// Writes the first warnings to standard error too, if the output goes to a file or a program, which would hide them
/// from whoever is watching. Returns the number of lines that this takes from the screen.
fn repeat_warnings(diff: &Diff) -> usize {
    if screen::stdout_is_terminal() {
        return 0;
    }
    let mut lines = 0;
    for warning in comparison::first_warnings(diff) {
        let message = format!("warning: {warning}");
        lines += screen::stderr().text(&message).lines().count();
        print_to_stderr(&message);
    }
    lines.min(SCREEN_LINES / 4)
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
            Some("md") => Ok(Self { kind: TEXT, write: |view, path| TEXT.write(path, view.to_comment()) }),
            Some("json") => {
                Ok(Self { kind: JSON, write: |view, path| JSON.write(path, view.diff.to_json()) })
            }
            Some("txt") => Ok(Self { kind: TEXT, write: |view, path| TEXT.write(path, view.to_text()) }),
            Some("html") => Ok(Self { kind: report::HTML_PAGE, write: |view, path| view.write_page(path) }),
            _ => Err(Error::Input(format!(
                "{}: cannot tell the format; end the name in .md, .html, .json or .txt",
                path.display()
            ))),
        }
    }
}
