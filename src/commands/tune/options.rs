//! The options of `tune`, and the budget and the selection that follow from them before a device is opened.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::pace::RemainingBudget;
use crate::commands::selection::Selection;
use crate::results::Cache;
use crate::{DeviceOptions, Error, Progress, Result, Toolchain, bench_file};

const DEFAULT_BUDGET: Duration = Duration::from_secs(60);
/// Listing the candidates may take this long however small the budget is, so that any budget can run the baseline.
const MIN_LISTING_TIME: Duration = Duration::from_secs(1);
/// The default timeout is this share of the budget, which is what a kernel that never ends can then use up.
const TIMEOUT_SHARE: f64 = 0.25;
const MIN_TIMEOUT_SECONDS: f64 = 10.0;
const MAX_TIMEOUT_SECONDS: f64 = 120.0;

/// What to tune, and for how long.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// A bench file, whose parameters span the space.
    pub file: PathBuf,
    /// Stop after this long, such as 90s or 10m. Default: 60s, unless --trials is given.
    pub budget: Option<Duration>,
    /// Stop after trying this many candidates, over all cases.
    pub trials: Option<u64>,
    /// The configuration in use today, as ARM or ARM:NAME=VALUE,.... Default: the reference, or the first.
    pub baseline: Option<String>,
    /// Go on from a search that was saved with -o FILE.json.
    pub resume: Option<PathBuf>,
    /// The seed of the search and of the random data. Default: 1.
    pub seed: Option<u64>,
    /// The arms to search. Default: all that are not approximate.
    pub arms: Vec<String>,
    /// Replace a parameter's values, as in tile=8,16,32.
    pub params: Vec<String>,
    /// The compiler of WGSL: naga or tint. Default: naga.
    pub compiler: Option<Toolchain>,
    /// Samples of each finalist. Default: 20 to 500 on a GPU, by the case's cost.
    pub iterations: Option<u32>,
    /// The state of the caches at the start of each sample.
    pub cache: Cache,
    /// Which device to use, and how to open it.
    pub device: DeviceOptions,
    /// Look for races in every workgroup, and not only in a sample.
    pub sanitize: bool,
    /// Give up on a candidate if one compile or one run of it takes this many seconds. Default: a quarter of the
    /// budget, from 10 to 120.
    pub timeout: Option<f64>,
    /// The `vkarms` program to compile and run shaders in, as for [`Selection::worker`]. With `None`, a candidate that
    /// crashes or hangs ends the search.
    pub worker: Option<PathBuf>,
    /// Where to save the search every few seconds, so that it can be resumed if the process dies.
    pub checkpoint: Option<PathBuf>,
}

impl Options {
    /// The time that the run may take, or `None` if only the number of trials limits it.
    fn time_budget(&self) -> Option<Duration> {
        if self.budget.is_none() && self.trials.is_none() { Some(DEFAULT_BUDGET) } else { self.budget }
    }

    /// Shows the progress of listing the candidates, where `done` goes from 0 to 1. Returns an error, which ends the
    /// listing, after Ctrl-C or once the listing has taken the whole budget.
    pub(super) fn poll_listing(&self, start: Instant, done: f64, progress: &dyn Progress) -> Result<()> {
        progress.advance((100.0 * done) as u64, 100, "% of the combinations checked against `where`");
        if progress.cancelled() {
            return Err(Error::Interrupted);
        }
        if let Some(budget) = self.time_budget()
            && start.elapsed() > budget.max(MIN_LISTING_TIME)
        {
            return Err(Error::Input(format!(
                "{}: the budget of {} ran out while `where` was being worked out for each combination; {:.0}% were done, \
                 so all would take about {:.0} s. Raise --budget, list fewer values, or add conditions on the first \
                 parameters alone, which rule out many combinations at once",
                self.file.display(),
                humantime::format_duration(budget),
                100.0 * done,
                start.elapsed().as_secs_f64() / done
            )));
        }
        Ok(())
    }

    /// The budget of the whole run, whose time counts from this call.
    pub(super) fn start_budget(&self) -> Result<RemainingBudget> {
        if self.trials == Some(0) || self.budget.is_some_and(|budget| budget.is_zero()) {
            return Err(Error::Input("--budget and --trials must be more than 0".into()));
        }
        let end = self.time_budget().and_then(|budget| Instant::now().checked_add(budget));
        let trials = self.trials.and_then(|trials| trials.try_into().ok()).unwrap_or(usize::MAX);
        Ok(RemainingBudget { end, trials })
    }

    /// The file, compiler and device of these options, in the form that the other commands take.
    pub(super) fn selection(&self, seed: Option<u64>) -> Selection {
        let default_timeout = self.time_budget().map(|budget| {
            (budget.as_secs_f64() * TIMEOUT_SHARE).clamp(MIN_TIMEOUT_SECONDS, MAX_TIMEOUT_SECONDS)
        });
        let mut selection = Selection {
            suite: Some(self.file.display().to_string()),
            compilers: self.compiler.as_slice().to_vec(),
            file: bench_file::Options { params: self.params.clone(), save_outputs: None },
            device: self.device.clone(),
            sanitize: self.sanitize,
            timeout: self.timeout.or(default_timeout),
            worker: self.worker.clone(),
            ..Selection::default()
        };
        selection.cases.seed = seed;
        selection
    }
}
