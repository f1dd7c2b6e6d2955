//! A plan with its objects, descriptor sets and barriers, ready to record.

use std::sync::Arc;

use ash::vk;

use super::barriers::Sequence;
use super::context::Context;
use super::descriptors::Sets;
use super::draw::Frame;
use super::lacking;
use super::memory::{Buffer, Object};
use super::pipeline::Compiled;
use crate::plan::{Id, Pass, PassKind, Plan, Step, View};
use crate::{Error, Result};

pub struct Program {
    pub plan: Plan,
    /// One for each of the plan's pipelines.
    pub compiled: Vec<Arc<Compiled>>,
    /// One for each of its resources.
    pub objects: Vec<Arc<Object>>,
    pub setup: Vec<Command>,
    pub reset: Vec<Command>,
    pub timed: Sequence,
    pub inspect: Vec<Command>,
}

pub enum Command {
    Fill { target: Id, word: u32 },
    Copy { from: Id, to: Id },
    Run(Sequence),
}

/// A pass with everything bound.
pub struct Call {
    pub compiled: Arc<Compiled>,
    pub sets: Sets,
    pub push_constants: Vec<u8>,
    /// The addresses that blocks must hold for it, each with its block and its offset there.
    pub addresses: Vec<(Id, u64, [u8; 8])>,
    pub work: Work,
}

pub enum Work {
    Dispatch([u32; 3]),
    IndirectDispatch { buffer: Id, offset: u64 },
    Draw(Box<Frame>),
}

/// What passes are bound to.
#[derive(Clone, Copy)]
pub struct Resources<'a> {
    pub context: &'a Arc<Context>,
    pub plan: &'a Plan,
    objects: &'a [Arc<Object>],
}

impl<'a> Resources<'a> {
    pub fn object(self, id: Id) -> &'a Object {
        &self.objects[id.0]
    }
}

impl Program {
    pub fn new(
        context: &Arc<Context>,
        plan: Plan,
        compiled: Vec<Arc<Compiled>>,
        objects: Vec<Arc<Object>>,
    ) -> Result<Self> {
        let resources = Resources { context, plan: &plan, objects: &objects };
        let call = |pass: &Pass| {
            Call::new(resources, pass, Arc::clone(&compiled[pass.pipeline]))
                .map_err(|error| error.about(plan.pipeline(pass)))
        };
        let sequence =
            |passes: &[Pass]| Ok(Sequence::new(passes, passes.iter().map(call).collect::<Result<_>>()?));
        let commands = |steps: &[Step]| -> Result<Vec<Command>> {
            let command = |step: &Step| match *step {
                Step::Fill { target, word } => Ok(Command::Fill { target, word }),
                Step::Copy { from, to } => Ok(Command::Copy { from, to }),
                Step::Pass(ref pass) => sequence(std::slice::from_ref(pass)).map(Command::Run),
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

    pub fn buffer(&self, id: Id) -> &Buffer {
        self.objects[id.0].bytes().expect("plans are validated")
    }
}

impl Call {
    fn new(resources: Resources, pass: &Pass, compiled: Arc<Compiled>) -> Result<Self> {
        let (module, most) =
            (resources.plan.pipeline(pass).module(), resources.context.physical.info.limits.groups);
        let work = match pass.kind {
            PassKind::Dispatch(size) => match size.groups(module.reflection.workgroup_size) {
                groups if (0..3).all(|axis| groups[axis] <= most[axis]) => Work::Dispatch(groups),
                groups => {
                    return Err(Error::Input(format!(
                        "{groups:?} workgroups are more than this device's {most:?}; use a smaller case"
                    )));
                }
            },
            PassKind::IndirectDispatch { buffer, offset } => Work::IndirectDispatch { buffer, offset },
            PassKind::Draw(ref draw) => Work::Draw(Frame::new(resources, draw)?.into()),
        };
        let (mut push_constants, mut addresses) = (pass.push_constants.clone(), Vec::new());
        for address in &pass.addresses {
            let base = resources.object(address.target.resource).bytes().and_then(|buffer| buffer.address);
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
            sets: Sets::new(resources, pass, &compiled.layout)?,
            compiled,
            push_constants,
            addresses,
            work,
        })
    }

    pub fn is_draw(&self) -> bool {
        matches!(self.work, Work::Draw(_))
    }

    /// The parts of images that it uses, each with the layout that it needs.
    pub fn layouts(&self) -> impl Iterator<Item = (&View, vk::ImageLayout)> {
        let attached = if let Work::Draw(frame) = &self.work { &frame.layouts[..] } else { &[] };
        self.sets.layouts.iter().chain(attached).map(|(view, layout)| (view, *layout))
    }
}
