//! Checks each arm's output, times the arms against each other, and captures their statistics.
//!
//! These are the functions behind `vkarms bench`, `vkarms verify` and `vkarms run`. They take a bench file, as
//! [`crate::bench_file`] shows, or a built-in suite, as [`crate::suites`] shows. For data that you have in memory, use
//! an [`Experiment`](crate::Experiment).

pub(crate) mod record;
mod single_arm;
mod targets;
#[cfg(test)]
mod tests;
mod timing;

use self::record::ArmExtras;
pub use self::single_arm::{Output, run};
pub use self::timing::Timing;
pub use super::selection::Selection;
use crate::measure::{Harness, Mode};
use crate::plan::CaseArms;
use crate::results::{Bench, Cache};
use crate::{Progress, Result};

/// Verifies and times the selected arms. An arm whose output is wrong is recorded without a time.
pub fn bench(selection: &Selection, timing: &Timing, progress: &dyn Progress) -> Result<Bench> {
    let request = BenchRequest { selection, timing: Some(timing), keeps_outputs: false, progress };
    let (record, _extras) = request.run(|cache| selection.open(cache, progress))?;
    Ok(record)
}

/// Checks the selected arms' outputs, without timing them.
pub fn verify(selection: &Selection, progress: &dyn Progress) -> Result<Bench> {
    let request = BenchRequest { selection, timing: None, keeps_outputs: false, progress };
    let (record, _extras) = request.run(|cache| selection.open(cache, progress))?;
    Ok(record)
}

/// One run of `bench` or `verify`, whose cases the caller supplies.
pub(crate) struct BenchRequest<'a> {
    pub selection: &'a Selection,
    /// How to time the arms, or `None` to check them only.
    pub timing: Option<&'a Timing>,
    /// Whether to return each arm's outputs in its [`ArmExtras`].
    pub keeps_outputs: bool,
    pub progress: &'a dyn Progress,
}

impl<'a> BenchRequest<'a> {
    /// Runs the cases, and returns the record with an [`ArmExtras`] for each of its results.
    ///
    /// `open` must open the device and make the cases. It is called only after the timing options have been checked.
    pub fn run(
        self,
        open: impl FnOnce(Cache) -> Result<(Harness<'a>, Vec<CaseArms>)>,
    ) -> Result<(Bench, Vec<ArmExtras>)> {
        let Some(timing) = self.timing else {
            let (harness, cases) = open(Cache::Warm)?;
            return record::run_and_record(harness, cases, self.selection, &Mode::Check, self.keeps_outputs);
        };
        let mode = Mode::Time(timing.schedule()?);
        let offline_targets = targets::check_offline_targets(self.selection, timing, self.progress)?;

        let (harness, cases) = open(timing.cache)?;
        let (mut record, extras) =
            record::run_and_record(harness, cases, self.selection, &mode, self.keeps_outputs)?;
        if let Some(offline_targets) = offline_targets {
            targets::add_statistics(&mut record, &extras, &offline_targets, self.progress)?;
        }
        Ok((record, extras))
    }
}
