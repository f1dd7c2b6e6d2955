//! Chooses the workgroups to trace, and looks for races in their logs. A log has limited room, so this may
//! take several runs.

use std::collections::{HashSet, VecDeque};

use super::report::HazardReport;
use super::runner::{InstrumentedRunner, RunReport, RunSettings, TraceJob};
use crate::Result;
use crate::measure::instrumented_plan::{InstrumentedPlan, InstrumentedStage};
use crate::plan::{HazardKind, PassKind};
use crate::results::Location;
use crate::shader::instrument::SiteRole;
use crate::shader::instrument::record::{Event, Totals, WorkgroupSample};
use crate::trace::{self, Log, RaceDescription};

/// A dispatch of up to this many threads is traced whole.
const WHOLE_THREADS: u64 = 16_384;
/// The sample of a larger dispatch has its first workgroups up to this many threads, and a few others.
const LEADING_THREADS: u32 = 1024;
/// The most threads in a sample. The search for races keeps some state for each, whether or not it logs
/// anything.
const MAX_THREADS: u32 = 1 << 22;
/// The fewest workgroups in a sample: the first two and the last.
const MIN_WORKGROUPS: u32 = 3;
/// Up to this many dispatches share the log in one run.
const DISPATCHES_PER_RUN: usize = 16;
/// Of an arm with more dispatches than this, only about this many are traced, and the first of each kernel.
const SAMPLED_DISPATCHES: usize = 32;

/// A [`TraceJob`] that has no part of the log yet.
#[derive(Clone, Copy)]
struct PendingTrace {
    /// An index into [`InstrumentedPlan::stages`].
    stage: usize,
    sample: WorkgroupSample,
    /// Whether each thread gets an equal share of the log, so that the log cannot overflow.
    is_rationed: bool,
}

/// Traces the dispatches of one arm.
pub struct Tracer<'g> {
    instrumented: &'g InstrumentedPlan,
    /// Whether every workgroup of every dispatch is traced.
    is_thorough: bool,
    /// The traces that are still to be made.
    pending: VecDeque<PendingTrace>,
}

impl<'g> Tracer<'g> {
    /// Chooses the dispatches to trace, and the first sample of each.
    pub fn new(instrumented: &'g InstrumentedPlan, is_thorough: bool) -> Self {
        let passes = &instrumented.plan.timed;
        let step = if is_thorough { 1 } else { passes.len().div_ceil(SAMPLED_DISPATCHES) };
        let mut traced_pipelines = HashSet::new();
        let mut pending = VecDeque::new();
        for (stage_index, stage) in instrumented.stages.iter().enumerate() {
            let Some(pass_index) = stage.pass else { continue };
            let pass = &passes[pass_index];
            if pass.draw().is_some() {
                continue;
            }
            let is_first_of_pipeline = traced_pipelines.insert(pass.pipeline);
            let is_last = pass_index + 1 == passes.len();
            if is_first_of_pipeline || pass_index % step == 0 || is_last {
                let sample = first_sample(instrumented, stage, &pass.kind, is_thorough);
                pending.push_back(PendingTrace { stage: stage_index, sample, is_rationed: false });
            }
        }
        Self { instrumented, is_thorough, pending }
    }

    /// Takes the jobs of the next run from the pending traces. They get equal parts of a log of `log_events`.
    pub fn next_jobs(&mut self, log_events: u32) -> Vec<TraceJob> {
        let count = self.pending.len().min(DISPATCHES_PER_RUN);
        let part_events = log_events / count.max(1) as u32;
        let mut jobs = Vec::new();
        for (part, PendingTrace { stage, sample, is_rationed }) in (0..).zip(self.pending.drain(..count)) {
            // The last event of a part takes whatever overflows.
            let capacity = part_events - 1;
            let workgroups = sample.count + sample.last;
            let threads = workgroup_threads(self.instrumented, &self.instrumented.stages[stage]) * workgroups;
            // A thread has its budget twice: for plain accesses to workgroup memory, and for the other events.
            let budget = if is_rationed { capacity / (2 * threads) } else { u32::MAX };
            let start = part * part_events;
            jobs.push(TraceJob { stage, sample, budget, log: start..start + capacity });
        }
        jobs
    }

    /// Looks for races in the log of the `first` run, which has just ended, and makes whatever further runs
    /// are needed.
    pub fn trace(
        &mut self,
        runner: &mut InstrumentedRunner,
        first: &RunReport,
        findings: &mut HazardReport,
    ) -> Result<()> {
        let sizes = self
            .instrumented
            .timed_stages()
            .map(|stage| first.totals(stage).size.map(u64::from));
        findings.coverage.workgroups = sizes.map(|size| size.iter().product::<u64>()).sum();
        self.read_logs(runner, first, findings)?;
        while !self.pending.is_empty() {
            let jobs = self.next_jobs(runner.log_events);
            let report = runner.run(&RunSettings::zero_filled(jobs))?;
            self.read_logs(runner, &report, findings)?;
        }
        Ok(())
    }

    /// Looks for races in each job's part of the log. Queues a smaller trace for a job that overflowed, and
    /// in a thorough check the next part of each dispatch.
    fn read_logs(
        &mut self,
        runner: &mut InstrumentedRunner,
        report: &RunReport,
        findings: &mut HazardReport,
    ) -> Result<()> {
        for job in &report.jobs {
            let totals = report.totals(&self.instrumented.stages[job.stage]);
            if totals.logged > job.log.end - job.log.start {
                self.pending.push_back(self.smaller_trace(job, &totals));
                continue;
            }
            self.find_races(runner, report, job, findings)?;
            let coverage = &mut findings.coverage;
            coverage.events += u64::from(totals.logged);
            coverage.dropped_events += u64::from(totals.dropped);
            if self.is_thorough {
                self.queue_next_part(job, &totals, findings);
            } else {
                coverage.traced_workgroups += u64::from(totals.sampled);
            }
        }
        Ok(())
    }

    /// Queues the workgroups that follow a job's, unless the dispatch is done or a race has been found.
    fn queue_next_part(&mut self, job: &TraceJob, totals: &Totals, findings: &mut HazardReport) {
        let WorkgroupSample { start, count, .. } = job.sample;
        if start + count >= totals.workgroups() {
            findings.coverage.traced_workgroups += u64::from(totals.workgroups());
        } else if findings.has(HazardKind::Race) {
            findings.coverage.traced_workgroups += u64::from(start + count);
        } else {
            findings.coverage.in_parts = true;
            // Neighbours race most often, so each part starts with the last workgroup of the one before.
            let sample = WorkgroupSample { start: start + (count - 1).max(1), ..job.sample };
            let is_rationed = job.budget != u32::MAX;
            self.pending.push_back(PendingTrace { stage: job.stage, sample, is_rationed });
        }
    }

    /// The trace to try after a job has overflowed its part of the log: as many workgroups as should fill
    /// half of that part.
    fn smaller_trace(&self, job: &TraceJob, totals: &Totals) -> PendingTrace {
        let TraceJob { stage, sample, .. } = *job;
        let needed = u64::from(totals.logged) + u64::from(totals.dropped);
        let fitting = (u64::from(totals.sampled) * job.log.len() as u64 / (2 * needed)) as u32;
        let count = fitting.max(MIN_WORKGROUPS).min(totals.workgroups());
        let last = if self.is_thorough { u32::from(count >= MIN_WORKGROUPS) } else { count / MIN_WORKGROUPS };
        // A sample with a middle also has the first workgroup of the second row.
        let middle = if fitting > 2 * MIN_WORKGROUPS && sample.middle > 0 { last - 1 } else { 0 };
        let count = count - last - middle - u32::from(middle > 0);
        PendingTrace {
            stage,
            sample: WorkgroupSample { start: sample.start, count, last, middle },
            is_rationed: fitting < MIN_WORKGROUPS,
        }
    }

    /// Reads one job's part of the log, and adds its races to the findings.
    fn find_races(
        &self,
        runner: &mut InstrumentedRunner,
        report: &RunReport,
        job: &TraceJob,
        findings: &mut HazardReport,
    ) -> Result<()> {
        let stage = &self.instrumented.stages[job.stage];
        let totals = report.totals(stage);
        let sites = &stage.instrumentation(self.instrumented).sites;

        // Atomics alone do not race, and nor do reads.
        let has = |wanted: fn(SiteRole) -> bool| sites.iter().any(|site| wanted(site.role));
        let may_race = has(|role| role == SiteRole::Write)
            || (has(|role| role == SiteRole::Read) && has(|role| matches!(role, SiteRole::Atomic(_))));
        if totals.logged == 0 || !may_race {
            return Ok(());
        }

        let words = runner.read_log(job.log.start..job.log.start + totals.logged)?;
        let events: &[Event] = bytemuck::cast_slice(&words);
        // Once a thread has skipped a barrier, what follows in the log is not the shader's own doing.
        let is_skip = |event: &Event| sites.get(event.site()).is_some_and(|site| site.role == SiteRole::Skip);
        let log = Log {
            events: events.split(is_skip).next().unwrap_or_default(),
            sites,
            threads: workgroup_threads(self.instrumented, stage) as usize,
            budget: job.budget,
            is_whole: totals.sampled == totals.workgroups() && totals.dropped == 0,
            extents: &stage.extents,
        };

        let describer = report.describer(stage);
        if !log.is_sound() {
            let label = format!("races in {}, whose trace came back damaged", describer.module.kernel);
            findings.leave_unchecked(Location { label, ..Location::default() });
            return Ok(());
        }
        for race in trace::find_races(&log) {
            match describer.race(&race, job.sample) {
                RaceDescription::Hazard(hazard) => findings.add(*hazard),
                RaceDescription::Undecided(location) => findings.leave_unchecked(*location),
            }
        }
        Ok(())
    }
}

/// The threads in one workgroup of a stage.
fn workgroup_threads(instrumented: &InstrumentedPlan, stage: &InstrumentedStage) -> u32 {
    stage.module(instrumented).reflection.workgroup_size.iter().product()
}

/// The workgroups of a dispatch to trace at the first try: all of them if the dispatch is small or the check
/// is thorough, and else a few.
fn first_sample(
    instrumented: &InstrumentedPlan,
    stage: &InstrumentedStage,
    kind: &PassKind,
    is_thorough: bool,
) -> WorkgroupSample {
    let workgroup_size = stage.module(instrumented).reflection.workgroup_size;
    let is_small = match kind {
        PassKind::Dispatch(size) => {
            let sides = size.groups(workgroup_size).into_iter().chain(workgroup_size).map(u64::from);
            sides.fold(1, u64::saturating_mul) <= WHOLE_THREADS
        }
        _ => false,
    };
    if is_thorough || is_small {
        let count = WorkgroupSample::MAX_COUNT.min(MAX_THREADS / workgroup_threads(instrumented, stage));
        return WorkgroupSample { start: 0, count, last: 1, middle: (!is_thorough).into() };
    }
    WorkgroupSample {
        start: 0,
        count: (LEADING_THREADS / workgroup_threads(instrumented, stage)).max(2),
        last: 2,
        middle: 2,
    }
}
