//! How `bench` times its arms.

use std::path::PathBuf;

use crate::measure::{Schedule, TimestampSplit};
use crate::results::Cache;
use crate::{Error, Result};

/// Far more iterations than any estimate gains from. Every sample is kept, so there is a limit.
const MOST_ITERATIONS: u32 = 100_000;

/// How to time.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Timing {
    /// Samples of each arm. Default: 20 to 500 on a GPU, by the case's cost.
    pub iterations: Option<u32>,
    /// The state of the caches at the start of each sample.
    pub cache: Cache,
    /// Also time each dispatch, in a run of its own.
    pub steps: bool,
    /// Also compile each arm for these GPUs that are not here, as `stats` does, and show that beside its time.
    pub targets: Vec<String>,
    /// The manifest of your own RADV, or of the driver for --shim.
    pub icd: Option<PathBuf>,
    /// Your own DRM shim.
    pub shim: Option<PathBuf>,
}

impl Timing {
    pub(crate) fn schedule(&self) -> Result<Schedule> {
        if let Some(count) = self.iterations.filter(|count| !(1..=MOST_ITERATIONS).contains(count)) {
            return Err(Error::Input(format!("--iterations is {count}; give 1 to {MOST_ITERATIONS}")));
        }
        let splits = [TimestampSplit::Whole, TimestampSplit::Phases]
            .into_iter()
            .chain(self.steps.then_some(TimestampSplit::Passes))
            .collect();
        Ok(Schedule { iterations: self.iterations.map(|count| count as usize), splits, floor: false })
    }
}
