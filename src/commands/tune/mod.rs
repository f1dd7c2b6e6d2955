//! Searches the combinations of a bench file's parameters for the fastest one whose output is right.
//! `docs/tuning.md` describes the method.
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

// One run is a `Tuner`, which holds the device and the record. For each case it makes a `Searcher`, which goes through
// three steps: `opening` runs the reference and the baseline, the search tries one `batch` after another at the `pace`
// that the budget allows, and `finals` times the best candidates properly. `winner` and `importance` then draw the
// conclusions. `checkpoint` saves a search as it goes, and `resume` continues a saved one.
mod batch;
mod checkpoint;
mod clock;
mod finals;
mod importance;
mod job;
mod opening;
mod options;
mod pace;
mod resume;
mod searcher;
mod tuner;
mod winner;

use std::time::Instant;

use self::checkpoint::Checkpoint;
use self::clock::Clock;
use self::job::TuneJob;
pub use self::options::Options;
use self::pace::RemainingBudget;
use self::searcher::Searcher;
use self::tuner::Tuner;
use super::bench::Timing;
use crate::bench_file::{ArmVariant, BenchFile, Space};
use crate::measure::Mode;
use crate::plan::DEFAULT_SEED;
use crate::results::Tune;
use crate::{Error, Progress, Result};

/// Searches each case of a bench file, and then times the case's finalists against the baseline.
///
/// Cancelling `progress` ends the search, but the best candidates so far still get a few seconds to be timed.
pub fn tune(options: &Options, progress: &dyn Progress) -> Result<Tune> {
    let mut budget = options.start_budget()?;
    let saved = options.resume.as_deref().map(resume::load).transpose()?;
    let seed = options.seed.or(saved.as_ref().map(|saved| saved.search.seed));
    // The default seed is left unset, so that the commands that are printed do not spell it out.
    let selection = options.selection(seed.filter(|&seed| seed != DEFAULT_SEED));
    let schedule = Timing { iterations: options.iterations, ..Timing::default() }.schedule()?;

    let Some(path) = selection.bench_file() else {
        let path = options.file.display();
        return Err(Error::Input(format!("{path}: `tune` takes a bench file, whose name ends in .toml")));
    };
    let file = BenchFile::read(path, &selection.file)?;
    let listing_start = Instant::now();
    let spaces = file.spaces(&options.arms, &|done| options.poll_listing(listing_start, done, progress))?;
    let baseline = match &options.baseline {
        Some(text) => Some(parse_baseline(&file, &spaces, text)?),
        None => None,
    };

    let clock = Clock::new(progress);
    let harness = selection.open_device(options.cache, &clock)?;
    let job = TuneJob {
        selection: &selection,
        file: &file,
        spaces: &spaces,
        baseline,
        final_mode: Mode::Time(schedule),
        cache: options.cache,
    };
    let mut tuner = Tuner::new(&job, &clock, harness, Checkpoint::new(options.checkpoint.clone()));
    if let Some((saved, path)) = saved.zip(options.resume.as_deref()) {
        resume::restore(&mut tuner, saved, path)?;
    }

    let outcome = (0..spaces.len()).try_for_each(|case| tune_case(&mut tuner, case, &mut budget));
    tuner.finish(outcome)
}

/// Finds the combination that the text of `--baseline` names. It must be allowed in at least one case.
fn parse_baseline(file: &BenchFile, spaces: &[Space], text: &str) -> Result<ArmVariant> {
    let baseline = file
        .parse_variant(text)
        .map_err(|problem| Error::Input(format!("--baseline {text}: {problem}")))?;
    if !spaces.iter().any(|space| space.allows(&baseline)) {
        return Err(Error::Input(format!(
            "--baseline {text}: `where` rules it out; loosen that condition, or name another baseline"
        )));
    }
    Ok(baseline)
}

/// Searches the case with this index and times its finalists, on the case's share of `budget`.
fn tune_case(tuner: &mut Tuner, case: usize, budget: &mut RemainingBudget) -> Result<()> {
    let clock = tuner.clock;
    let is_last_case = case + 1 == tuner.job.spaces.len();
    let limits = tuner.harness.device().limits.clone();
    tuner.harness.begin_series();

    let mut searcher = Searcher::new(tuner, case, budget, &limits)?;
    opening::run(&mut searcher)?;
    match searcher.search() {
        // The search is also interrupted when it reaches its deadline, which is a normal end.
        Ok(()) | Err(Error::Interrupted) => budget.trials = budget.trials.saturating_sub(searcher.pace.tried),
        Err(error) => return Err(error),
    }
    let was_search_interrupted = clock.is_interrupted();

    finals::run(&mut searcher)?;
    tuner.end_case()?;

    // A Ctrl-C that came only during the last case's finals has cost nothing.
    if was_search_interrupted || (!is_last_case && clock.is_interrupted()) {
        return Err(Error::Interrupted);
    }
    Ok(())
}
