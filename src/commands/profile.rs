//! Says why each arm takes the time that it does: what bounds it, and what each of its source lines costs.
//!
//! This is the function behind `vkarms profile`. It takes what [`bench`](crate::bench::bench) takes, and returns the same
//! record with a [`profile`](crate::results::Measurement::profile) for each arm.

use super::bench::{BenchRequest, Selection, Timing};
use crate::results::Bench;
use crate::{Error, Progress, Result, WorkerPlace};

/// The widths of subgroup that the model knows.
const LANES: [u32; 2] = [32, 64];

/// What to profile, and for which GPUs the model is to answer.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The arms, their cases and the device.
    pub selection: Selection,
    /// How to time the arms.
    pub timing: Timing,
    /// The width of the subgroups for which the model answers: 32 or 64. Default: 64 on a device whose subgroups are
    /// that wide, and otherwise 32.
    pub lanes: Option<u32>,
}

/// Verifies and times the selected arms, and profiles those that are right.
pub fn profile(options: &Options, progress: &dyn Progress) -> Result<Bench> {
    let Options { selection, timing, lanes } = options;
    if let Some(lanes) = lanes.filter(|lanes| !LANES.contains(lanes)) {
        return Err(Error::Input(format!("--lanes is {lanes}; give 32 or 64")));
    }
    WorkerPlace::only_one(&selection.places, "profile")?;

    let request = BenchRequest { selection, timing: Some(timing), keeps_outputs: false, progress };
    let (record, _extras) = request.run(|cache| {
        let (mut harness, cases) = selection.open(cache, progress)?;
        harness.session.enable_profiling(*lanes);
        Ok((harness, cases))
    })?;
    Ok(record)
}
