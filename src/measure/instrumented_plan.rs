//! An arm's plan with its instrumented pipelines, and with the buffers that those pipelines report to: the
//! control blocks, the log and, if workgroup memory has no room for them, the votes.

use std::ops::Range;
use std::sync::Arc;

use super::instrumenter::{InstrumentedPipeline, StageInstrumentation, bound_slots, regions};
use crate::Result;
use crate::plan::{
    Access, AddressPatch, Binding, BindingSlot, Executor, Init, Module, Pass, Plan, PlanId, Resource,
    ResourceId, ResourceShape, ResourceView, Step, Words,
};
use crate::shader::instrument::record::{
    ControlHeader, ControlSettings, Fault, REGIONS_OFFSET, Region, Totals, VOTE_BYTES, VOTING_WORKGROUPS,
    faults_offset,
};
use crate::shader::instrument::{InstrumentOptions, Instrumented, MemoryKind, slot_name};
use crate::trace::{Extent, Extents};

/// The names of the added buffers. No user's buffer can have these names.
pub const LOG: &str = "(the trace)";
const CONTROL: &str = "(the control blocks)";
const VOTES: &str = "(the votes)";
/// Every device can bind a buffer at offsets that are multiples of this.
const ALIGNMENT: usize = 256;

/// A plan that runs an arm's instrumented pipelines, and where to find what they report.
pub struct InstrumentedPlan {
    pub plan: Plan,
    /// The instrumented form of each of the plan's pipelines.
    pipelines: Vec<Arc<InstrumentedPipeline>>,
    /// The stages of the timed passes in order, and then those of the others.
    pub stages: Vec<InstrumentedStage>,
    /// The buffers that pointers may reach.
    pub regions: Vec<ResourceId>,
    /// The buffer that holds every stage's control block.
    pub control: ResourceId,
    /// The buffer that holds the log of events.
    pub log: ResourceId,
    /// How many of the plan's resources are the arm's own. They come before the added ones.
    pub arm_resource_count: usize,
}

/// One stage of one pass.
pub struct InstrumentedStage {
    /// The pass's index among the timed passes, if it is timed.
    pub pass: Option<usize>,
    /// The index of the pass's pipeline in the plan.
    pub pipeline: usize,
    /// The stage's index in that pipeline.
    pub index: usize,
    /// The bytes of the stage's control block, within the control buffer.
    block: Range<usize>,
    /// Where the records of its sites start in that buffer, in bytes.
    sites_start: usize,
    /// The plan-wide number of the stage's first site. The sites of all the plan's modules are numbered in
    /// one sequence.
    pub first_site: u32,
    /// Where the stage's bindings lie in the plan's resources.
    pub extents: Extents,
}

impl InstrumentedStage {
    /// The sites of the stage's module, and what could not be checked in it.
    pub fn instrumentation<'g>(&self, instrumented: &'g InstrumentedPlan) -> &'g Instrumented {
        &instrumented.pipelines[self.pipeline].stages[self.index].result
    }

    /// The stage's module as it was before it was instrumented.
    pub fn module<'g>(&self, instrumented: &'g InstrumentedPlan) -> &'g Module {
        &instrumented.pipelines[self.pipeline].original.stages[self.index]
    }

    /// What the stage's module was told to watch.
    pub fn options<'g>(&self, instrumented: &'g InstrumentedPlan) -> &'g InstrumentOptions {
        &instrumented.pipelines[self.pipeline].stages[self.index].options
    }

    /// What the stage's threads added up, from the words of the control buffer.
    pub fn totals(&self, control: &[u32]) -> Totals {
        let header = &control[self.block.start / 4..][..size_of::<ControlHeader>() / 4];
        bytemuck::cast_slice::<u32, ControlHeader>(header)[0].totals
    }

    /// The words of the control buffer that hold the stage's regions.
    pub fn region_words(&self) -> Range<usize> {
        (self.block.start + REGIONS_OFFSET) / 4..self.sites_start / 4
    }

    /// The words of the control buffer that hold a record for each of the stage's sites.
    pub fn site_words(&self) -> Range<usize> {
        self.sites_start / 4..self.block.end / 4
    }
}

impl InstrumentedPlan {
    /// Adds the buffers to an arm's plan, and binds them in each pass. `log` is the loaded plan that lends
    /// the log, unless the plan is to have its own.
    pub fn new(
        original: &Plan,
        pipelines: Vec<Arc<InstrumentedPipeline>>,
        log: Option<PlanId>,
        log_bytes: u64,
    ) -> Self {
        let mut plan = original.clone();
        plan.pipelines = pipelines
            .iter()
            .map(|instrumented| Arc::clone(&instrumented.pipeline))
            .collect();
        let arm_resource_count = plan.resources.len();

        // The control buffer's size is known only once every pass has been added.
        let control = add_buffer(&mut plan, CONTROL, 0, None);
        let log = add_buffer(&mut plan, LOG, log_bytes, log);
        let needs_votes = pipelines
            .iter()
            .flat_map(|pipeline| &pipeline.stages)
            .any(|stage| stage.result.votes_in_buffer);
        let mut votes = None;
        if needs_votes {
            let vote_bytes = u64::from(VOTING_WORKGROUPS * VOTE_BYTES);
            votes = Some(add_buffer(&mut plan, VOTES, vote_bytes, None));
        }

        let mut instrumented = Self {
            plan: plan.clone(),
            pipelines,
            stages: Vec::new(),
            regions: regions(original),
            control,
            log,
            arm_resource_count,
        };

        for (index, pass) in plan.timed.iter_mut().enumerate() {
            instrumented.add_pass(pass, Some(index), votes);
        }
        for step in plan.setup.iter_mut().chain(&mut plan.reset).chain(&mut plan.inspect) {
            if let Step::Pass(pass) = step {
                instrumented.add_pass(pass, None, votes);
            }
        }
        plan.resources[control.0].shape =
            ResourceShape::Buffer { bytes: instrumented.control_bytes() as u64 };
        Self { plan, ..instrumented }
    }

    /// The size of the control buffer.
    fn control_bytes(&self) -> usize {
        self.stages.last().map_or(ALIGNMENT, |stage| stage.block.end)
    }

    pub fn timed_stages(&self) -> impl Iterator<Item = &InstrumentedStage> {
        self.stages.iter().filter(|stage| stage.pass.is_some())
    }

    /// The contents of the control buffer for a run. `settings_of` is given each stage with its index. The executor adds
    /// the regions' addresses.
    pub fn control_blocks(
        &self,
        settings_of: impl Fn(usize, &InstrumentedStage) -> ControlSettings,
    ) -> Vec<u32> {
        let region = |&id| Region { bytes: self.plan.resource(id).shape.bytes() as u32, ..Region::default() };
        let regions: Vec<Region> = self.regions.iter().map(region).collect();
        let regions: &[u32] = bytemuck::cast_slice(&regions);

        let mut words = vec![0; self.control_bytes() / 4];
        for (index, stage) in self.stages.iter().enumerate() {
            let settings = [settings_of(index, stage)];
            let settings: &[u32] = bytemuck::cast_slice(&settings);
            words[stage.block.start / 4..][..settings.len()].copy_from_slice(settings);
            words[stage.region_words()][..regions.len()].copy_from_slice(regions);
        }
        words
    }

    /// Overwrites the control buffer of this plan, which the executor has as `loaded`.
    pub fn write_control(&self, executor: &mut dyn Executor, loaded: PlanId, words: &[u32]) -> Result<()> {
        let bytes: Vec<u8> = bytemuck::cast_slice(words).to_vec();
        executor.write(loaded, self.control, bytes.into())
    }

    pub fn read_control(&self, executor: &mut dyn Executor, loaded: PlanId) -> Result<Words> {
        executor.read(loaded, self.control, 0..self.control_bytes() as u64 / 4)
    }

    /// Reads a range of events from the log, as words.
    pub fn read_log(&self, executor: &mut dyn Executor, loaded: PlanId, events: Range<u32>) -> Result<Words> {
        executor.read(loaded, self.log, 4 * u64::from(events.start)..4 * u64::from(events.end))
    }

    /// Gives each stage of a pass its control block, and binds that and the other added buffers.
    fn add_pass(&mut self, pass: &mut Pass, timed_index: Option<usize>, votes: Option<ResourceId>) {
        let pipeline = Arc::clone(&self.pipelines[pass.pipeline]);
        let earlier = self.pipelines[..pass.pipeline].iter().flat_map(|pipeline| &pipeline.stages);
        let mut first_site: u32 = earlier.map(|stage| stage.result.sites.len() as u32).sum();
        for (index, StageInstrumentation { options, result }) in pipeline.stages.iter().enumerate() {
            let start = self
                .stages
                .last()
                .map_or(0, |stage| stage.block.end.next_multiple_of(ALIGNMENT));
            let sites_start = start + faults_offset(options.regions);
            let end = sites_start + size_of::<Fault>() * result.sites.len().max(1);
            let extents = self.extents(pass, &pipeline.original.stages[index]);
            self.stages.push(InstrumentedStage {
                pass: timed_index,
                pipeline: pass.pipeline,
                index,
                block: start..end,
                sites_start,
                first_site,
                extents,
            });
            first_site += result.sites.len() as u32;

            let mut bind = |binding, view| {
                let slot = BindingSlot::Name(slot_name(binding));
                pass.bindings.push(Binding {
                    slot,
                    view,
                    sampler: None,
                    texels: None,
                    access: Access::Write,
                });
            };
            bind(options.binding, ResourceView::bytes(self.control, start as u64..end as u64));
            bind(options.log_binding(), self.plan.whole_view(self.log));
            if let Some(votes) = votes {
                bind(options.votes_binding(), self.plan.whole_view(votes));
            }

            // The executor writes each region's address into the control block, since buffers move.
            for (number, &region) in self.regions.iter().enumerate() {
                let offset = (start + REGIONS_OFFSET + number * size_of::<Region>()) as u32;
                let target = self.plan.whole_view(region);
                pass.addresses.push(AddressPatch {
                    block: Some(self.control),
                    offset,
                    target,
                    access: Access::Read,
                });
            }
        }
    }

    /// Works out which part of which resource each binding of a pass, and each region, stands for.
    fn extents(&self, pass: &Pass, module: &Module) -> Extents {
        let whole = |id: ResourceId| Extent {
            resource: id.0,
            name: self.plan.resource(id).name.clone(),
            unit: 1,
            ..Extent::default()
        };
        let regions = self.regions.iter().copied().map(whole).collect();
        let mut extents = Extents::from([(MemoryKind::Pointer, regions)]);
        for (slot, Binding { view, texels, .. }) in bound_slots(pass, module) {
            let mut extent = Extent { start: view.span.start, ..whole(view.resource) };
            let mut memory = MemoryKind::Image(slot);
            if let Some(image) = self.plan.resource(view.resource).shape.image() {
                let level = view.mips().start;
                let [width, height, depth] = image.size_of(level);
                let layer_texels = u64::from(width) * u64::from(height) * u64::from(depth);
                extent.start = image.texels_before(level) + layer_texels * u64::from(view.layers.start);
                extent.sides = Some([width, height]);
            } else if let Some(format) = texels {
                extent.unit = format.texel_bytes;
            } else {
                memory = MemoryKind::Buffer(slot);
            }
            extents.entry(memory).or_default().push(extent);
        }
        extents
    }
}

/// Adds a buffer with undefined contents to a plan. It is the plan's own, unless it is `borrowed` from
/// another.
fn add_buffer(plan: &mut Plan, name: &str, bytes: u64, borrowed: Option<PlanId>) -> ResourceId {
    let shape = ResourceShape::Buffer { bytes };
    plan.resources.push(Resource {
        name: name.into(),
        shape,
        init: Init::Undefined,
        output: false,
        borrowed,
    });
    ResourceId(plan.resources.len() - 1)
}
