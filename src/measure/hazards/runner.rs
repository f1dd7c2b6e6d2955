//! One run of a guarded plan: what it is told, and what it reports.

use std::ops::Range;

use super::guarded::{InstrumentedPlan, InstrumentedStage};
use crate::measure::check;
use crate::plan::{self, Executor, InitialFill, Outputs, POISON, PlanId, Words};
use crate::shader::instrument::Site;
use crate::shader::instrument::record::{
    ControlHeader, ControlSettings, Fault, REGIONS_AT, Region, Totals, WorkgroupSample, faults_at,
};
use crate::trace::Describer;
use crate::{Error, Progress, Result};

pub struct InstrumentedRunner<'r, 'g> {
    pub executor: &'r mut dyn Executor,
    pub progress: &'r dyn Progress,
    pub guarded: &'g InstrumentedPlan,
    pub loaded: PlanId,
    /// The events that the log has room for.
    pub log_events: u32,
}

#[derive(Clone)]
pub struct RunSettings {
    /// What the suspects give, and the numbers of their sites.
    pub fill: u32,
    pub suspects: Range<u32>,
    pub most_iterations: u32,
    pub jobs: Vec<TraceJob>,
    /// Whether it starts from what the last run left, as a timed one does, and not from the poison.
    pub is_carried: bool,
}

/// The tracing of some workgroups of one dispatch.
#[derive(Clone)]
pub struct TraceJob {
    /// An index into [`InstrumentedPlan::stages`].
    pub stage: usize,
    pub sample: WorkgroupSample,
    pub budget: u32,
    /// Its part of the log.
    pub log: Range<u32>,
}

impl RunSettings {
    /// One in which whatever is undefined is zero, as it is on most devices most of the time.
    pub fn natural(jobs: Vec<TraceJob>) -> Self {
        Self { fill: 0, suspects: 0..u32::MAX, most_iterations: u32::MAX, jobs, is_carried: false }
    }
}

pub struct RunReport<'g> {
    guarded: &'g InstrumentedPlan,
    pub jobs: Vec<TraceJob>,
    control: Words,
    /// Those of the timed passes, in order.
    pub faults: Vec<FaultSite<'g>>,
}

/// A site at which something went wrong.
pub struct FaultSite<'g> {
    pub stage: &'g InstrumentedStage,
    pub site: &'g Site,
    /// The site's number among all of the plan's.
    pub number: u32,
    pub fault: Fault,
}

impl RunReport<'_> {
    pub fn totals(&self, stage: &InstrumentedStage) -> Totals {
        let bytes: &[u8] = bytemuck::cast_slice(&self.control);
        bytemuck::from_bytes::<ControlHeader>(&bytes[stage.block.start..][..size_of::<ControlHeader>()])
            .totals
    }

    pub fn describer<'s>(&'s self, stage: &'s InstrumentedStage) -> Describer<'s> {
        Describer {
            module: stage.module(self.guarded),
            sites: &stage.code(self.guarded).sites,
            extents: &stage.extents,
            pass: stage.pass.unwrap_or_default(),
            totals: self.totals(stage),
        }
    }
}

impl<'g> InstrumentedRunner<'_, 'g> {
    pub fn run(&mut self, run: &RunSettings) -> Result<RunReport<'g>> {
        if self.progress.cancelled() {
            return Err(Error::Interrupted);
        }
        let guarded = self.guarded;
        self.executor
            .write(self.loaded, guarded.control, self.control_blocks(run).into())?;
        if run.is_carried {
            self.executor.time(&[plan::Sample {
                plan: self.loaded,
                spans: Vec::new(),
                fills: Vec::new(),
                before: None,
            }])?;
        } else {
            self.executor.execute(self.loaded, InitialFill::FIRST)?;
        }
        let control =
            self.executor
                .read(self.loaded, guarded.control, 0..guarded.control_bytes() as u64 / 4)?;
        let mut faults = Vec::new();
        for stage in guarded.timed_stages() {
            let block = &bytemuck::cast_slice::<u32, u8>(&control)[stage.block.clone()];
            let own: &[Fault] = bytemuck::cast_slice(&block[faults_at(guarded.regions.len() as u32)..]);
            for (number, (site, &fault)) in
                (stage.first_site..).zip(stage.code(guarded).sites.iter().zip(own))
            {
                faults.extend((fault.threads > 0).then_some(FaultSite { stage, site, number, fault }));
            }
        }
        Ok(RunReport { guarded, jobs: run.jobs.clone(), control, faults })
    }

    /// The executor adds the regions' addresses.
    fn control_blocks(&self, run: &RunSettings) -> Vec<u8> {
        let guarded = self.guarded;
        let region =
            |&id| Region { bytes: guarded.plan.resource(id).shape.bytes() as u32, ..Region::default() };
        let regions: Vec<Region> = guarded.regions.iter().map(region).collect();
        let mut bytes = vec![0; guarded.control_bytes()];
        for (index, stage) in guarded.stages.iter().enumerate() {
            let own = |site: u32| site.saturating_sub(stage.first_site);
            let mut settings = ControlSettings {
                fill: run.fill,
                first_suspect: own(run.suspects.start),
                suspects: if stage.pass.is_some() {
                    own(run.suspects.end) - own(run.suspects.start)
                } else {
                    0
                },
                poison: POISON,
                most_iterations: run.most_iterations,
                // One workgroup must be in the sample to tell the dispatch's size.
                sample: WorkgroupSample { count: 1, ..WorkgroupSample::default() },
                ..ControlSettings::default()
            };
            if let Some(job) = run.jobs.iter().find(|job| job.stage == index) {
                settings.sample = job.sample;
                settings.budget = job.budget;
                settings.log_start = job.log.start;
                settings.log_capacity = job.log.end - job.log.start;
            }
            let block = &mut bytes[stage.block.clone()];
            block[..size_of::<ControlSettings>()].copy_from_slice(bytemuck::bytes_of(&settings));
            block[REGIONS_AT..][..size_of_val(&regions[..])].copy_from_slice(bytemuck::cast_slice(&regions));
        }
        bytes
    }

    /// The words of these events of the log.
    pub fn log(&mut self, events: Range<u32>) -> Result<Words> {
        let words = 4 * u64::from(events.start)..4 * u64::from(events.end);
        self.executor.read(self.loaded, self.guarded.log, words)
    }

    /// Those of the last run.
    pub fn outputs(&mut self) -> Result<Outputs> {
        check::outputs(self.executor, &self.guarded.plan, self.loaded, POISON)
    }
}
