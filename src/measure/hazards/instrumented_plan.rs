//! An arm's plan with its instrumented pipelines, and with the buffers that those pipelines report to: the
//! control blocks, the log and, if workgroup memory has no room for them, the votes.

use std::ops::Range;
use std::sync::Arc;

use super::instrumenter::{InstrumentedPipeline, StageInstrumentation, bound_slots, regions};
use crate::plan::{
    Access, AddressPatch, Binding, BindingSlot, Init, Module, Pass, Plan, PlanId, Resource, ResourceId,
    ResourceShape, ResourceView, Step,
};
use crate::shader::instrument::record::{
    Fault, REGIONS_OFFSET, Region, VOTE_BYTES, VOTING_WORKGROUPS, faults_offset,
};
use crate::shader::instrument::{Instrumented, MemoryKind, slot_name};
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
    pipeline: usize,
    /// The stage's index in that pipeline.
    index: usize,
    /// The bytes of the stage's control block, within the control buffer.
    pub block: Range<usize>,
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
}

impl InstrumentedPlan {
    /// Adds the buffers to an arm's plan, and binds them in each pass. `log` is the loaded plan that lends
    /// the log.
    pub fn new(
        original: &Plan,
        pipelines: Vec<Arc<InstrumentedPipeline>>,
        log: PlanId,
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
        let log = add_buffer(&mut plan, LOG, log_bytes, Some(log));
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
    pub fn control_bytes(&self) -> usize {
        self.stages.last().map_or(ALIGNMENT, |stage| stage.block.end)
    }

    pub fn timed_stages(&self) -> impl Iterator<Item = &InstrumentedStage> {
        self.stages.iter().filter(|stage| stage.pass.is_some())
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
            let end = start + faults_offset(options.regions) + size_of::<Fault>() * result.sites.len().max(1);
            let extents = self.extents(pass, &pipeline.original.stages[index]);
            self.stages.push(InstrumentedStage {
                pass: timed_index,
                pipeline: pass.pipeline,
                index,
                block: start..end,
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
