//! What `tune` is asked, and what follows from that before a device is opened.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::pace::RemainingBudget;
use crate::commands::selection::Selection;
use crate::results::Cache;
use crate::{DeviceOptions, Error, Progress, Result, Toolchain, bench_file};

const DEFAULT_BUDGET: Duration = Duration::from_secs(60);
/// Even the least budget runs the baseline, so listing the candidates always gets this long.
const LEAST_LISTING: Duration = Duration::from_secs(1);
/// A kernel that never ends may use up this share of the budget, within these bounds in seconds.
const TIMEOUT_SHARE: f64 = 0.25;
const TIMEOUT_BOUNDS: [f64; 2] = [10.0, 120.0];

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
    /// The device.
    pub device: DeviceOptions,
    /// Look for races in every workgroup, and not only in a sample.
    pub sanitize: bool,
    /// Give up on a candidate if one compile or one run of it takes this long. Default: a quarter of the budget, from
    /// 10 to 120.
    pub timeout: Option<f64>,
    /// As [`Selection::worker`]. With `None`, a candidate that crashes or hangs ends the search.
    pub worker: Option<PathBuf>,
    /// Where to save the search every few seconds, so that it can be resumed if the process dies.
    pub checkpoint: Option<PathBuf>,
}

impl Options {
    fn budget(&self) -> Option<Duration> {
        self.budget.or(self.trials.is_none().then_some(DEFAULT_BUDGET))
    }

    /// Ends the listing of the candidates, of which this share is done, at Ctrl-C or when the budget is spent on it.
    pub(super) fn go_on_listing(&self, began: Instant, done: f64, progress: &dyn Progress) -> Result<()> {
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

    pub(super) fn allowance(&self) -> Result<RemainingBudget> {
        if self.trials == Some(0) || self.budget.is_some_and(|budget| budget.is_zero()) {
            return Err(Error::Input("--budget and --trials must be more than 0".into()));
        }
        let trials = self.trials.and_then(|trials| trials.try_into().ok()).unwrap_or(usize::MAX);
        Ok(RemainingBudget {
            end: self.budget().and_then(|budget| Instant::now().checked_add(budget)),
            trials,
        })
    }

    pub(super) fn selection(&self, seed: Option<u64>) -> Selection {
        let [least, most] = TIMEOUT_BOUNDS;
        let usual = self
            .budget()
            .map(|budget| (budget.as_secs_f64() * TIMEOUT_SHARE).clamp(least, most));
        let mut selection = Selection {
            suite: Some(self.file.display().to_string()),
            compilers: self.compiler.into_iter().collect(),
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
