//! What recorded compute, graphics and ray tracing pipelines have in common, and the compute pipeline, which has no more.

use std::collections::HashMap;

use ash::vk;

use super::builder::{InfoBuilder, find};
use super::fields::{RecordedFields, not_replayed};
use crate::plan::RecordedKind;
use crate::vulkan::context::Owned;
use crate::vulkan::pipeline::{CreatedPipeline, timed};
use crate::{Error, Result};

/// A pipeline's flags, which have 64 bits if it was created with `VkPipelineCreateFlags2CreateInfo`.
pub fn recorded_flags(pipeline: RecordedFields) -> Result<vk::PipelineCreateFlags2KHR> {
    let mut flags = pipeline.unsigned("flags")?.into();
    for (struct_type, next) in pipeline.chain()? {
        if struct_type == vk::StructureType::PIPELINE_CREATE_FLAGS_2_CREATE_INFO_KHR {
            flags = next.wide("flags")?;
        }
    }
    Ok(vk::PipelineCreateFlags2KHR::from_raw(flags))
}

/// The hashes of the libraries that a pipeline of this kind links.
pub fn library_hashes(kind: RecordedKind, pipeline: RecordedFields) -> Result<Vec<u64>> {
    let info = if kind == RecordedKind::RayTracingPipeline {
        pipeline.optional("libraryInfo")?
    } else {
        let mut chain = pipeline.chain()?.into_iter();
        let found = chain
            .find(|(struct_type, _)| *struct_type == vk::StructureType::PIPELINE_LIBRARY_CREATE_INFO_KHR);
        found.map(|(_, next)| next)
    };
    let Some(info) = info else { return Ok(Vec::new()) };
    Ok(info.references("libraries", kind)?.iter().map(|id| id.hash).collect())
}

/// What any pipeline is created from, beside its own fields.
pub struct PipelineParts<'a, 'b> {
    pub fields: RecordedFields<'a>,
    /// The recorded flags, with those that make the driver keep its statistics.
    pub flags: vk::PipelineCreateFlags2KHR,
    pub layout: vk::PipelineLayout,
    pub stages: &'a [vk::PipelineShaderStageCreateInfo<'a>],
    /// The libraries that have been created, by their hashes.
    pub libraries: &'b HashMap<u64, Owned<vk::Pipeline>>,
    /// The cache to compile into, or null.
    pub cache: vk::PipelineCache,
}

impl PipelineParts<'_, '_> {
    /// The flags for the create info's own field. Any others go by [`InfoBuilder::wide_flags`].
    pub fn narrow_flags(&self) -> vk::PipelineCreateFlags {
        vk::PipelineCreateFlags::from_raw(self.flags.as_raw() as u32)
    }
}

impl<'a> InfoBuilder<'a> {
    /// Checks that the device knows each of a pipeline's flags.
    pub fn check_pipeline_flags(self, flags: vk::PipelineCreateFlags2KHR) -> Result<()> {
        for bit in (0..u64::BITS).filter(|bit| flags.as_raw() & (1 << bit) != 0) {
            let ty = if bit < u32::BITS { "VkPipelineCreateFlagBits" } else { "VkPipelineCreateFlagBits2" };
            self.check_value(ty, bit)?;
        }
        if flags.contains(vk::PipelineCreateFlags2KHR::DESCRIPTOR_BUFFER_EXT) {
            self.need(&["DescriptorBuffer.descriptorBuffer"])?;
        }
        if flags.contains(vk::PipelineCreateFlags2KHR::RAY_TRACING_SHADER_GROUP_HANDLE_CAPTURE_REPLAY) {
            return Err(Error::Unsupported(
                "it captures its shader groups' handles, which vkarms does not replay".into(),
            ));
        }
        Ok(())
    }

    /// The struct that gives a pipeline's flags in 64 bits, or `None` if they fit into 32. Drivers that lack the struct
    /// can then still take the pipeline.
    pub fn wide_flags(
        self,
        parts: &PipelineParts,
    ) -> Result<Option<&'a mut vk::PipelineCreateFlags2CreateInfoKHR<'a>>> {
        if u32::try_from(parts.flags.as_raw()).is_ok() {
            return Ok(None);
        }
        self.need(&["Maintenance5.maintenance5"])?;
        Ok(Some(self.keep(vk::PipelineCreateFlags2CreateInfoKHR::default().flags(parts.flags))))
    }

    pub fn dynamic_states(self, pipeline: RecordedFields) -> Result<&'a [vk::DynamicState]> {
        let Some(fields) = pipeline.optional("dynamicState")? else { return Ok(&[]) };
        let mut states = Vec::new();
        for value in fields.words("dynamicState")? {
            states.push(vk::DynamicState::from_raw(self.check_value("VkDynamicState", value)?));
        }
        Ok(self.keep_all(states))
    }

    /// The libraries that a pipeline of this kind links.
    pub fn libraries(
        self,
        kind: RecordedKind,
        parts: &PipelineParts,
    ) -> Result<&'a mut vk::PipelineLibraryCreateInfoKHR<'a>> {
        self.need(&["VK_KHR_pipeline_library"])?;
        let mut handles = Vec::new();
        for hash in library_hashes(kind, parts.fields)? {
            handles.push(find(parts.libraries, crate::plan::RecordedId { kind, hash })?.raw);
        }
        Ok(self.keep(vk::PipelineLibraryCreateInfoKHR::default().libraries(self.keep_all(handles))))
    }

    pub fn create_compute(self, parts: &PipelineParts<'a, '_>) -> Result<CreatedPipeline> {
        let mut info = vk::ComputePipelineCreateInfo::default()
            .flags(parts.narrow_flags())
            .stage(parts.stages[0])
            .layout(parts.layout)
            .base_pipeline_index(-1);
        if let Some(flags) = self.wide_flags(parts)? {
            info = info.push_next(flags);
        }
        for (struct_type, next) in parts.fields.chain()? {
            info = match struct_type {
                vk::StructureType::PIPELINE_CREATE_FLAGS_2_CREATE_INFO_KHR => info,
                vk::StructureType::PIPELINE_ROBUSTNESS_CREATE_INFO_EXT => {
                    info.push_next(self.robustness(next)?)
                }
                other => return Err(not_replayed(other)),
            };
        }
        // SAFETY: the stage was checked against the device and the layout, and all that the info points to is alive.
        Ok(timed(|| unsafe { self.context.device.create_compute_pipelines(parts.cache, &[info], None) }))
    }
}
