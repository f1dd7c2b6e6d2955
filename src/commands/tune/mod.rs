//! The tuner: searches a bench file's combinations for the fastest that is right. `docs/tuning.md` describes how.
//!
//! ```
//! use vkarms::results::Document;
//! use vkarms::tune::{Options, tune};
//!
//! let folder = tempfile::tempdir()?;
//! let saved = folder.path().join("search.json");
//!
//! let mut options = Options::default();
//! options.file = vkarms::bench_file::init(&folder)?;
//! options.params = vec!["rows=16".into(), "group=16,32,64,128".into()];
//! options.trials = Some(3);
//! Document::Tune(tune(&options, &())?).save(&saved)?;
//!
//! options.resume = Some(saved);
//! let record = tune(&options, &())?;
//! assert_eq!((record.search.tried, record.search.space), (5, 5));
//! for best in &record.search.best {
//!     println!("{}: {} with {}", best.case, best.arm, best.params);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod batch;
mod best;
mod clock;
mod finals;
mod hunt;
mod importance;
mod opening;
mod pace;
mod saved;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use self::clock::Clock;
use self::hunt::Hunt;
use self::pace::Allowance;
use self::saved::Checkpoint;
use super::bench::{Selection, Timing};
use crate::bench_file::{self, BenchFile, Space, Tuned};
use crate::measure::{Entrant, Rig, Role, Schedule};
use crate::plan::DEFAULT_SEED;
use crate::results::{self, Bench, Cache, CaseSearch, Fate, Search, Tune};
use crate::worker::Shaders;
use crate::{DeviceOptions, Error, Progress, Result, Toolchain};

const DEFAULT_BUDGET: Duration = Duration::from_secs(60);
/// Even the least budget runs the baseline, so listing the candidates always gets this long.
const LEAST_LISTING: Duration = Duration::from_secs(1);
/// A kernel that never ends may use up this share of the budget, within these bounds in seconds.
const TIMEOUT_SHARE: f64 = 0.25;
const TIMEOUT_BOUNDS: [f64; 2] = [10.0, 120.0];

/// What to tune, and for how long.
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct Options {
    /// A bench file, whose parameters span the space
    #[arg(value_name = "FILE.toml")]
    pub file: PathBuf,
    /// Stop after this long, such as 90s or 10m [default: 60s, unless --trials is given]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub budget: Option<Duration>,
    /// Stop after trying this many candidates, over all cases
    #[arg(long, value_name = "N")]
    pub trials: Option<u64>,
    /// The configuration in use today, as ARM or ARM:NAME=VALUE,... [default: the reference, or the first]
    #[arg(long, value_name = "CONFIGURATION", allow_hyphen_values = true)]
    pub baseline: Option<String>,
    /// Go on from a search that was saved with -o FILE.json
    #[arg(long, value_name = "FILE.json")]
    pub resume: Option<PathBuf>,
    /// The seed of the search and of the random data [default: 1]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// The arms to search [default: all that are not approximate]
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    pub arms: Vec<String>,
    /// Replace a parameter's values, as in tile=8,16,32; may be repeated
    #[arg(long = "param", short = 'p', value_name = "NAME=VALUES")]
    pub params: Vec<String>,
    /// The compiler of WGSL: naga or tint [default: naga]
    #[arg(long, value_name = "NAME")]
    pub compiler: Option<Toolchain>,
    /// Samples of each finalist [default: 20 to 500 on a GPU, by the case's cost]
    #[arg(long, value_name = "N", help_heading = "Timing")]
    pub iterations: Option<u32>,
    /// The state of the caches at the start of each sample
    #[arg(long, value_enum, value_name = "STATE", default_value_t, help_heading = "Timing")]
    pub cache: Cache,
    /// The device.
    #[command(flatten)]
    pub device: DeviceOptions,
    /// Check each candidate once more under the validation layer, for accesses out of bounds
    #[arg(long, help_heading = "Device")]
    pub sanitize: bool,
    /// Give up on a candidate if one compile or one run of it takes this long [default: a quarter of the budget,
    /// from 10 to 120]
    #[arg(long, value_name = "SECONDS", help_heading = "Device")]
    pub timeout: Option<f64>,
    /// As [`Selection::worker`]. With `None`, a candidate that crashes or hangs ends the search.
    #[arg(skip)]
    pub worker: Option<PathBuf>,
    /// Where to save the search every few seconds, so that it can be resumed if the process dies.
    #[arg(skip)]
    pub checkpoint: Option<PathBuf>,
}

/// A bare number is seconds, as for `--timeout`.
fn duration(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.or(humantime::parse_duration(text).ok()).ok_or_else(|| "write it as 90s, 10m or 1h30m".into())
}

/// Searches each case, and then times its finalists against the baseline. Once `progress` is cancelled, the finalists so
/// far still get a few seconds.
pub fn tune(options: &Options, progress: &dyn Progress) -> Result<Tune> {
    let mut left = options.allowance()?;
    let saved = options.resume.as_deref().map(saved::read).transpose()?;
    let seed = options.seed.or(saved.as_ref().map(|saved| saved.search.seed));
    let selection = options.selection(seed.filter(|&seed| seed != DEFAULT_SEED));
    let schedule = Timing { iterations: options.iterations, ..Timing::default() }.schedule()?;
    let not_a_file =
        || format!("{}: `tune` takes a bench file, whose name ends in .toml", options.file.display());
    let file =
        BenchFile::read(selection.bench_file().ok_or_else(|| Error::Input(not_a_file()))?, &selection.file)?;
    let began = Instant::now();
    let spaces = file.spaces(&options.arms, &|done| options.go_on_listing(began, done, progress))?;
    let baseline = options.baseline.as_deref().map(|text| baseline(&file, &spaces, text)).transpose()?;

    let clock = Clock::new(progress);
    let (mut rig, shaders) = selection.open_device(&clock)?;
    rig.cache = options.cache;
    let (device, conditions) = (rig.device().clone(), selection.conditions(rig.cache));
    let untried = |space: &Space| CaseSearch {
        case: space.case(),
        space: space.grid.len() as u64,
        ..Default::default()
    };
    let (seed, cases) = (seed.unwrap_or(DEFAULT_SEED), spaces.iter().map(untried).collect());
    let record = Tune {
        bench: Bench { date: results::now(), device, conditions, ..Bench::default() },
        search: Search { suite: file.name(), seed, cases, ..Search::default() },
    };
    let checkpoint = Checkpoint::new(options.checkpoint.clone());
    let (selection, file, spaces, clock) = (&selection, &file, &spaces[..], &clock);
    let mut tuner =
        Tuner { selection, file, spaces, baseline, schedule, clock, rig, shaders, record, checkpoint };
    if let Some((saved, path)) = saved.zip(options.resume.as_deref()) {
        tuner.resume(saved, path)?;
    }
    let ended = (0..spaces.len()).try_for_each(|case| Hunt::run(&mut tuner, case, &mut left));
    tuner.finish(ended)
}

impl Options {
    fn budget(&self) -> Option<Duration> {
        self.budget.or(self.trials.is_none().then_some(DEFAULT_BUDGET))
    }

    /// Ends the listing of the candidates, of which this share is done, at Ctrl-C or when the budget is spent on it.
    fn go_on_listing(&self, began: Instant, done: f64, progress: &dyn Progress) -> Result<()> {
        progress.advance((100.0 * done) as u64, 100, "% of the combinations held against `where`");
        if progress.cancelled() {
            return Err(Error::Interrupted);
        }
        let Some(budget) = self.budget().filter(|&budget| began.elapsed() > budget.max(LEAST_LISTING)) else {
            return Ok(());
        };
        Err(Error::Input(format!(
            "{}: the budget of {} ran out while `where` was being worked out for each combination; {:.0}% were done, so \
             all would take about {:.0} s. Raise --budget, list fewer values, or add conditions on the first parameters \
             alone, which rule out many combinations at once",
            self.file.display(),
            humantime::format_duration(budget),
            100.0 * done,
            began.elapsed().as_secs_f64() / done
        )))
    }

    fn allowance(&self) -> Result<Allowance> {
        if self.trials == Some(0) || self.budget.is_some_and(|budget| budget.is_zero()) {
            return Err(Error::Input("--budget and --trials must be more than 0".into()));
        }
        let trials = self.trials.and_then(|trials| trials.try_into().ok()).unwrap_or(usize::MAX);
        Ok(Allowance { end: self.budget().and_then(|budget| Instant::now().checked_add(budget)), trials })
    }

    fn selection(&self, seed: Option<u64>) -> Selection {
        let [least, most] = TIMEOUT_BOUNDS;
        let usual = self.budget().map(|budget| (budget.as_secs_f64() * TIMEOUT_SHARE).clamp(least, most));
        let mut selection = Selection {
            suite: Some(self.file.display().to_string()),
            compilers: Vec::from_iter(self.compiler),
            file: bench_file::Options { params: self.params.clone(), save_outputs: None },
            device: self.device.clone(),
            sanitize: self.sanitize,
            timeout: self.timeout.or(usual),
            worker: self.worker.clone(),
            ..Selection::default()
        };
        selection.cases.seed = seed;
        selection
    }
}

fn baseline(file: &BenchFile, spaces: &[Space], text: &str) -> Result<Tuned> {
    let refuse = |problem: &str| Error::Input(format!("--baseline {text}: {problem}"));
    let tuned = file.named(text).map_err(|problem| refuse(&problem))?;
    if !spaces.iter().any(|space| space.allows(&tuned)) {
        return Err(refuse("`where` rules it out; loosen that, or name another"));
    }
    Ok(tuned)
}

/// One run, over all its cases.
struct Tuner<'a> {
    selection: &'a Selection,
    file: &'a BenchFile,
    /// One for each of the record's cases.
    spaces: &'a [Space<'a>],
    /// The one that was named.
    baseline: Option<Tuned>,
    /// How the finalists are timed.
    schedule: Schedule,
    clock: &'a Clock<'a>,
    rig: Rig<'a>,
    shaders: Shaders<'a>,
    record: Tune,
    checkpoint: Checkpoint,
}

impl Tuner<'_> {
    fn entrant(&self, tuned: &Tuned, role: Role) -> Entrant {
        Entrant {
            arm: tuned.name.clone(),
            role,
            toolchain: self.selection.toolchains()[0],
            ..Entrant::default()
        }
    }

    /// A command with these arguments, on this run's data and device.
    fn command(&self, command: &str, mut arguments: Vec<String>) -> String {
        arguments.extend(
            self.selection.cases.seed.into_iter().flat_map(|seed| ["--seed".into(), seed.to_string()]),
        );
        arguments
            .extend((self.rig.cache == Cache::Cold && command == "bench").then(|| "--cache=cold".into()));
        self.selection.command(command, arguments, &self.selection.toolchains()[0])
    }

    /// The suite and the case, for messages.
    fn name(&self, case: usize) -> String {
        let search = &self.record.search;
        format!("{} {}", search.suite, search.cases[case].case).trim_end().into()
    }

    fn warn(&mut self, case: usize, warnings: impl IntoIterator<Item = String>) {
        let name = self.name(case);
        let warnings = warnings.into_iter().map(|warning| format!("{name}: {warning}"));
        results::add_new(&mut self.record.bench.warnings, warnings);
    }

    /// The record as it stands, with its totals and each case's best so far.
    fn so_far(&self) -> Tune {
        let Tune { bench, mut search } = self.record.clone();
        search.space = search.cases.iter().map(|case| case.space).sum();
        search.tried = search.cases.iter().map(|case| case.trials.len() as u64).sum();
        search.best = (0..self.spaces.len()).filter_map(|case| self.best(case)).collect();
        Tune { bench, search }
    }

    /// Trouble ends the run, but keeps whatever was tried.
    fn finish(self, ended: Result<()>) -> Result<Tune> {
        let mut record = self.so_far();
        let mut attempts = record.search.cases.iter().flat_map(|case| &case.trials).peekable();
        let stopped = match (ended, attempts.peek().copied()) {
            (Err(error), None) => return Err(error),
            (Ok(()), Some(first)) if attempts.all(|attempt| attempt.fate == Fate::Skipped) => {
                let (count, arm, why) =
                    (record.search.tried, &first.arm, first.message.clone().unwrap_or_default());
                return Err(Error::Input(format!(
                    "none of the {count} candidates that were tried can run; {arm}: {why}"
                )));
            }
            (ended, _) => ended.and_then(|()| self.rig.close()).err(),
        };
        record.bench.stopped = stopped.map(|error| error.to_string());
        Ok(record)
    }
}
