//! Turns a plan into a [`LoadedPlan`], which has the Vulkan objects, descriptor sets and barriers to record it.

use std::sync::Arc;

use ash::vk;

use super::barriers::PassSequence;
use super::context::Context;
use super::descriptors::DescriptorSets;
use super::draw::PreparedDraw;
use super::lacking;
use super::memory::{DeviceBuffer, DeviceObject};
use super::pipeline::CompiledPipeline;
use crate::plan::{Pass, PassKind, Plan, ResourceId, ResourceView, Step};
use crate::{Error, Result};

/// A plan that is ready to be recorded. `setup`, `reset`, `timed` and `inspect` mirror the plan's own.
pub struct LoadedPlan {
    pub plan: Plan,
    /// One for each of the plan's pipelines.
    pub compiled: Vec<Arc<CompiledPipeline>>,
    /// One for each of the plan's resources.
    pub objects: Vec<Arc<DeviceObject>>,
    pub setup: Vec<RecordedStep>,
    pub reset: Vec<RecordedStep>,
    pub timed: PassSequence,
    pub inspect: Vec<RecordedStep>,
}

/// An untimed [`Step`] that is ready to be recorded.
pub enum RecordedStep {
    Fill { target: ResourceId, word: u32 },
    Copy { from: ResourceId, to: ResourceId },
    Run(PassSequence),
}

/// A pass with its pipeline, descriptor sets and push constants.
pub struct BoundPass {
    pub compiled: Arc<CompiledPipeline>,
    pub sets: DescriptorSets,
    pub push_constants: Vec<u8>,
    /// The device addresses that must be written into buffers before the pass runs.
    pub addresses: Vec<AddressWrite>,
    pub work: PassWork,
}

/// A device address that a pass expects to find in a buffer.
pub struct AddressWrite {
    /// The buffer that holds the address.
    pub block: ResourceId,
    pub offset: u64,
    pub bytes: [u8; 8],
}

/// The command that runs a pass.
pub enum PassWork {
    Dispatch([u32; 3]),
    IndirectDispatch { buffer: ResourceId, offset: u64 },
    Draw(Box<PreparedDraw>),
}

/// The device, the plan and the objects to which passes are bound.
#[derive(Clone, Copy)]
pub struct PassResources<'a> {
    pub context: &'a Arc<Context>,
    pub plan: &'a Plan,
    objects: &'a [Arc<DeviceObject>],
}

impl<'a> PassResources<'a> {
    pub fn object(self, id: ResourceId) -> &'a DeviceObject {
        self.objects[id.0].for_passes()
    }
}

impl LoadedPlan {
    pub fn new(
        context: &Arc<Context>,
        plan: Plan,
        compiled: Vec<Arc<CompiledPipeline>>,
        objects: Vec<Arc<DeviceObject>>,
    ) -> Result<Self> {
        let resources = PassResources { context, plan: &plan, objects: &objects };
        let bind = |pass: &Pass| {
            BoundPass::new(resources, pass, Arc::clone(&compiled[pass.pipeline]))
                .map_err(|error| error.about(plan.pipeline(pass)))
        };
        let sequence = |passes: &[Pass]| -> Result<PassSequence> {
            let bound = passes.iter().map(bind).collect::<Result<_>>()?;
            Ok(PassSequence::new(passes, bound))
        };
        let prepare_steps = |steps: &[Step]| -> Result<Vec<RecordedStep>> {
            let prepare = |step: &Step| match *step {
                Step::Fill { target, word } => Ok(RecordedStep::Fill { target, word }),
                Step::Copy { from, to } => Ok(RecordedStep::Copy { from, to }),
                Step::Pass(ref pass) => sequence(std::slice::from_ref(pass)).map(RecordedStep::Run),
            };
            steps.iter().map(prepare).collect()
        };
        Ok(Self {
            timed: sequence(&plan.timed)?,
            setup: prepare_steps(&plan.setup)?,
            reset: prepare_steps(&plan.reset)?,
            inspect: prepare_steps(&plan.inspect)?,
            objects,
            compiled,
            plan,
        })
    }

    /// The buffer behind a resource, which must not be a sampler.
    pub fn buffer(&self, id: ResourceId) -> &DeviceBuffer {
        self.objects[id.0].buffer().expect("plans are validated")
    }
}

impl BoundPass {
    fn new(resources: PassResources, pass: &Pass, compiled: Arc<CompiledPipeline>) -> Result<Self> {
        let module = resources.plan.pipeline(pass).module();
        let work = match pass.kind {
            PassKind::Dispatch(size) => {
                let groups = size.groups(module.reflection.workgroup_size);
                let max_groups = resources.context.physical.info.limits.groups;
                if (0..3).any(|axis| groups[axis] > max_groups[axis]) {
                    return Err(Error::Input(format!(
                        "{groups:?} workgroups are more than this device's {max_groups:?}; use a smaller case"
                    )));
                }
                PassWork::Dispatch(groups)
            }
            PassKind::IndirectDispatch { buffer, offset } => PassWork::IndirectDispatch { buffer, offset },
            PassKind::Draw(ref draw) => PassWork::Draw(PreparedDraw::new(resources, draw)?.into()),
        };
        let mut push_constants = pass.push_constants.clone();
        let mut addresses = Vec::new();
        for address in &pass.addresses {
            let target = resources.object(address.target.resource).buffer();
            let base = target
                .and_then(|buffer| buffer.address)
                .ok_or_else(|| lacking("buffer addresses"))?;
            let bytes = (base + address.target.span.start).to_le_bytes();
            match address.block {
                Some(block) => addresses.push(AddressWrite { block, offset: address.offset.into(), bytes }),
                None => push_constants[address.offset as usize..][..bytes.len()].copy_from_slice(&bytes),
            }
        }
        push_constants.resize(compiled.layout.push_constants.size as usize, 0);

        // A shader from Tint may read the viewport's depth range from the push constants.
        if let Some(offset) = module.depth_range_offset.map(|offset| offset as usize) {
            if pass.push_constants.len() > offset {
                return Err(Error::Unsupported(
                    "Tint put its depth range where the vertex shader has immediates".into(),
                ));
            }
            let [near, far] = pass.draw().map_or([0.0, 1.0], |draw| draw.viewport.depths);
            push_constants[offset..][..8]
                .copy_from_slice(bytemuck::cast_slice(&[near.min(far), near.max(far)]));
        }

        Ok(Self {
            sets: DescriptorSets::new(resources, pass, &compiled.layout)?,
            compiled,
            push_constants,
            addresses,
            work,
        })
    }

    pub fn is_draw(&self) -> bool {
        matches!(self.work, PassWork::Draw(_))
    }

    /// The parts of images that the pass uses, each with the layout that it must be in.
    pub fn layouts(&self) -> impl Iterator<Item = (&ResourceView, vk::ImageLayout)> {
        let attached = if let PassWork::Draw(draw) = &self.work { &draw.layouts[..] } else { &[] };
        self.sets.layouts.iter().chain(attached).map(|(view, layout)| (view, *layout))
    }
}
