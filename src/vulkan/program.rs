//! A plan with its objects, descriptor sets and barriers, ready to record.

use std::collections::HashSet;
use std::sync::Arc;

use ash::vk;

use super::context::{Context, Owned};
use super::failed;
use super::layout::descriptor_type;
use super::memory::Object;
use super::pipeline::Compiled;
use crate::plan::reflection::{Descriptor, DescriptorKind};
use crate::plan::{Access, Binding, Id, Pass, PassKind, Plan, Step};
use crate::{Error, Result};

pub struct Program {
    pub plan: Plan,
    /// One for each of the plan's pipelines.
    pub compiled: Vec<Arc<Compiled>>,
    /// One for each of its resources.
    pub objects: Vec<Arc<Object>>,
    pub setup: Vec<Command>,
    pub reset: Vec<Command>,
    pub timed: Vec<Call>,
    pub inspect: Vec<Command>,
    /// Whether each timed call must wait for those before it.
    pub waits: Vec<bool>,
    /// The stages and accesses that the timed calls use, so that their barriers are no wider.
    pub scope: (vk::PipelineStageFlags, vk::AccessFlags),
}

pub enum Command {
    Fill { target: Id, word: u32 },
    Copy { from: Id, to: Id },
    Call(Call),
}

/// A dispatch with everything bound.
pub struct Call {
    pub compiled: Arc<Compiled>,
    pub sets: Vec<vk::DescriptorSet>,
    pub push_constants: Vec<u8>,
    pub kind: PassKind,
    pub workgroup_size: [u32; 3],
    /// The buffers that it reads as uniform blocks.
    uniforms: Vec<Id>,
    _pool: Option<Owned<vk::DescriptorPool>>,
}

impl Program {
    pub fn new(
        context: &Arc<Context>,
        plan: Plan,
        compiled: Vec<Arc<Compiled>>,
        objects: Vec<Arc<Object>>,
    ) -> Result<Self> {
        let call = |pass: &Pass| {
            let call = Call::new(context, &plan, &objects, pass, Arc::clone(&compiled[pass.pipeline]));
            call.map_err(|error| error.about(plan.pipeline(pass)))
        };
        let timed = plan.timed.iter().map(call).collect::<Result<Vec<_>>>()?;
        let commands = |steps: &[Step]| -> Result<Vec<Command>> {
            let command = |step: &Step| match *step {
                Step::Fill { target, word } => Ok(Command::Fill { target, word }),
                Step::Copy { from, to } => Ok(Command::Copy { from, to }),
                Step::Pass(ref pass) => call(pass).map(Command::Call),
            };
            steps.iter().map(command).collect()
        };
        Ok(Self {
            setup: commands(&plan.setup)?,
            reset: commands(&plan.reset)?,
            inspect: commands(&plan.inspect)?,
            waits: waits(&plan.timed),
            scope: scope(&plan, &timed),
            timed,
            objects,
            compiled,
            plan,
        })
    }
}

/// For each dispatch, whether it conflicts with one since the last barrier.
fn waits(dispatches: &[Pass]) -> Vec<bool> {
    let (mut read, mut written) = (HashSet::new(), HashSet::new());
    let waits = dispatches.iter().map(|dispatch| {
        let (reads, writes) = (dispatch.reads(), dispatch.writes());
        let waits = reads.iter().chain(&writes).any(|id| written.contains(id))
            || writes.iter().any(|id| read.contains(id));
        if waits {
            read.clear();
            written.clear();
        }
        read.extend(reads);
        written.extend(writes);
        waits
    });
    waits.collect()
}

fn scope(plan: &Plan, timed: &[Call]) -> (vk::PipelineStageFlags, vk::AccessFlags) {
    let mut stages = vk::PipelineStageFlags::COMPUTE_SHADER;
    let mut accesses = vk::AccessFlags::SHADER_READ | vk::AccessFlags::SHADER_WRITE;
    if timed.iter().any(|call| matches!(call.kind, PassKind::IndirectDispatch { .. })) {
        stages |= vk::PipelineStageFlags::DRAW_INDIRECT;
        accesses |= vk::AccessFlags::INDIRECT_COMMAND_READ;
    }
    let written: HashSet<_> = plan.timed.iter().flat_map(Pass::writes).collect();
    if timed.iter().flat_map(|call| &call.uniforms).any(|id| written.contains(id)) {
        accesses |= vk::AccessFlags::UNIFORM_READ;
    }
    (stages, accesses)
}

impl Call {
    fn new(
        context: &Arc<Context>,
        plan: &Plan,
        objects: &[Arc<Object>],
        pass: &Pass,
        compiled: Arc<Compiled>,
    ) -> Result<Self> {
        let (module, most) = (plan.pipeline(pass).module(), context.physical.info.limits.groups);
        let (workgroup_size, descriptors) =
            (module.reflection.workgroup_size, module.reflection.used_descriptors());
        if let PassKind::Dispatch(size) = pass.kind
            && let groups = size.groups(workgroup_size)
            && (0..3).any(|axis| groups[axis] > most[axis])
        {
            return Err(Error::Input(format!(
                "{groups:?} workgroups are more than this device's {most:?}; use a smaller case"
            )));
        }
        if descriptors.iter().any(|descriptor| descriptor.count != Some(1)) {
            return Err(Error::Unsupported(
                "it has an array of descriptors, which an arm cannot bind".into(),
            ));
        }
        let (pool, sets) = allocate_sets(context, &compiled, &descriptors)?;
        let mut uniforms = Vec::new();
        for descriptor in descriptors {
            let actual = [descriptor.set, descriptor.binding];
            let placements = module.placements.iter().filter(|placement| placement.actual == Some(actual));
            let bound =
                |binding: &&Binding| placements.clone().any(|placement| placement.answers_to(&binding.slot));
            let Some(binding) = pass.bindings.iter().find(bound) else {
                let name =
                    placements.clone().find_map(|placement| placement.name.clone()).unwrap_or_default();
                return Err(Error::Input(format!(
                    "nothing is bound to `{name}` (set, binding {actual:?}); bind it"
                )));
            };
            let name = &plan.resource(binding.resource).name;
            write_descriptor(context, sets[descriptor.set as usize], descriptor, binding, objects)
                .map_err(|problem| Error::Input(format!("`{name}` at {} {problem}", binding.slot)))?;
            uniforms.extend((descriptor.kind == DescriptorKind::UniformBuffer).then_some(binding.resource));
        }
        let mut push_constants = pass.push_constants.clone();
        push_constants.resize(module.reflection.push_constant_bytes() as usize, 0);
        Ok(Self { compiled, sets, push_constants, kind: pass.kind, workgroup_size, uniforms, _pool: pool })
    }
}

fn allocate_sets(
    context: &Arc<Context>,
    compiled: &Compiled,
    descriptors: &[&Descriptor],
) -> Result<(Option<Owned<vk::DescriptorPool>>, Vec<vk::DescriptorSet>)> {
    let layouts: Vec<_> = compiled.layout.sets.iter().map(|set| set.raw).collect();
    if layouts.is_empty() {
        return Ok((None, Vec::new()));
    }
    let size = |descriptor: &&Descriptor| vk::DescriptorPoolSize {
        ty: descriptor_type(descriptor.kind),
        descriptor_count: 1,
    };
    let sizes: Vec<_> = descriptors.iter().map(size).collect();
    let info = vk::DescriptorPoolCreateInfo::default().max_sets(layouts.len() as u32).pool_sizes(&sizes);
    // SAFETY: the pool is sized for exactly these layouts, which are alive.
    unsafe {
        let pool = context.device.create_descriptor_pool(&info, None);
        let pool = context.own("a descriptor pool", pool, ash::Device::destroy_descriptor_pool)?;
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool.raw).set_layouts(&layouts);
        let sets = context.device.allocate_descriptor_sets(&info).map_err(failed("descriptor sets"))?;
        Ok((Some(pool), sets))
    }
}

/// Points a descriptor at a resource, or says why the resource does not suit it.
fn write_descriptor(
    context: &Context,
    set: vk::DescriptorSet,
    descriptor: &Descriptor,
    binding: &Binding,
    objects: &[Arc<Object>],
) -> Result<(), String> {
    use DescriptorKind as Kind;
    if descriptor.writable && binding.access == Access::Read {
        return Err("is declared as read, but the kernel does not mark it read-only".into());
    }
    let mut buffer_info = [vk::DescriptorBufferInfo::default()];
    let mut image_info = [vk::DescriptorImageInfo::default().image_layout(vk::ImageLayout::GENERAL)];
    match (descriptor.kind, &*objects[binding.resource.0], binding.sampler.map(|id| &*objects[id.0])) {
        (kind @ (Kind::StorageBuffer | Kind::UniformBuffer), Object::Buffer(buffer), _) => {
            let least = descriptor.block.as_ref().map_or(0, |block| block.min_bytes);
            let most = if kind == Kind::UniformBuffer {
                context.physical.info.limits.uniform_bytes
            } else {
                u64::MAX
            };
            let range = buffer.bytes.min(most);
            if range < least {
                return Err(format!("gives {range} bytes, but its declared type takes {least}"));
            }
            buffer_info[0] = vk::DescriptorBufferInfo { buffer: buffer.handle.raw, offset: 0, range };
        }
        (Kind::SampledImage | Kind::StorageImage, Object::Image(image), _) => {
            image_info[0].image_view = image.view.raw
        }
        (Kind::Sampler, Object::Sampler(sampler), _) => image_info[0].sampler = sampler.raw,
        (Kind::CombinedImageSampler, Object::Image(image), Some(Object::Sampler(sampler))) => {
            image_info[0].image_view = image.view.raw;
            image_info[0].sampler = sampler.raw;
        }
        (kind, ..) => return Err(format!("is not the {kind:?} that the kernel declares")),
    }
    let write = vk::WriteDescriptorSet::default()
        .dst_set(set)
        .dst_binding(descriptor.binding)
        .descriptor_type(descriptor_type(descriptor.kind))
        .buffer_info(&buffer_info)
        .image_info(&image_info);
    // SAFETY: the set is new, and the driver reads only the info that suits the descriptor's type.
    unsafe { context.device.update_descriptor_sets(&[write], &[]) };
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_conflicting_dispatches_wait() {
        let mut plan = crate::plan::Draft::default();
        let [a, b, c] = ["a", "b", "c"].map(|name| plan.scratch::<u32>(name, 4));
        plan.pass("first").read("in", a).write("out", b).groups([1; 3]);
        plan.pass("independent").read("in", a).write("out", c).groups([1; 3]);
        plan.pass("read after write").read("in", b).groups([1; 3]);
        plan.pass("already visible").read("in", c).groups([1; 3]);
        plan.pass("write after read").write("out", c).groups([1; 3]);
        plan.pass("write after write").write("out", c).groups([1; 3]);
        plan.pass("arguments").indirect(c, 0);
        assert_eq!(waits(&plan.timed), [false, false, true, false, true, true, true]);
    }
}
