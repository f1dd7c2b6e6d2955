//! The state that one run of `tune` keeps across its cases: the device, and the record as it grows.

use std::time::Instant;

use super::checkpoint::Checkpoint;
use super::clock::Clock;
use super::job::TuneJob;
use super::winner::find_winner;
use crate::commands::bench::record::{add_device_measurements, empty_record};
use crate::commands::recorder::Recorder;
use crate::measure::Harness;
use crate::plan::DEFAULT_SEED;
use crate::results::{Attempt, Bench, CaseSearch, Fate, Search, Tune, hazard_sources};
use crate::{Error, Progress, Result};

/// One run of `tune`. It holds the record in three pieces, which [`Self::record_so_far`] puts together.
pub struct Tuner<'a> {
    pub job: &'a TuneJob<'a>,
    pub clock: &'a Clock<'a>,
    pub harness: Harness<'a>,
    /// The record's warnings, errors and rows of statistics.
    pub recorder: Recorder,
    /// The record's device and conditions, and the finalists' results.
    pub bench: Bench,
    /// The record's trials for each case, without the totals and the winners.
    pub search: Search,
    pub checkpoint: Checkpoint,
}

impl<'a> Tuner<'a> {
    pub fn new(
        job: &'a TuneJob<'a>,
        clock: &'a Clock<'a>,
        harness: Harness<'a>,
        checkpoint: Checkpoint,
    ) -> Self {
        let seed = job.selection.cases.seed.unwrap_or(DEFAULT_SEED);
        let mut search = Search { suite: job.file.name(), seed, ..Search::default() };
        for space in job.spaces {
            let size = space.grid.len() as u64;
            search
                .cases
                .push(CaseSearch { case: space.case(), space: size, ..CaseSearch::default() });
        }

        let recorder = Recorder::new(&harness);
        let bench = empty_record(&harness, job.selection);
        Self { job, clock, harness, recorder, bench, search, checkpoint }
    }

    /// The suite's name and a case's parameters, for use in messages.
    pub fn case_name(&self, case: usize) -> String {
        let name = format!("{} {}", self.search.suite, self.search.cases[case].case);
        name.trim_end().into()
    }

    /// Records a warning about the case with this index.
    pub fn warn(&mut self, case: usize, warning: &str) {
        let name = self.case_name(case);
        self.recorder.warnings.add_at(&name, warning);
    }

    /// Frees the current case's buffers, and then measures the device's bandwidth, which needs that memory.
    pub fn end_case(&mut self) -> Result<()> {
        self.harness.end_series();
        add_device_measurements(&mut self.bench, &mut self.harness)
    }

    pub fn save_checkpoint_if_due(&mut self) {
        if self.checkpoint.is_due() {
            self.save_checkpoint();
        }
    }

    /// Saves the search so far. A failure to save costs only the checkpoints, so it is a warning and the search goes
    /// on.
    pub fn save_checkpoint(&mut self) {
        let has_trials = self.search.cases.iter().any(|case| !case.trials.is_empty());
        if !has_trials || self.checkpoint.path.is_none() {
            return;
        }
        let start = Instant::now();
        let record = self.record_so_far();
        if let Err(error) = self.checkpoint.save(record, start) {
            self.clock
                .notice(&format!("warning: the search cannot be saved as it goes: {error}"));
        }
    }

    /// The whole record as it stands, with its totals and each case's winner so far.
    fn record_so_far(&self) -> Tune {
        let envelope = self.recorder.envelope_so_far();
        let mut bench = Bench { envelope, pipelines: self.recorder.pipelines.clone(), ..self.bench.clone() };
        let attempts = self.search.cases.iter().flat_map(|case| &case.trials);
        bench
            .sources
            .extend(hazard_sources(attempts.flat_map(|attempt| &attempt.hazards)));
        bench
            .sources
            .extend(hazard_sources(self.bench.results.iter().flat_map(|result| &result.hazards)));

        let mut search = self.search.clone();
        search.space = search.cases.iter().map(|case| case.space).sum();
        search.tried = search.cases.iter().map(|case| case.trials.len() as u64).sum();
        let cases = self.job.spaces.iter().zip(&self.search.cases);
        search.best = cases
            .filter_map(|(space, case)| find_winner(self.job, space, case, &bench))
            .collect();
        Tune { bench, search }
    }

    /// Ends the run, whose cases came to this `outcome`, and returns its record.
    ///
    /// An error after the first trial goes into the record, so that the trials are not lost. The run fails only if
    /// nothing was tried, or if no candidate could run.
    pub fn finish(self, outcome: Result<()>) -> Result<Tune> {
        let mut record = self.record_so_far();
        let attempts: Vec<&Attempt> = record.search.cases.iter().flat_map(|case| &case.trials).collect();

        let stopped_by = match outcome {
            Err(error) if attempts.is_empty() => return Err(error),
            Err(error) => Some(error),
            Ok(()) => {
                if let Some(first) = attempts.first()
                    && attempts.iter().all(|attempt| attempt.fate == Fate::Skipped)
                {
                    return Err(Error::Input(format!(
                        "none of the {} candidates that were tried can run; {}: {}",
                        record.search.tried,
                        first.arm,
                        first.message.as_deref().unwrap_or_default()
                    )));
                }
                self.harness.close().err()
            }
        };
        record.bench.stopped = stopped_by.map(|error| error.to_string());
        Ok(record)
    }
}
