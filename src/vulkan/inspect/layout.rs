//! A pipeline layout for whatever descriptors a module uses.

use std::collections::BTreeMap;
use std::sync::Arc;

use ash::vk;
use rspirv::spirv::{Decoration, Op};

use crate::shader::Module;
use crate::shader::reflect::{self, Descriptor, DescriptorKind as Kind};
use crate::vulkan::context::Context;
use crate::vulkan::needs::stage_flag;
use crate::vulkan::pipeline::{Layout, descriptor_type, push_constant_bytes};
use crate::{Error, Result};

/// Drivers allocate for every binding number up to the greatest.
const BINDING_LIMIT: u32 = 1 << 16;
const ARRAY_LIMIT: u32 = 1 << 24;

/// The one descriptor type that serves two variables at the same binding, if there is one.
fn common(a: Kind, b: Kind) -> Option<Kind> {
    let sampling = |kind| matches!(kind, Kind::Sampler | Kind::SampledImage | Kind::CombinedImageSampler);
    if a == b { Some(a) } else { (sampling(a) && sampling(b)).then_some(Kind::CombinedImageSampler) }
}

/// A runtime array's length does not change the code, so it only has to be within any limit.
fn length(descriptor: &Descriptor) -> u32 {
    let scarce =
        matches!(descriptor.kind, Kind::UniformBuffer | Kind::InputAttachment | Kind::AccelerationStructure);
    descriptor.count.unwrap_or(if scarce { 4 } else { 16 }).max(1)
}

/// Moves a descriptor to a free binding where its type cannot share with another's, as happens with
/// HLSL's `t0` and `u0` and with descriptor heaps. Says whether any was moved.
pub fn separate_clashes(module: &mut Module) -> Result<bool> {
    let descriptors = &mut module.reflection.descriptors;
    let mut free = descriptors.iter().map(|descriptor| descriptor.binding).max().unwrap_or(0);
    let (mut kinds, mut moved) = (BTreeMap::new(), BTreeMap::new());
    for descriptor in descriptors.iter_mut().filter(|descriptor| descriptor.used) {
        let first = *kinds.entry((descriptor.set, descriptor.binding)).or_insert(descriptor.kind);
        if common(first, descriptor.kind).is_none() {
            free = free.saturating_add(1);
            descriptor.binding = free;
            moved.insert(descriptor.id, free);
        }
    }
    if moved.is_empty() {
        return Ok(false);
    }
    descriptors.sort_by_key(|descriptor| (descriptor.set, descriptor.binding));
    let mut words = module.words[..reflect::HEADER_WORDS].to_vec();
    for instruction in reflect::instructions(&module.words)? {
        match (reflect::opcode(instruction), instruction) {
            (Some(Op::Decorate), &[head, id, which, binding]) if which == Decoration::Binding as u32 => {
                words.extend([head, id, which, moved.get(&id).copied().unwrap_or(binding)]);
            }
            _ => words.extend(instruction),
        }
    }
    module.words = words;
    Ok(true)
}

pub fn create(context: &Arc<Context>, module: &Module) -> Result<Layout> {
    let reflection = &module.reflection;
    let mut merged = BTreeMap::new();
    for descriptor in reflection.descriptors.iter().filter(|descriptor| descriptor.used) {
        if descriptor.binding >= BINDING_LIMIT || length(descriptor) > ARRAY_LIMIT {
            return Err(Error::Input(format!(
                "{}: binding {} is past the limits of {BINDING_LIMIT} bindings and {ARRAY_LIMIT} descriptors in each",
                module.name, descriptor.binding
            )));
        }
        let (kind, count) =
            merged.entry((descriptor.set, descriptor.binding)).or_insert((descriptor.kind, 0));
        *kind = common(*kind, descriptor.kind).unwrap_or(*kind);
        *count = length(descriptor).max(*count);
    }
    let stage = stage_flag(reflection.stage);
    let mut sets = vec![Vec::new(); merged.last_key_value().map_or(0, |((set, _), _)| *set as usize + 1)];
    for ((set, binding), (kind, count)) in merged {
        let binding = vk::DescriptorSetLayoutBinding::default().binding(binding).stage_flags(stage);
        sets[set as usize].push(binding.descriptor_type(descriptor_type(kind)).descriptor_count(count));
    }
    Layout::of_sets(context, &sets, stage, push_constant_bytes(reflection))
}
