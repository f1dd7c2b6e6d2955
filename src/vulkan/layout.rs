//! Builds a pipeline layout from the descriptors and push constants that a pipeline's stages use.

use std::collections::BTreeMap;
use std::sync::Arc;

use ash::vk;

use super::context::{Context, Owned};
use super::needs::stage_flag;
use crate::plan::PipelineSpec;
use crate::plan::reflection::{Descriptor, DescriptorKind};
use crate::{Error, Result};

/// Binding numbers must be below this, because drivers allocate for every number up to the greatest.
pub const BINDING_LIMIT: u32 = 1 << 16;
/// The most descriptors in one binding.
pub const ARRAY_LIMIT: u32 = 1 << 24;

/// The number of descriptors that a binding gets in the layout.
///
/// A runtime array's length does not change the compiled code, so it only has to be within every device's limits.
fn descriptor_count(descriptor: &Descriptor) -> u32 {
    let has_low_limit = matches!(
        descriptor.kind,
        DescriptorKind::UniformBuffer
            | DescriptorKind::InputAttachment
            | DescriptorKind::AccelerationStructure
    );
    descriptor.count.unwrap_or(if has_low_limit { 4 } else { 16 }).max(1)
}

/// A pipeline layout with its descriptor set layouts.
pub struct PipelineLayout {
    pub handle: Owned<vk::PipelineLayout>,
    /// A layout for every set up to the last that is used. An unused set gets an empty one.
    pub sets: Vec<Owned<vk::DescriptorSetLayout>>,
    /// The one range of push constants that all stages share. Its size may be 0.
    pub push_constants: vk::PushConstantRange,
}

impl PipelineLayout {
    pub fn new(context: &Arc<Context>, pipeline: &PipelineSpec) -> Result<Self> {
        let bindings = bindings_by_set(pipeline)?;
        let range = push_constant_range(pipeline);
        let push_constants = if range.size > 0 { std::slice::from_ref(&range) } else { &[] };
        let device = &context.device;
        let mut sets = Vec::new();
        // SAFETY: the binding numbers are distinct, the counts were checked against the limits, and each object is new.
        unsafe {
            for bindings in &bindings {
                let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(bindings);
                let created = device.create_descriptor_set_layout(&info, None);
                sets.push(context.own(
                    "a set layout",
                    created,
                    ash::Device::destroy_descriptor_set_layout,
                )?);
            }
            let raw_sets: Vec<_> = sets.iter().map(|set| set.raw).collect();
            let info = vk::PipelineLayoutCreateInfo::default()
                .set_layouts(&raw_sets)
                .push_constant_ranges(push_constants);
            let created = device.create_pipeline_layout(&info, None);
            Ok(Self {
                handle: context.own("a pipeline layout", created, ash::Device::destroy_pipeline_layout)?,
                sets,
                push_constants: range,
            })
        }
    }
}

/// What all the stages need of one binding.
struct MergedBinding {
    kind: DescriptorKind,
    count: u32,
    stages: vk::ShaderStageFlags,
}

/// The bindings of each set, up to the last set that a stage uses.
fn bindings_by_set(pipeline: &PipelineSpec) -> Result<Vec<Vec<vk::DescriptorSetLayoutBinding<'static>>>> {
    let mut merged = BTreeMap::new();
    for reflection in pipeline.modules().map(|module| &module.reflection) {
        let stage = stage_flag(reflection.stage);
        for descriptor in reflection.descriptors.iter().filter(|descriptor| descriptor.used) {
            let count = descriptor_count(descriptor);
            if descriptor.binding >= BINDING_LIMIT || count > ARRAY_LIMIT {
                return Err(Error::Input(format!(
                    "binding {} is past the limits of {BINDING_LIMIT} bindings and {ARRAY_LIMIT} descriptors in each",
                    descriptor.binding
                )));
            }
            let first_use = MergedBinding { kind: descriptor.kind, count, stages: stage };
            let binding = merged.entry((descriptor.set, descriptor.binding)).or_insert(first_use);
            binding.kind = binding.kind.common(descriptor.kind).unwrap_or(binding.kind);
            binding.count = binding.count.max(count);
            binding.stages |= stage;
        }
    }

    let set_count = merged.last_key_value().map_or(0, |((set, _), _)| *set as usize + 1);
    let mut sets = vec![Vec::new(); set_count];
    for ((set, number), MergedBinding { kind, count, stages }) in merged {
        let binding = vk::DescriptorSetLayoutBinding::default()
            .binding(number)
            .stage_flags(stages)
            .descriptor_type(descriptor_type(kind))
            .descriptor_count(count);
        sets[set as usize].push(binding);
    }
    Ok(sets)
}

/// One range that covers the push constants of every stage that has any.
fn push_constant_range(pipeline: &PipelineSpec) -> vk::PushConstantRange {
    let mut range = vk::PushConstantRange::default();
    for reflection in pipeline.modules().map(|module| &module.reflection) {
        if reflection.push_constant_bytes() > 0 {
            range.size = range.size.max(reflection.push_constant_bytes());
            range.stage_flags |= stage_flag(reflection.stage);
        }
    }
    range
}

pub fn descriptor_type(kind: DescriptorKind) -> vk::DescriptorType {
    match kind {
        DescriptorKind::Sampler => vk::DescriptorType::SAMPLER,
        DescriptorKind::CombinedImageSampler => vk::DescriptorType::COMBINED_IMAGE_SAMPLER,
        DescriptorKind::SampledImage => vk::DescriptorType::SAMPLED_IMAGE,
        DescriptorKind::StorageImage => vk::DescriptorType::STORAGE_IMAGE,
        DescriptorKind::UniformTexelBuffer => vk::DescriptorType::UNIFORM_TEXEL_BUFFER,
        DescriptorKind::StorageTexelBuffer => vk::DescriptorType::STORAGE_TEXEL_BUFFER,
        DescriptorKind::UniformBuffer => vk::DescriptorType::UNIFORM_BUFFER,
        DescriptorKind::StorageBuffer => vk::DescriptorType::STORAGE_BUFFER,
        DescriptorKind::InputAttachment => vk::DescriptorType::INPUT_ATTACHMENT,
        DescriptorKind::AccelerationStructure => vk::DescriptorType::ACCELERATION_STRUCTURE_KHR,
    }
}
