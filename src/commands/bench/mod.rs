//! Checks each arm's output, times the arms against each other, and captures their statistics.
//!
//! It runs what the command line runs: a bench file, as [`crate::bench_file`] shows, or a built-in suite, as
//! [`crate::suites`] does. For data of your own, use an [`Experiment`](crate::Experiment).

pub(crate) mod record;
mod run;
mod targets;
#[cfg(test)]
mod tests;
mod timing;

use self::record::ArmExtras;
pub use self::run::{Output, run};
pub use self::timing::Timing;
pub use super::selection::Selection;
use crate::measure::{Harness, Mode};
use crate::plan::CaseArms;
use crate::results::{Bench, Cache};
use crate::{Progress, Result};

/// Verifies and times the selected arms. An arm whose output is wrong is recorded without a time.
pub fn bench(selection: &Selection, timing: &Timing, progress: &dyn Progress) -> Result<Bench> {
    let request = BenchRequest { selection, timing: Some(timing), keeps_outputs: false, progress };
    Ok(request.run(|cache| selection.open(cache, progress))?.0)
}

/// Checks the selected arms' outputs, without timing them.
pub fn verify(selection: &Selection, progress: &dyn Progress) -> Result<Bench> {
    let request = BenchRequest { selection, timing: None, keeps_outputs: false, progress };
    Ok(request.run(|cache| selection.open(cache, progress))?.0)
}

/// A run of `bench`, or with no timing of `verify`.
pub(crate) struct BenchRequest<'a> {
    pub selection: &'a Selection,
    pub timing: Option<&'a Timing>,
    pub keeps_outputs: bool,
    pub progress: &'a dyn Progress,
}

impl<'a> BenchRequest<'a> {
    /// `open` opens the device and makes the cases. Returns the record, and what was kept of each of its results.
    pub fn run(
        self,
        open: impl FnOnce(Cache) -> Result<(Harness<'a>, Vec<CaseArms>)>,
    ) -> Result<(Bench, Vec<ArmExtras>)> {
        let Some(timing) = self.timing else {
            let (harness, lineups) = open(Cache::Warm)?;
            return record::make(harness, lineups, self.selection, &Mode::Check, self.keeps_outputs);
        };
        let mode = Mode::Time(timing.schedule()?);
        let targets = targets::open(self.selection, timing, self.progress)?;
        let (harness, lineups) = open(timing.cache)?;
        let (mut record, kept) = record::make(harness, lineups, self.selection, &mode, self.keeps_outputs)?;
        if let Some(targets) = targets {
            targets::add(&mut record, &kept, &targets, self.progress)?;
        }
        Ok((record, kept))
    }
}
