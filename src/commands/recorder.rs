//! Gathers the findings of a run's cases into what every record of arms has: an envelope, and rows of statistics.

use indexmap::{IndexMap, IndexSet};

use crate::measure::{ArmOutcome, ArmRun, Harness, Mode, TaskError, TaskResults};
use crate::plan::{CaseArms, Device, Workload};
use crate::results::{Envelope, Measurement, Pipeline, Problem};
use crate::shader::Toolchain;
use crate::suites;
use crate::words::listed;
use crate::{Error, Result};

/// Each warning once, with the places that it is about.
#[derive(Clone, Default)]
pub struct Warnings(IndexMap<String, IndexSet<String>>);

impl Warnings {
    pub fn add(&mut self, warning: String) {
        self.0.entry(warning).or_default();
    }

    pub fn add_at(&mut self, place: &str, warning: &str) {
        self.0.entry(warning.into()).or_default().insert(place.into());
    }

    pub fn lines(&self) -> Vec<String> {
        let line = |(warning, places): (&String, &IndexSet<String>)| match places.is_empty() {
            true => warning.clone(),
            false => format!("{}: {warning}", listed(places)),
        };
        self.0.iter().map(line).collect()
    }
}

pub struct Recorder {
    /// Without its warnings, which are still being gathered.
    pub envelope: Envelope,
    pub warnings: Warnings,
    pub pipelines: Vec<Pipeline>,
}

/// The cases of a run, and what is to be done with each.
pub struct Cases<'a> {
    pub lineups: Vec<CaseArms>,
    pub toolchains: &'a [Toolchain],
    pub mode: &'a Mode,
    pub keeps_outputs: bool,
}

/// The case in which a run ended early, and why.
pub struct EarlyStop {
    case: String,
    error: Error,
}

impl Recorder {
    pub fn new(device: &Device) -> Self {
        Self {
            envelope: Envelope::new([device.clone()]),
            warnings: Warnings::default(),
            pipelines: Vec::new(),
        }
    }

    /// Runs each case, records its problems, and has `add_results` do the rest. The first error ends that.
    pub fn run(
        &mut self,
        harness: &mut Harness,
        cases: Cases,
        mut add_results: impl FnMut(&mut Self, &mut Harness, &dyn Workload, TaskResults) -> Result<()>,
    ) -> Option<EarlyStop> {
        let progress = harness.rig.progress;
        let total = cases.lineups.len() as u64;
        progress.advance(0, total, "compiling");
        let tasks = cases
            .lineups
            .iter()
            .filter(|lineup| suites::is_built_in(lineup.workload.suite()));
        let tasks: Vec<_> = tasks.map(|lineup| harness.task(lineup, cases.toolchains, cases.mode)).collect();
        harness.look_ahead(&tasks);
        // Each case's data is freed before the next one's is made.
        for (done, lineup) in (0..).zip(cases.lineups) {
            let case = lineup.workload.name();
            let mut task = harness.task(&lineup, cases.toolchains, cases.mode);
            task.keeps_outputs = cases.keeps_outputs;
            let status = |doing: &str| progress.advance(done, total, &format!("{case}: {doing}"));
            let (findings, error) = match harness.run(&task, &status) {
                Ok(findings) => (findings, None),
                Err(TaskError::Stopped(error, finished)) => (*finished, Some(error)),
                Err(TaskError::Refused(error)) => return Some(EarlyStop { case, error }),
            };
            self.add_problems(task.workload, &findings);
            let added = add_results(self, harness, task.workload, findings);
            if let Some(error) = error.or(added.err()) {
                return Some(EarlyStop { case, error });
            }
        }
        None
    }

    /// Records all but the results of a case.
    pub fn add_problems(&mut self, workload: &dyn Workload, findings: &TaskResults) {
        for notice in workload.notices() {
            self.warnings.add(notice);
        }
        for (place, warning) in &findings.warnings {
            self.warnings.add_at(place, warning);
        }
        self.envelope.errors.extend_from_slice(&findings.errors);
        for tried in &findings.arms {
            match &tried.outcome {
                ArmOutcome::Ran(_) => {}
                ArmOutcome::Skipped(why) => self.envelope.skipped.push(Problem::of_arm(&tried.identity, why)),
                ArmOutcome::Failed(error) => {
                    self.envelope.errors.push(Problem::of_arm(&tried.identity, error));
                }
            }
        }
    }

    /// An arm's measurement as the record has it, with its statistics added to the record's.
    pub fn measurement(&mut self, ran: &ArmRun) -> Measurement {
        let pipelines = ran.rows.iter().map(|row| self.add_row(row)).collect();
        Measurement { pipelines, ..ran.measurement.clone() }
    }

    /// The place of a row, which is added unless it is there. A pipeline that was freed and compiled again has the same row.
    fn add_row(&mut self, row: &Pipeline) -> usize {
        let mut like = row.clone();
        let known = self.pipelines.iter().position(|known| {
            like.compile_ms = known.compile_ms;
            like == *known
        });
        known.unwrap_or_else(|| {
            self.pipelines.push(row.clone());
            self.pipelines.len() - 1
        })
    }

    pub fn envelope_so_far(&self) -> Envelope {
        Envelope { warnings: self.warnings.lines(), ..self.envelope.clone() }
    }

    /// Closes the device. Trouble after the first result ends the run but keeps its record, and a run with nothing to
    /// show fails. `none_ran` opens the message for a run whose arms were all skipped.
    pub fn finish(
        &mut self,
        harness: Harness,
        stop: Option<EarlyStop>,
        has_results: bool,
        none_ran: &str,
    ) -> Result<Envelope> {
        let is_empty = !has_results && self.envelope.errors.is_empty();
        match (stop, self.envelope.skipped.first()) {
            (Some(EarlyStop { error, .. }), _) if is_empty => return Err(error),
            (Some(EarlyStop { case, error }), _) => self.envelope.stopped = Some(format!("{case}: {error}")),
            (None, Some(Problem { identity: Some(identity), message, .. })) if is_empty => {
                return Err(Error::Input(format!("{none_ran}; {}: {message}", identity.arm)));
            }
            (None, _) => {}
        }
        if let Err(error) = harness.close() {
            self.envelope.stopped.get_or_insert(error.to_string());
        }
        Ok(self.envelope_so_far())
    }
}
