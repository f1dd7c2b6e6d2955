//! A plan with its objects, descriptor sets and barriers, ready to record.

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

pub struct LoadedPlan {
    pub plan: Plan,
    /// One for each of the plan's pipelines.
    pub compiled: Vec<Arc<CompiledPipeline>>,
    /// One for each of its resources.
    pub objects: Vec<Arc<DeviceObject>>,
    pub setup: Vec<RecordedStep>,
    pub reset: Vec<RecordedStep>,
    pub timed: PassSequence,
    pub inspect: Vec<RecordedStep>,
}

pub enum RecordedStep {
    Fill { target: ResourceId, word: u32 },
    Copy { from: ResourceId, to: ResourceId },
    Run(PassSequence),
}

/// A pass with everything bound.
pub struct BoundPass {
    pub compiled: Arc<CompiledPipeline>,
    pub sets: DescriptorSets,
    pub push_constants: Vec<u8>,
    /// The addresses that blocks must hold for it, each with its block and its offset there.
    pub addresses: Vec<(ResourceId, u64, [u8; 8])>,
    pub work: PassWork,
}

pub enum PassWork {
    Dispatch([u32; 3]),
    IndirectDispatch { buffer: ResourceId, offset: u64 },
    Draw(Box<PreparedDraw>),
}

/// What passes are bound to.
#[derive(Clone, Copy)]
pub struct PassResources<'a> {
    pub context: &'a Arc<Context>,
    pub plan: &'a Plan,
    objects: &'a [Arc<DeviceObject>],
}

impl<'a> PassResources<'a> {
    pub fn object(self, id: ResourceId) -> &'a DeviceObject {
        &self.objects[id.0]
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
        let call = |pass: &Pass| {
            BoundPass::new(resources, pass, Arc::clone(&compiled[pass.pipeline]))
                .map_err(|error| error.about(plan.pipeline(pass)))
        };
        let sequence =
            |passes: &[Pass]| Ok(PassSequence::new(passes, passes.iter().map(call).collect::<Result<_>>()?));
        let commands = |steps: &[Step]| -> Result<Vec<RecordedStep>> {
            let command = |step: &Step| match *step {
                Step::Fill { target, word } => Ok(RecordedStep::Fill { target, word }),
                Step::Copy { from, to } => Ok(RecordedStep::Copy { from, to }),
                Step::Pass(ref pass) => sequence(std::slice::from_ref(pass)).map(RecordedStep::Run),
            };
            steps.iter().map(command).collect()
        };
        Ok(Self {
            timed: sequence(&plan.timed)?,
            setup: commands(&plan.setup)?,
            reset: commands(&plan.reset)?,
            inspect: commands(&plan.inspect)?,
            objects,
            compiled,
            plan,
        })
    }

    pub fn buffer(&self, id: ResourceId) -> &DeviceBuffer {
        self.objects[id.0].bytes().expect("plans are validated")
    }
}

impl BoundPass {
    fn new(resources: PassResources, pass: &Pass, compiled: Arc<CompiledPipeline>) -> Result<Self> {
        let module = resources.plan.pipeline(pass).module();
        let most = resources.context.physical.info.limits.groups;
        let work = match pass.kind {
            PassKind::Dispatch(size) => match size.groups(module.reflection.workgroup_size) {
                groups if (0..3).all(|axis| groups[axis] <= most[axis]) => PassWork::Dispatch(groups),
                groups => {
                    return Err(Error::Input(format!(
                        "{groups:?} workgroups are more than this device's {most:?}; use a smaller case"
                    )));
                }
            },
            PassKind::IndirectDispatch { buffer, offset } => PassWork::IndirectDispatch { buffer, offset },
            PassKind::Draw(ref draw) => PassWork::Draw(PreparedDraw::new(resources, draw)?.into()),
        };
        let mut push_constants = pass.push_constants.clone();
        let mut addresses = Vec::new();
        for address in &pass.addresses {
            let base = resources
                .object(address.target.resource)
                .bytes()
                .and_then(|buffer| buffer.address);
            let bytes =
                (base.ok_or_else(|| lacking("buffer addresses"))? + address.target.span.start).to_le_bytes();
            match address.block {
                Some(block) => addresses.push((block, address.offset.into(), bytes)),
                None => push_constants[address.offset as usize..][..bytes.len()].copy_from_slice(&bytes),
            }
        }
        push_constants.resize(compiled.layout.push_constants.size as usize, 0);
        if let Some(at) = module.depth_range_at.map(|at| at as usize) {
            if pass.push_constants.len() > at {
                return Err(Error::Unsupported(
                    "Tint put its depth range where the vertex shader has immediates".into(),
                ));
            }
            push_constants[at..][..8].copy_from_slice(bytemuck::cast_slice(&[0f32, 1.0]));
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

    /// The parts of images that it uses, each with the layout that it needs.
    pub fn layouts(&self) -> impl Iterator<Item = (&ResourceView, vk::ImageLayout)> {
        let attached = if let PassWork::Draw(frame) = &self.work { &frame.layouts[..] } else { &[] };
        self.sets.layouts.iter().chain(attached).map(|(view, layout)| (view, *layout))
    }
}
