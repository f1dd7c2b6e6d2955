//! Runs a plan whose kernels count their work, and reads back what they report.
//!
//! A first run counts how often each block is executed. From those counts the host gives each block the chance with
//! which its requests are logged in a second run, so that a rare block is sampled as well as a hot one.

use std::collections::HashMap;
use std::ops::Range;

use super::chances::{self, GroupDemand};
use crate::measure::instrumented_plan::{InstrumentedPlan, InstrumentedStage};
use crate::measure::instrumenter::{Instrumenter, bound_slots};
use crate::measure::shared::SharedResources;
use crate::plan::{Executor, InitialFill, Plan, PlanId, ResourceView, Words};
use crate::shader::instrument::MemoryKind;
use crate::shader::instrument::record::{ControlSettings, Event, GroupTally};
use crate::trace::costs::{StageCosts, StageCounts};
use crate::{Error, Result};

/// The log has room for this many events for each site of each pass, within the limits below.
const EVENTS_PER_SITE: u64 = 1024;
const LEAST_LOG_EVENTS: u64 = 1 << 20;
const MOST_LOG_EVENTS: u64 = 1 << 23;
/// A run whose sample overflows the log is repeated with a quarter of the sample, up to this many times.
const MAX_ATTEMPTS: u32 = 4;

/// How often threads ran each block of one module, by the SPIR-V id of the block's label.
pub type BlockExecutions = HashMap<u32, u64>;

/// A plan with counting kernels that is loaded on an executor. Dropping it unloads the plan.
pub struct CountingRunner<'r> {
    executor: &'r mut dyn Executor,
    pub instrumented: InstrumentedPlan,
    loaded: PlanId,
    log_events: u32,
}

/// Which requests one stage logs, and where.
#[derive(Clone, Default)]
struct StageSampling {
    /// The chance of each group of blocks, from 0 to 1.
    chances: Vec<f64>,
    /// The stage's part of the log, in events.
    log: Range<u32>,
}

impl<'r> CountingRunner<'r> {
    /// Instruments a plan and loads it. `instrumenter` must be one that counts.
    pub fn load(
        executor: &'r mut dyn Executor,
        shared: &mut SharedResources,
        instrumenter: &mut Instrumenter,
        plan: &Plan,
    ) -> Result<Self> {
        let pipelines = instrumenter.pipelines(plan, executor.device())?;
        let stages = plan.timed.iter().flat_map(|pass| &pipelines[pass.pipeline].stages);
        let sites: u64 = stages.map(|stage| stage.result.sites.len() as u64).sum();
        let wanted_events = (sites * EVENTS_PER_SITE).clamp(LEAST_LOG_EVENTS, MOST_LOG_EVENTS);
        let event_bytes = size_of::<Event>() as u64;
        let log_events = wanted_events.min(executor.device().limits.storage_bytes / event_bytes);

        let mut instrumented = InstrumentedPlan::new(plan, pipelines, None, log_events * event_bytes);
        let loaded = PlanId::new_unique();
        let (loaded_plan, _) = shared.load(executor, loaded, instrumented.plan)?;
        instrumented.plan = loaded_plan;
        Ok(Self { executor, instrumented, loaded, log_events: log_events as u32 })
    }

    /// Makes one run. Returns for each of the plan's pipelines how often its first stage's blocks ran in the timed passes.
    pub fn count_blocks(&mut self) -> Result<Vec<BlockExecutions>> {
        let control = self.run(&[])?;
        let instrumented = &self.instrumented;
        let mut by_pipeline = vec![BlockExecutions::new(); instrumented.plan.pipelines.len()];
        for stage in instrumented.timed_stages().filter(|stage| stage.index == 0) {
            let groups = &stage.instrumentation(instrumented).blocks;
            for (group, executions) in groups.iter().zip(self.executions(&control, stage)) {
                for &label in &group.labels {
                    *by_pipeline[stage.pipeline].entry(label).or_default() += executions;
                }
            }
        }
        Ok(by_pipeline)
    }

    /// Makes the runs that the model needs, and returns the costs of each timed stage for subgroups of `lanes`.
    pub fn costs(&mut self, lanes: u32) -> Result<Vec<StageCosts>> {
        let counted = self.run(&[])?;
        let mut sampling = self.plan_sample(&counted);
        for _ in 0..MAX_ATTEMPTS {
            let control = self.run(&sampling)?;
            let mut parts = sampling.iter().zip(&self.instrumented.stages);
            if parts.all(|(sampling, stage)| stage.totals(&control).logged as usize <= sampling.log.len()) {
                return self.read_costs(&control, &sampling, lanes);
            }
            for chance in sampling.iter_mut().flat_map(|sampling| &mut sampling.chances) {
                *chance /= 4.0;
            }
        }
        Err(Error::Unsupported("its work grows too much from one run to the next to be sampled".into()))
    }

    /// Runs the plan once, and returns the contents of its control buffer. `sampling` has an entry for each timed stage,
    /// or none if nothing is to be logged.
    fn run(&mut self, sampling: &[StageSampling]) -> Result<Words> {
        let instrumented = &self.instrumented;
        let mut blocks = instrumented.control_blocks(|index, _| {
            let log = sampling.get(index).map_or(0..0, |sampling| sampling.log.clone());
            ControlSettings {
                log_start: log.start,
                log_capacity: log.end - log.start,
                ..ControlSettings::default()
            }
        });
        for (stage, sampling) in instrumented.timed_stages().zip(sampling) {
            let tallies: &mut [GroupTally] = bytemuck::cast_slice_mut(&mut blocks[stage.site_words()]);
            let groups = stage.instrumentation(instrumented).blocks.iter().zip(&sampling.chances);
            for (tally, (group, chance)) in tallies.iter_mut().zip(groups) {
                tally.chance = (chance * f64::from(GroupTally::CERTAIN)).ceil() as u32;
                tally.events = group.events() as u32;
            }
        }

        instrumented.write_control(self.executor, self.loaded, &blocks)?;
        self.executor.execute(self.loaded, InitialFill::FIRST)?;
        instrumented.read_control(self.executor, self.loaded)
    }

    /// How often threads ran each of a stage's groups of blocks.
    fn executions(&self, control: &[u32], stage: &InstrumentedStage) -> Vec<u64> {
        let tallies: &[GroupTally] = bytemuck::cast_slice(&control[stage.site_words()]);
        let groups = &stage.instrumentation(&self.instrumented).blocks;
        tallies[..groups.len()].iter().map(GroupTally::executions).collect()
    }

    /// Chooses each timed stage's chances and its part of the log, from the counts of an earlier run.
    fn plan_sample(&self, control: &[u32]) -> Vec<StageSampling> {
        let mut demands = Vec::new();
        for stage in self.instrumented.timed_stages() {
            let groups = stage.instrumentation(&self.instrumented).blocks.iter();
            let of_groups = groups
                .zip(self.executions(control, stage))
                .map(|(group, executions)| GroupDemand { executions, events: group.events() as u64 });
            demands.push(of_groups.collect());
        }
        let shares = chances::share_log(&demands, self.log_events);
        shares
            .into_iter()
            .map(|(chances, log)| StageSampling { chances, log })
            .collect()
    }

    fn read_costs(
        &mut self,
        control: &[u32],
        sampling: &[StageSampling],
        lanes: u32,
    ) -> Result<Vec<StageCosts>> {
        let instrumented = &self.instrumented;
        let log = instrumented.read_log(self.executor, self.loaded, 0..self.log_events)?;
        let log: &[Event] = bytemuck::cast_slice(&log);

        let resources = instrumented.plan.resources.iter();
        let resource_bytes: Vec<u64> = resources.map(|resource| resource.shape.bytes()).collect();

        let mut costs = Vec::new();
        for (stage, sampling) in instrumented.timed_stages().zip(sampling) {
            let instrumentation = stage.instrumentation(instrumented);
            let executions = self.executions(control, stage);
            costs.push(StageCosts::new(&StageCounts {
                sites: &instrumentation.sites,
                groups: &instrumentation.blocks,
                executions: &executions,
                events: &log[sampling.log.start as usize..][..stage.totals(control).logged as usize],
                extents: &stage.extents,
                resource_bytes: &resource_bytes,
                regions: bytemuck::cast_slice(&control[stage.region_words()]),
                threads: stage
                    .module(instrumented)
                    .reflection
                    .workgroup_size
                    .iter()
                    .product::<u32>()
                    .max(1),
                lanes,
                unlogged_bytes: self.unlogged_bytes(stage, &executions),
            }));
        }
        Ok(costs)
    }

    /// The size of what a pass reaches by accesses that are not logged: images, uniforms, the buffers of cooperative
    /// matrices, and all of a draw's resources. Each counts once, whole. A pass's first stage answers for all of it.
    fn unlogged_bytes(&self, stage: &InstrumentedStage, executions: &[u64]) -> u64 {
        let instrumented = &self.instrumented;
        let Some(pass) = stage.pass.filter(|_| stage.index == 0) else { return 0 };
        let pass = &instrumented.plan.timed[pass];
        let groups = stage.instrumentation(instrumented).blocks.iter().zip(executions);
        let executed = groups.filter(|(_, executions)| **executions > 0);
        let unfollowed: Vec<MemoryKind> = executed.flat_map(|(group, _)| group.unlogged.clone()).collect();

        let mut views: Vec<ResourceView> = Vec::new();
        if pass.draw().is_some() {
            views.extend(pass.uses().into_iter().map(|(view, _)| view));
        } else {
            let logged = &stage.options(instrumented).logged;
            for (slot, binding) in bound_slots(pass, stage.module(instrumented)) {
                if !logged.contains(&slot) || unfollowed.contains(&MemoryKind::Buffer(slot)) {
                    views.push(binding.view.clone());
                }
            }
            if unfollowed.contains(&MemoryKind::Pointer) {
                views.extend(pass.addresses.iter().map(|address| address.target.clone()));
            }
        }

        let mut bytes_by_resource: HashMap<usize, u64> = HashMap::new();
        for view in views.iter().filter(|view| view.resource.0 < instrumented.arm_resource_count) {
            let bytes = bytes_by_resource.entry(view.resource.0).or_default();
            *bytes = view.byte_count(&instrumented.plan.resource(view.resource).shape).max(*bytes);
        }
        bytes_by_resource.into_values().sum()
    }
}

impl Drop for CountingRunner<'_> {
    fn drop(&mut self) {
        self.executor.unload(self.loaded);
    }
}
