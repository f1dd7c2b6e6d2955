//! Runs a command's cases on the harness, and collects the parts that every record of arms has: the envelope, with its
//! warnings and problems, and the rows of statistics. The command itself decides what a result looks like.

use indexmap::{IndexMap, IndexSet};

use crate::measure::{ArmOutcome, ArmRun, Harness, Mode, Task, TaskError, TaskResults};
use crate::plan::{CaseArms, Workload};
use crate::results::{Envelope, Measurement, Pipeline, Problem};
use crate::shader::Toolchain;
use crate::suites;
use crate::words::listed;
use crate::{Error, Result};

/// A run's warnings. Each is kept once, with all the places that it is about, such as cases or targets.
#[derive(Clone, Default)]
pub struct Warnings {
    places_by_warning: IndexMap<String, IndexSet<String>>,
}

impl Warnings {
    /// Adds a warning that is about no place in particular.
    pub fn add(&mut self, warning: String) {
        self.places_by_warning.entry(warning).or_default();
    }

    pub fn add_at(&mut self, place: &str, warning: &str) {
        self.places_by_warning.entry(warning.into()).or_default().insert(place.into());
    }

    /// One line for each warning, which starts with the warning's places.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (warning, places) in &self.places_by_warning {
            if places.is_empty() {
                lines.push(warning.clone());
            } else {
                lines.push(format!("{}: {warning}", listed(places)));
            }
        }
        lines
    }
}

/// The common parts of a record, while they are being collected.
pub struct Recorder {
    /// The envelope without its warnings, which [`Self::envelope_so_far`] adds.
    pub envelope: Envelope,
    pub warnings: Warnings,
    /// The distinct rows of statistics, which measurements refer to by index.
    pub pipelines: Vec<Pipeline>,
}

/// The cases of a run, and what is to be done with each.
pub struct CasesToRun<'a> {
    pub cases: Vec<CaseArms>,
    /// Each arm runs once for each of these that gives it different code.
    pub toolchains: &'a [Toolchain],
    pub mode: &'a Mode,
    /// Whether the arms' outputs are kept in their results.
    pub keeps_outputs: bool,
}

/// The case in which a run ended early, and the error that ended it.
pub struct EarlyStop {
    case: String,
    error: Error,
}

impl Recorder {
    pub fn new(harness: &Harness) -> Self {
        Self {
            envelope: Envelope::new(harness.sessions().map(|session| session.device().clone())),
            warnings: Warnings::default(),
            pipelines: Vec::new(),
        }
    }

    /// Runs each case, records its problems, and passes its results to `add_results`.
    ///
    /// The first error ends the run, and is returned for [`Self::finish`] to deal with.
    pub fn run_cases(
        &mut self,
        harness: &mut Harness,
        CasesToRun { cases, toolchains, mode, keeps_outputs }: CasesToRun,
        mut add_results: impl FnMut(&mut Self, &mut Harness, &dyn Workload, TaskResults) -> Result<()>,
    ) -> Option<EarlyStop> {
        let progress = harness.session.progress;
        let total = cases.len() as u64;
        progress.advance(0, total, "compiling");
        let built_in_tasks: Vec<Task> = cases
            .iter()
            .filter(|case| suites::is_built_in(case.workload.suite()))
            .map(|case| harness.task(case, toolchains, mode))
            .collect();
        harness.precompile(&built_in_tasks);

        // The loop consumes the cases, so each case's data is freed before the next case's is made.
        for (done, case) in (0..).zip(cases) {
            let name = case.workload.name();
            let mut task = harness.task(&case, toolchains, mode);
            task.keeps_outputs = keeps_outputs;

            let show_status = |doing: &str| progress.advance(done, total, &format!("{name}: {doing}"));
            let (results, stopped_by) = match harness.run(&task, &show_status) {
                Ok(results) => (results, None),
                Err(TaskError::Stopped(error, results_so_far)) => (*results_so_far, Some(error)),
                Err(TaskError::Refused(error)) => return Some(EarlyStop { case: name, error }),
            };

            self.add_problems(task.workload, &results);
            let added = add_results(self, harness, task.workload, results);
            if let Some(error) = stopped_by.or(added.err()) {
                return Some(EarlyStop { case: name, error });
            }
        }
        None
    }

    /// Records a case's warnings and errors, and the arms that were skipped or that failed.
    pub fn add_problems(&mut self, workload: &dyn Workload, results: &TaskResults) {
        for notice in workload.notices() {
            self.warnings.add(notice);
        }
        for (place, warning) in &results.warnings {
            self.warnings.add_at(place, warning);
        }
        self.envelope.errors.extend_from_slice(&results.errors);

        for arm in &results.arms {
            match &arm.outcome {
                ArmOutcome::Ran(_) => {}
                ArmOutcome::Skipped(why) => self.envelope.skipped.push(Problem::of_arm(&arm.identity, why)),
                ArmOutcome::Failed(error) => self.envelope.errors.push(Problem::of_arm(&arm.identity, error)),
            }
        }
    }

    /// Records an arm's rows of statistics, and returns its measurement with the indices of those rows filled in.
    pub fn add_run(&mut self, run: &ArmRun) -> Measurement {
        let pipelines = run.pipeline_statistics.iter().map(|row| self.add_row(row)).collect();
        Measurement { pipelines, ..run.measurement.clone() }
    }

    /// Adds a row unless it is there already, and returns its index.
    ///
    /// Rows that differ only in compile time count as the same, since a pipeline may be freed and compiled again.
    fn add_row(&mut self, row: &Pipeline) -> usize {
        let mut probe = row.clone();
        for (index, known) in self.pipelines.iter().enumerate() {
            probe.compile_ms = known.compile_ms;
            if probe == *known {
                return index;
            }
        }
        self.pipelines.push(row.clone());
        self.pipelines.len() - 1
    }

    /// The envelope as it stands, with its warnings.
    pub fn envelope_so_far(&self) -> Envelope {
        Envelope { warnings: self.warnings.lines(), ..self.envelope.clone() }
    }

    /// Closes the device, and returns the finished envelope.
    ///
    /// If the run has anything to show, an early stop is noted in the envelope. Otherwise the run fails, with the error
    /// that stopped it, or, if every arm was skipped, with a message that starts with `all_skipped_message`.
    pub fn finish(
        &mut self,
        harness: Harness,
        stop: Option<EarlyStop>,
        has_results: bool,
        all_skipped_message: &str,
    ) -> Result<Envelope> {
        let has_nothing_to_show = !has_results && self.envelope.errors.is_empty();
        if let Some(EarlyStop { case, error }) = stop {
            if has_nothing_to_show {
                return Err(error);
            }
            self.envelope.stopped = Some(format!("{case}: {error}"));
        } else if has_nothing_to_show
            && let Some(Problem { identity: Some(identity), message, .. }) = self.envelope.skipped.first()
        {
            return Err(Error::Input(format!("{all_skipped_message}; {}: {message}", identity.arm)));
        }

        if let Err(error) = harness.close() {
            self.envelope.stopped.get_or_insert(error.to_string());
        }
        Ok(self.envelope_so_far())
    }
}
