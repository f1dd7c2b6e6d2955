//! An arm's plan with its instrumented pipelines, and with the buffers that those write to.

use std::ops::Range;
use std::sync::Arc;

use super::instrumenter::{InstrumentedPipeline, bound, regions};
use crate::plan::{
    Access, AddressPatch, Binding, BindingSlot, Init, Module, Pass, Plan, PlanId, Resource, ResourceId,
    ResourceShape, ResourceView, Step,
};
use crate::shader::instrument::record::{
    Fault, REGIONS_AT, Region, VOTE_BYTES, VOTING_WORKGROUPS, faults_at,
};
use crate::shader::instrument::{Instrumented, MemoryKind, slot_name};
use crate::trace::{Extent, Extents};

/// The names of the added buffers, which no user's can have.
pub const LOG: &str = "(the trace)";
const CONTROL: &str = "(the control blocks)";
const VOTES: &str = "(the votes)";
/// Every device can bind a buffer at multiples of this.
const ALIGNMENT: usize = 256;

pub struct InstrumentedPlan {
    pub plan: Plan,
    /// One for each pipeline.
    kernels: Vec<Arc<InstrumentedPipeline>>,
    /// The stages of the timed passes in order, and then those of the others.
    pub stages: Vec<InstrumentedStage>,
    /// The buffers that pointers may reach.
    pub regions: Vec<ResourceId>,
    pub control: ResourceId,
    pub log: ResourceId,
    /// The arm's own resources come before the added ones.
    pub own_resources: usize,
}

/// One stage of one pass.
pub struct InstrumentedStage {
    /// The pass's place among the timed ones, if it is one.
    pub pass: Option<usize>,
    pipeline: usize,
    /// Its place in that pipeline.
    index: usize,
    /// The bytes of its control block.
    pub block: Range<usize>,
    /// The sites of all the plan's modules are numbered in one row. This is the number of its first.
    pub first_site: u32,
    pub extents: Extents,
}

impl InstrumentedStage {
    pub fn code<'g>(&self, guarded: &'g InstrumentedPlan) -> &'g Instrumented {
        &guarded.kernels[self.pipeline].stages[self.index].0
    }

    /// Its module as it was before it was instrumented.
    pub fn module<'g>(&self, guarded: &'g InstrumentedPlan) -> &'g Module {
        &guarded.kernels[self.pipeline].original.stages[self.index]
    }
}

impl InstrumentedPlan {
    /// `log` is the loaded plan that lends the log.
    pub fn new(
        original: &Plan,
        kernels: Vec<Arc<InstrumentedPipeline>>,
        log: PlanId,
        log_bytes: u64,
    ) -> Self {
        let mut plan = original.clone();
        plan.pipelines = kernels.iter().map(|kernel| Arc::clone(&kernel.pipeline)).collect();
        let own_resources = plan.resources.len();
        let control = add_buffer(&mut plan, CONTROL, 0, None);
        let log = add_buffer(&mut plan, LOG, log_bytes, Some(log));
        let needs_votes = kernels
            .iter()
            .flat_map(|kernel| &kernel.stages)
            .any(|(code, _)| code.votes_in_buffer);
        let vote_bytes = u64::from(VOTING_WORKGROUPS * VOTE_BYTES);
        let votes = needs_votes.then(|| add_buffer(&mut plan, VOTES, vote_bytes, None));
        let mut guarded = Self {
            plan: plan.clone(),
            kernels,
            stages: Vec::new(),
            regions: regions(original),
            control,
            log,
            own_resources,
        };

        for (index, pass) in plan.timed.iter_mut().enumerate() {
            guarded.add_pass(pass, Some(index), votes);
        }
        for step in plan.setup.iter_mut().chain(&mut plan.reset).chain(&mut plan.inspect) {
            if let Step::Pass(pass) = step {
                guarded.add_pass(pass, None, votes);
            }
        }
        plan.resources[control.0].shape = ResourceShape::Buffer { bytes: guarded.control_bytes() as u64 };
        Self { plan, ..guarded }
    }

    pub fn control_bytes(&self) -> usize {
        self.stages.last().map_or(ALIGNMENT, |stage| stage.block.end)
    }

    pub fn timed_stages(&self) -> impl Iterator<Item = &InstrumentedStage> {
        self.stages.iter().filter(|stage| stage.pass.is_some())
    }

    /// Gives each stage of a pass its control block, and binds that and the other added buffers.
    fn add_pass(&mut self, pass: &mut Pass, place: Option<usize>, votes: Option<ResourceId>) {
        let kernel = Arc::clone(&self.kernels[pass.pipeline]);
        let earlier = self.kernels[..pass.pipeline].iter().flat_map(|kernel| &kernel.stages);
        let mut first_site: u32 = earlier.map(|(code, _)| code.sites.len() as u32).sum();
        for (index, (code, options)) in kernel.stages.iter().enumerate() {
            let start = self
                .stages
                .last()
                .map_or(0, |stage| stage.block.end.next_multiple_of(ALIGNMENT));
            let end = start + faults_at(options.regions) + size_of::<Fault>() * code.sites.len().max(1);
            let extents = self.extents(pass, &kernel.original.stages[index]);
            self.stages.push(InstrumentedStage {
                pass: place,
                pipeline: pass.pipeline,
                index,
                block: start..end,
                first_site,
                extents,
            });
            first_site += code.sites.len() as u32;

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
            bind(options.log_binding(), self.plan.whole(self.log));
            if let Some(votes) = votes {
                bind(options.votes_binding(), self.plan.whole(votes));
            }
            for (number, &region) in self.regions.iter().enumerate() {
                let offset = (start + REGIONS_AT + number * size_of::<Region>()) as u32;
                let target = self.plan.whole(region);
                pass.addresses.push(AddressPatch {
                    block: Some(self.control),
                    offset,
                    target,
                    access: Access::Read,
                });
            }
        }
    }

    fn extents(&self, pass: &Pass, module: &Module) -> Extents {
        let whole = |id: ResourceId| Extent {
            resource: id.0,
            name: self.plan.resource(id).name.clone(),
            unit: 1,
            ..Extent::default()
        };
        let mut extents =
            Extents::from([(MemoryKind::Pointer, self.regions.iter().copied().map(whole).collect())]);
        for (slot, Binding { view, texels, .. }) in bound(pass, module) {
            let mut extent = Extent { start: view.span.start, ..whole(view.resource) };
            let mut memory = MemoryKind::Image(slot);
            if let Some(image) = self.plan.resource(view.resource).shape.image() {
                let level = view.mips().start;
                let [width, height, depth] = image.size_of(level);
                let layer = u64::from(width) * u64::from(height) * u64::from(depth);
                extent.start = image.texels_before(level) + layer * u64::from(view.layers.start);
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
