//! Chooses the workgroups to trace, in as many runs as the log's size calls for, and looks for races in each log.

use std::collections::{HashSet, VecDeque};

use super::examination::HazardReport;
use super::guarded::{InstrumentedPlan, InstrumentedStage};
use super::runner::{InstrumentedRunner, RunReport, RunSettings, TraceJob};
use crate::Result;
use crate::plan::{HazardKind, PassKind};
use crate::results::Location;
use crate::shader::instrument::SiteRole;
use crate::shader::instrument::record::{Event, Totals, WorkgroupSample};
use crate::trace::{self, Log};

/// A dispatch of up to this many threads is traced whole.
const WHOLE_THREADS: u64 = 16_384;
/// Of a larger one, the sample has the first workgroups up to this many threads, and a few others.
const LEADING_THREADS: u32 = 1024;
/// The search keeps some state for each thread of a sample, whether or not it logs anything.
const MOST_THREADS: u32 = 1 << 22;
/// The least that a sample has: the first two workgroups and the last.
const FEWEST: u32 = 3;
/// So many dispatches share the log in one run.
const DISPATCHES_IN_A_RUN: usize = 16;
/// Of an arm with more dispatches than this, a sample has about so many, and the first of each kernel.
const SAMPLED_DISPATCHES: usize = 32;

/// A job that has no part of the log yet.
#[derive(Clone, Copy)]
struct PendingTrace {
    stage: usize,
    sample: WorkgroupSample,
    /// Whether each thread gets an equal share of the log, so that it cannot overflow.
    is_rationed: bool,
}

pub struct Tracer<'g> {
    guarded: &'g InstrumentedPlan,
    is_thorough: bool,
    wishes: VecDeque<PendingTrace>,
}

impl<'g> Tracer<'g> {
    pub fn new(guarded: &'g InstrumentedPlan, is_thorough: bool) -> Self {
        let passes = &guarded.plan.timed;
        let step = if is_thorough { 1 } else { passes.len().div_ceil(SAMPLED_DISPATCHES) };
        let mut kernels = HashSet::new();
        let mut wishes = VecDeque::new();
        for (index, stage) in guarded.stages.iter().enumerate() {
            let Some(place) = stage.pass.filter(|&place| passes[place].draw().is_none()) else { continue };
            if kernels.insert(passes[place].pipeline) || place % step == 0 || place + 1 == passes.len() {
                let sample = first_sample(guarded, stage, &passes[place].kind, is_thorough);
                wishes.push_back(PendingTrace { stage: index, sample, is_rationed: false });
            }
        }
        Self { guarded, is_thorough, wishes }
    }

    /// The jobs of the next run, which share a log of so many events.
    pub fn next_jobs(&mut self, log_events: u32) -> Vec<TraceJob> {
        let count = self.wishes.len().min(DISPATCHES_IN_A_RUN);
        let share = log_events / count.max(1) as u32;
        let job = |(place, PendingTrace { stage, sample, is_rationed }): (u32, PendingTrace)| {
            // The last event of a share takes what overflows.
            let capacity = share - 1;
            let threads = threads(self.guarded, &self.guarded.stages[stage]) * (sample.count + sample.last);
            let budget = if is_rationed { capacity / (2 * threads) } else { u32::MAX };
            TraceJob { stage, sample, budget, log: place * share..place * share + capacity }
        };
        (0..).zip(self.wishes.drain(..count)).map(job).collect()
    }

    /// Reads the log of the run that has just ended, and makes whatever further runs are needed.
    pub fn trace(
        &mut self,
        runner: &mut InstrumentedRunner,
        first: &RunReport,
        found: &mut HazardReport,
    ) -> Result<()> {
        let sizes = self.guarded.timed_stages().map(|stage| first.totals(stage).size.map(u64::from));
        found.coverage.workgroups = sizes.map(|size| size.iter().product::<u64>()).sum();
        self.read(runner, first, found)?;
        while !self.wishes.is_empty() {
            let jobs = self.next_jobs(runner.log_events);
            let report = runner.run(&RunSettings::natural(jobs))?;
            self.read(runner, &report, found)?;
        }
        Ok(())
    }

    fn read(
        &mut self,
        runner: &mut InstrumentedRunner,
        report: &RunReport,
        found: &mut HazardReport,
    ) -> Result<()> {
        for job in &report.jobs {
            let totals = report.totals(&self.guarded.stages[job.stage]);
            if totals.logged > job.log.end - job.log.start {
                self.wishes.push_back(self.smaller(job, &totals));
                continue;
            }
            self.search(runner, report, job, found)?;
            let coverage = &mut found.coverage;
            coverage.events += u64::from(totals.logged);
            coverage.dropped_events += u64::from(totals.dropped);
            if !self.is_thorough {
                coverage.traced_workgroups += u64::from(totals.sampled);
                continue;
            }
            // Neighbours race most often, so each part starts with the last workgroup of the one before.
            let WorkgroupSample { start, count, .. } = job.sample;
            let next = start + (count - 1).max(1);
            if start + count >= totals.workgroups() {
                coverage.traced_workgroups += u64::from(totals.workgroups());
            } else if found.hazards.iter().any(|hazard| hazard.kind == HazardKind::Race) {
                coverage.traced_workgroups += u64::from(start + count);
            } else {
                coverage.in_parts = true;
                let sample = WorkgroupSample { start: next, ..job.sample };
                self.wishes.push_back(PendingTrace {
                    stage: job.stage,
                    sample,
                    is_rationed: job.budget != u32::MAX,
                });
            }
        }
        Ok(())
    }

    /// What to try after a job has overflowed its part of the log: as many workgroups as should fill half of that.
    fn smaller(&self, job: &TraceJob, totals: &Totals) -> PendingTrace {
        let TraceJob { stage, sample, .. } = *job;
        let needed = u64::from(totals.logged) + u64::from(totals.dropped);
        let fitting = (u64::from(totals.sampled) * job.log.len() as u64 / (2 * needed)) as u32;
        let count = fitting.max(FEWEST).min(totals.workgroups());
        let last = if self.is_thorough { u32::from(count >= FEWEST) } else { count / FEWEST };
        // The middle brings one more workgroup with it.
        let middle = if fitting > 2 * FEWEST && sample.middle > 0 { last - 1 } else { 0 };
        let count = count - last - middle - u32::from(middle > 0);
        PendingTrace {
            stage,
            sample: WorkgroupSample { start: sample.start, count, last, middle },
            is_rationed: fitting < FEWEST,
        }
    }

    fn search(
        &self,
        runner: &mut InstrumentedRunner,
        report: &RunReport,
        job: &TraceJob,
        found: &mut HazardReport,
    ) -> Result<()> {
        let stage = &self.guarded.stages[job.stage];
        let totals = report.totals(stage);
        let sites = &stage.code(self.guarded).sites;
        // Atomics alone do not race, and nor do reads.
        let has = |wanted: fn(SiteRole) -> bool| sites.iter().any(|site| wanted(site.role));
        let may_race = has(|role| role == SiteRole::Write)
            || (has(|role| role == SiteRole::Read) && has(|role| matches!(role, SiteRole::Atomic(_))));
        if totals.logged == 0 || !may_race {
            return Ok(());
        }
        let words = runner.log(job.log.start..job.log.start + totals.logged)?;
        let events: &[Event] = bytemuck::cast_slice(&words);
        let is_skip = |event: &Event| sites.get(event.site()).is_some_and(|site| site.role == SiteRole::Skip);
        let log = Log {
            events: events.split(is_skip).next().unwrap_or_default(),
            sites,
            threads: threads(self.guarded, stage) as usize,
            budget: job.budget,
            is_whole: totals.sampled == totals.workgroups() && totals.dropped == 0,
            extents: &stage.extents,
        };
        let describer = report.describer(stage);
        if !log.is_sound() {
            let label = format!("races in {}, whose trace came back damaged", describer.module.kernel);
            found.leave_unchecked(Location { label, ..Location::default() });
            return Ok(());
        }
        for race in trace::races(&log) {
            match describer.race(&race, job.sample) {
                Ok(hazard) => found.add(hazard),
                Err(unchecked) => found.leave_unchecked(*unchecked),
            }
        }
        Ok(())
    }
}

fn threads(guarded: &InstrumentedPlan, stage: &InstrumentedStage) -> u32 {
    stage.module(guarded).reflection.workgroup_size.iter().product()
}

fn first_sample(
    guarded: &InstrumentedPlan,
    stage: &InstrumentedStage,
    kind: &PassKind,
    is_thorough: bool,
) -> WorkgroupSample {
    let workgroup = stage.module(guarded).reflection.workgroup_size;
    let is_small = matches!(kind, PassKind::Dispatch(size) if {
        let sides = size.groups(workgroup).into_iter().chain(workgroup).map(u64::from);
        sides.fold(1, u64::saturating_mul) <= WHOLE_THREADS
    });
    if is_thorough || is_small {
        let count = WorkgroupSample::LONGEST_RUN.min(MOST_THREADS / threads(guarded, stage));
        return WorkgroupSample { start: 0, count, last: 1, middle: (!is_thorough).into() };
    }
    WorkgroupSample {
        start: 0,
        count: (LEADING_THREADS / threads(guarded, stage)).max(2),
        last: 2,
        middle: 2,
    }
}
