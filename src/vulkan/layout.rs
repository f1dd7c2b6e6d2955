//! A pipeline layout for whatever descriptors its stages use.

use std::collections::BTreeMap;
use std::sync::Arc;

use ash::vk;

use super::context::{Context, Owned};
use super::needs::stage_flag;
use crate::plan::PipelineSpec;
use crate::plan::reflection::{Descriptor, DescriptorKind};
use crate::{Error, Result};

/// Drivers allocate for every binding number up to the greatest.
const BINDING_LIMIT: u32 = 1 << 16;
const ARRAY_LIMIT: u32 = 1 << 24;

/// A runtime array's length does not change the code, so it only has to be within any limit.
fn length(descriptor: &Descriptor) -> u32 {
    let scarce = matches!(
        descriptor.kind,
        DescriptorKind::UniformBuffer
            | DescriptorKind::InputAttachment
            | DescriptorKind::AccelerationStructure
    );
    descriptor.count.unwrap_or(if scarce { 4 } else { 16 }).max(1)
}

pub struct PipelineLayout {
    pub handle: Owned<vk::PipelineLayout>,
    /// One for every set up to the last that is used; a gap gets an empty one.
    pub sets: Vec<Owned<vk::DescriptorSetLayout>>,
    /// One range for all stages, which may be empty.
    pub push_constants: vk::PushConstantRange,
}

impl PipelineLayout {
    pub fn new(context: &Arc<Context>, pipeline: &PipelineSpec) -> Result<Self> {
        let mut merged = BTreeMap::new();
        let mut range = vk::PushConstantRange::default();
        for reflection in pipeline.modules().map(|module| &module.reflection) {
            let stage = stage_flag(reflection.stage);
            for descriptor in reflection.descriptors.iter().filter(|descriptor| descriptor.used) {
                if descriptor.binding >= BINDING_LIMIT || length(descriptor) > ARRAY_LIMIT {
                    return Err(Error::Input(format!(
                        "binding {} is past the limits of {BINDING_LIMIT} bindings and {ARRAY_LIMIT} descriptors in each",
                        descriptor.binding
                    )));
                }
                let (kind, count, stages) =
                    merged
                        .entry((descriptor.set, descriptor.binding))
                        .or_insert((descriptor.kind, 0, stage));
                *kind = kind.common(descriptor.kind).unwrap_or(*kind);
                *count = length(descriptor).max(*count);
                *stages |= stage;
            }
            if reflection.push_constant_bytes() > 0 {
                range.size = reflection.push_constant_bytes().max(range.size);
                range.stage_flags |= stage;
            }
        }
        let push_constants: Vec<_> = (range.size > 0).then_some(range).into_iter().collect();
        let mut bindings =
            vec![Vec::new(); merged.last_key_value().map_or(0, |((set, _), _)| *set as usize + 1)];
        for ((set, binding), (kind, count, stages)) in merged {
            let binding = vk::DescriptorSetLayoutBinding::default().binding(binding).stage_flags(stages);
            bindings[set as usize]
                .push(binding.descriptor_type(descriptor_type(kind)).descriptor_count(count));
        }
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
                .push_constant_ranges(&push_constants);
            let created = device.create_pipeline_layout(&info, None);
            Ok(Self {
                handle: context.own("a pipeline layout", created, ash::Device::destroy_pipeline_layout)?,
                sets,
                push_constants: range,
            })
        }
    }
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
