//! Compares two saved results, and decides whether any change is a regression. It needs no device.
//! `docs/gate.md` describes the command.

// A row is one compiled shader, or one arm in one case. `pipelines` compares the rows of statistics, and `times` the
// arms. Before that, `renaming` and `paths` work out which targets and files of the two runs are the same, and `keys`
// what matches a row to a row. All of them write into the `Diff` through the methods in `changes`.
mod changes;
mod figures;
mod keys;
mod omissions;
mod paths;
mod pipelines;
mod renaming;
mod times;

use crate::results::Document;
pub use crate::results::{Change, Diff, Figure, Total};
use crate::{Error, Result};

/// How much worse a row may get before it is a regression.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Thresholds {
    /// Fail if a row's registers grow by more than this percentage. Default: no limit.
    pub max_register_growth: Option<f64>,
    /// Fail if a row's code grows by more than this percentage. Default: no limit.
    pub max_code_growth: Option<f64>,
    /// Fail if a row's scratch for each thread grows by more than this many bytes.
    pub max_scratch_growth: u64,
    /// Fail if a row spills more than this many further registers.
    pub max_spill_growth: u64,
    /// Fail if a row's occupancy falls by more than this many percentage points.
    pub max_occupancy_drop: f64,
    /// Fail on a CPU driver's times too, as giving --max-slowdown does.
    pub cpu_times: bool,
    /// Fail if an arm slows by more than this percentage, and by more than the noise.
    pub max_slowdown: f64,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            max_register_growth: None,
            max_code_growth: None,
            max_scratch_growth: 0,
            max_spill_growth: 0,
            max_occupancy_drop: 0.0,
            cpu_times: false,
            // Clocks and temperature differ between two runs, which neither run's samples can show.
            max_slowdown: 5.0,
        }
    }
}

/// Compares two results of `stats`, two of `capture`, or two of `bench`, `verify` or `profile`.
pub fn diff(old: &Document, new: &Document, thresholds: &Thresholds) -> Result<Diff> {
    use Document::{Bench, Capture, Profile, Stats, Verify};

    let mut diff = Diff::default();
    match (old, new) {
        (Stats(old), Stats(new)) => {
            pipelines::compare_stats(&mut diff, old, new, thresholds);
            diff.check_completeness(old.stopped.as_deref(), new.stopped.as_deref());
        }
        (Capture(old), Capture(new)) => {
            pipelines::compare_stats(&mut diff, &old.stats(), &new.stats(), thresholds);
            diff.check_completeness(old.stopped.as_deref(), new.stopped.as_deref());
        }
        (Bench(old) | Verify(old) | Profile(old), Bench(new) | Verify(new) | Profile(new)) => {
            diff.compare_devices(&old.device, &new.device);
            times::compare_arms(&mut diff, old, new, thresholds);
            pipelines::compare_benches(&mut diff, old, new, thresholds);
            diff.check_completeness(old.stopped.as_deref(), new.stopped.as_deref());
        }
        _ => {
            return Err(Error::Input(
                "only two results of `stats`, two of `bench` or two of `capture` can be compared".into(),
            ));
        }
    }

    // Regressions come first.
    diff.changes.sort_by_key(|change| !change.regression);
    Ok(diff)
}
