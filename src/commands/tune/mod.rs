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

/// Searches each case, and then times its finalists against the baseline. Once `progress` is cancelled, the finalists so
/// far still get a few seconds.
pub fn tune(options: &Options, progress: &dyn Progress) -> Result<Tune> {
    let mut left = options.allowance()?;
    let saved = options.resume.as_deref().map(resume::read).transpose()?;
    let seed = options.seed.or(saved.as_ref().map(|saved| saved.search.seed));
    let selection = options.selection(seed.filter(|&seed| seed != DEFAULT_SEED));
    let schedule = Timing { iterations: options.iterations, ..Timing::default() }.schedule()?;
    let Some(path) = selection.bench_file() else {
        let path = options.file.display();
        return Err(Error::Input(format!("{path}: `tune` takes a bench file, whose name ends in .toml")));
    };
    let file = BenchFile::read(path, &selection.file)?;
    let began = Instant::now();
    let spaces = file.spaces(&options.arms, &|done| options.go_on_listing(began, done, progress))?;
    let baseline = options
        .baseline
        .as_deref()
        .map(|text| baseline(&file, &spaces, text))
        .transpose()?;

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
        resume::take_up(&mut tuner, saved, path)?;
    }
    let ended = (0..spaces.len()).try_for_each(|case| tune_case(&mut tuner, case, &mut left));
    tuner.finish(ended)
}

fn baseline(file: &BenchFile, spaces: &[Space], text: &str) -> Result<ArmVariant> {
    let refuse = |problem: &str| Error::Input(format!("--baseline {text}: {problem}"));
    let tuned = file.typed(text).map_err(|problem| refuse(&problem))?;
    if !spaces.iter().any(|space| space.allows(&tuned)) {
        return Err(refuse("`where` rules it out; loosen that, or name another"));
    }
    Ok(tuned)
}

/// Searches a case and times its finalists, with its share of what is `left`.
fn tune_case(tuner: &mut Tuner, case: usize, left: &mut RemainingBudget) -> Result<()> {
    let clock = tuner.clock;
    let is_last = case + 1 == tuner.job.spaces.len();
    let limits = tuner.harness.device().limits.clone();
    tuner.harness.begin_series();
    let mut searcher = Searcher::new(tuner, case, left, &limits)?;
    opening::open(&mut searcher)?;
    match searcher.search() {
        // The deadline interrupts a search too.
        Ok(()) | Err(Error::Interrupted) => left.trials = left.trials.saturating_sub(searcher.pace.tried),
        Err(error) => return Err(error),
    }
    let was_cut_short = clock.is_interrupted();
    finals::run(&mut searcher)?;
    tuner.end_case()?;
    if was_cut_short || !is_last && clock.is_interrupted() {
        return Err(Error::Interrupted);
    }
    Ok(())
}
