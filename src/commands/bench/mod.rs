//! The harness: checks each arm's output, times the arms against each other, and captures their
//! statistics.
//!
//! ```
//! use vkarms::bench::{Selection, Timing, bench};
//!
//! let mut selection = Selection::default();
//! selection.suite = Some("lights".into());
//! selection.arms = vec!["A0".into(), "A2".into()];
//! selection.cases.lights.resolution = vec!["320x180".parse()?];
//! selection.cases.lights.lights = vec![16];
//!
//! let record = bench(&selection, &Timing::default(), &())?;
//! assert!(record.all_verified());
//! for result in &record.results {
//!     println!("{}: {:?} µs on {}", result.arm, result.time.p10_us, record.device.name);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub(super) mod record;
mod run;
mod targets;
#[cfg(test)]
pub(super) mod tests;

use std::path::PathBuf;

pub(crate) use self::run::run_with_progress;
pub use self::run::{Output, run};
pub use super::selection::Selection;
use crate::measure::{Schedule, Split};
use crate::results::{Bench, Cache};
use crate::{Error, Progress, Result};

/// Far more iterations than any estimate gains from. Every sample is kept, so there is a limit.
const MOST_ITERATIONS: u32 = 100_000;

/// How to time.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Timing")]
#[non_exhaustive]
pub struct Timing {
    /// Samples of each arm [default: 20 to 500 on a GPU, by the case's cost]
    #[arg(long, value_name = "N")]
    pub iterations: Option<u32>,
    /// The state of the caches at the start of each sample
    #[arg(long, value_enum, value_name = "STATE", default_value_t)]
    pub cache: Cache,
    /// Also time each dispatch, in a run of its own
    #[arg(long)]
    pub steps: bool,
    /// Also compile each arm for these GPUs that are not here, as `stats` does, and show that beside its time
    #[arg(long = "target", value_name = "NAME,...", value_delimiter = ',', help_heading = "Targets")]
    pub targets: Vec<String>,
    /// The manifest of your own RADV, or of the driver for --shim
    #[arg(long, value_name = "FILE.json", help_heading = "Targets", requires = "targets")]
    pub icd: Option<PathBuf>,
    /// Your own DRM shim
    #[arg(long, value_name = "FILE.so", help_heading = "Targets", requires = "targets")]
    pub shim: Option<PathBuf>,
}

impl Timing {
    pub(crate) fn schedule(&self) -> Result<Schedule> {
        if let Some(count) = self.iterations.filter(|count| !(1..=MOST_ITERATIONS).contains(count)) {
            return Err(Error::Input(format!("--iterations is {count}; give 1 to {MOST_ITERATIONS}")));
        }
        let splits =
            [Split::Whole, Split::Phases].into_iter().chain(self.steps.then_some(Split::Passes)).collect();
        Ok(Schedule { iterations: self.iterations.map(|count| count as usize), splits, floor: false })
    }
}

/// Verifies and times the selected arms. An arm whose output is wrong is recorded without a time.
pub fn bench(selection: &Selection, timing: &Timing, progress: &dyn Progress) -> Result<Bench> {
    let schedule = timing.schedule()?;
    let targets = targets::open(selection, timing, progress)?;
    let (mut rig, shaders, lineups) = selection.open(progress)?;
    rig.cache = timing.cache;
    let (mut record, pipelines) = record::make(rig, shaders, lineups, selection, Some(&schedule))?;
    if let Some(targets) = targets {
        targets::add(&mut record, &pipelines, &targets, progress)?;
    }
    Ok(record)
}

/// Checks the selected arms' outputs, without timing them.
pub fn verify(selection: &Selection, progress: &dyn Progress) -> Result<Bench> {
    let (rig, shaders, lineups) = selection.open(progress)?;
    Ok(record::make(rig, shaders, lineups, selection, None)?.0)
}
