//! One run of `tune`, over all its cases: its device, and its record as it grows.

use super::best::best;
use super::checkpoint::Checkpoint;
use super::clock::Clock;
use super::job::TuneJob;
use crate::commands::bench::record::{add_conditions, blank};
use crate::commands::recorder::Recorder;
use crate::measure::Harness;
use crate::plan::DEFAULT_SEED;
use crate::results::{Bench, CaseSearch, Fate, Search, Tune};
use crate::{Error, Progress, Result};

pub struct Tuner<'a> {
    pub job: &'a TuneJob<'a>,
    pub clock: &'a Clock<'a>,
    pub harness: Harness<'a>,
    pub recorder: Recorder,
    /// The finalists' results, without what the recorder holds.
    pub bench: Bench,
    /// Without its totals and its winners.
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
        let mut search = Search { suite: job.file.name(), ..Search::default() };
        search.seed = job.selection.cases.seed.unwrap_or(DEFAULT_SEED);
        for space in job.spaces {
            let size = space.grid.len() as u64;
            search
                .cases
                .push(CaseSearch { case: space.case(), space: size, ..CaseSearch::default() });
        }
        let recorder = Recorder::new(harness.device());
        let bench = blank(&harness, job.selection);
        Self { job, clock, harness, recorder, bench, search, checkpoint }
    }

    /// The suite and the case, for messages.
    pub fn name(&self, case: usize) -> String {
        format!("{} {}", self.search.suite, self.search.cases[case].case)
            .trim_end()
            .into()
    }

    pub fn warn(&mut self, case: usize, warning: &str) {
        let name = self.name(case);
        self.recorder.warnings.add_at(&name, warning);
    }

    /// Frees the case's buffers, which makes room for measuring the device's bandwidth.
    pub fn end_case(&mut self) -> Result<()> {
        self.harness.end_series();
        add_conditions(&mut self.bench, &mut self.harness.rig)
    }

    pub fn save_if_due(&mut self) {
        if self.checkpoint.is_due() {
            self.save();
        }
    }

    /// A failure costs only the checkpoints, so the search goes on.
    pub fn save(&mut self) {
        let has_tried = self.search.cases.iter().any(|case| !case.trials.is_empty());
        if !has_tried || self.checkpoint.path.is_none() {
            return;
        }
        let began = std::time::Instant::now();
        let record = self.so_far();
        if let Err(error) = self.checkpoint.save(record, began) {
            self.clock
                .notice(&format!("warning: the search cannot be saved as it goes: {error}"));
        }
    }

    /// The record as it stands, with its totals and each case's best so far.
    fn so_far(&self) -> Tune {
        let envelope = self.recorder.envelope_so_far();
        let bench = Bench { envelope, pipelines: self.recorder.pipelines.clone(), ..self.bench.clone() };
        let mut search = self.search.clone();
        search.space = search.cases.iter().map(|case| case.space).sum();
        search.tried = search.cases.iter().map(|case| case.trials.len() as u64).sum();
        let cases = self.job.spaces.iter().zip(&self.search.cases);
        search.best = cases.filter_map(|(space, case)| best(self.job, space, case, &bench)).collect();
        Tune { bench, search }
    }

    /// Trouble ends the run, but keeps whatever was tried.
    pub fn finish(self, ended: Result<()>) -> Result<Tune> {
        let mut record = self.so_far();
        let mut attempts = record.search.cases.iter().flat_map(|case| &case.trials).peekable();
        let stopped = match (ended, attempts.peek().copied()) {
            (Err(error), None) => return Err(error),
            (Ok(()), Some(first)) if attempts.all(|attempt| attempt.fate == Fate::Skipped) => {
                return Err(Error::Input(format!(
                    "none of the {} candidates that were tried can run; {}: {}",
                    record.search.tried,
                    first.arm,
                    first.message.as_deref().unwrap_or_default()
                )));
            }
            (ended, _) => ended.and_then(|()| self.harness.close()).err(),
        };
        record.bench.stopped = stopped.map(|error| error.to_string());
        Ok(record)
    }
}
