//! The options for how `bench` times its arms.

use std::path::PathBuf;

use crate::measure::{Schedule, TimestampSplit};
use crate::results::Cache;
use crate::{Error, Result};

/// The limit on `--iterations`. Every sample is kept in memory, and no estimate gains from nearly this many.
const MAX_ITERATIONS: u32 = 100_000;

/// How to time the arms.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Timing {
    /// Samples of each arm. Default: 20 to 500 on a GPU, by the case's cost.
    pub iterations: Option<u32>,
    /// The state of the caches at the start of each sample.
    pub cache: Cache,
    /// Also time each dispatch, in a run of its own.
    pub steps: bool,
    /// Also compile each arm for these offline targets, as `stats` does, and show the statistics beside its time.
    pub targets: Vec<String>,
    /// The ICD manifest of your own RADV, or of the driver for --shim, to use for those targets.
    pub icd: Option<PathBuf>,
    /// Your own DRM shim, to use for those targets.
    pub shim: Option<PathBuf>,
}

impl Timing {
    /// Checks these options, and turns them into the harness's schedule.
    pub(crate) fn schedule(&self) -> Result<Schedule> {
        if let Some(count) = self.iterations.filter(|count| !(1..=MAX_ITERATIONS).contains(count)) {
            return Err(Error::Input(format!("--iterations is {count}; give 1 to {MAX_ITERATIONS}")));
        }
        let mut splits = vec![TimestampSplit::Whole, TimestampSplit::Phases];
        if self.steps {
            splits.push(TimestampSplit::Passes);
        }
        Ok(Schedule { iterations: self.iterations.map(|count| count as usize), splits, times_floor: false })
    }
}
