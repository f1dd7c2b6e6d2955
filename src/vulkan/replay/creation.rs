//! Creates every object of a recorded pipeline in turn, with the pipeline itself last.

use std::collections::HashMap;
use std::time::Duration;

use ash::vk;

use super::builder::{CreatedObjects, InfoBuilder, find};
use super::common::{PipelineParts, recorded_flags};
use super::fields::{RecordedFields, invalid};
use super::stages::{PreparedStage, StagesByPipeline};
use crate::Result;
use crate::plan::{RecordedId, RecordedKind, RecordedPipeline};
use crate::vulkan::context::Owned;

/// A pipeline that has been created, with all that it was created from.
#[derive(Default)]
pub struct CreatedPipelines {
    /// The pipeline and its libraries, by their hashes.
    pub pipelines: HashMap<u64, Owned<vk::Pipeline>>,
    /// The time inside the driver's compiler, for all of them.
    pub compile_time: Duration,
    objects: CreatedObjects,
}

/// How each pipeline is to be created, beside what was recorded.
#[derive(Clone, Copy)]
pub struct CreationSettings {
    /// The flags that make the driver keep its statistics.
    pub capture_flags: vk::PipelineCreateFlags,
    /// The cache to compile into, or null.
    pub cache: vk::PipelineCache,
}

impl<'a> InfoBuilder<'a> {
    pub fn create_all(
        self,
        pipeline: &'a RecordedPipeline,
        stages: &'a StagesByPipeline,
        settings: CreationSettings,
    ) -> Result<CreatedPipelines> {
        let mut created = CreatedPipelines::default();
        for (id, info) in &pipeline.objects {
            let fields = RecordedFields(info);
            let objects = &mut created.objects;
            match id.kind {
                RecordedKind::Sampler => {
                    let sampler = self.create_sampler(fields, objects)?;
                    objects.samplers.insert(id.hash, sampler);
                }
                RecordedKind::SetLayout => {
                    objects.set_layouts.insert(id.hash, self.create_set_layout(fields, objects)?);
                }
                RecordedKind::PipelineLayout => {
                    objects.layouts.insert(id.hash, self.create_layout(fields, objects)?);
                }
                RecordedKind::RenderPass => {
                    objects.render_passes.insert(id.hash, self.create_render_pass(fields)?);
                }
                _ => self.add_pipeline(*id, fields, find(stages, *id)?, settings, &mut created)?,
            }
        }
        Ok(created)
    }

    /// Creates a pipeline or a library, and adds it to `created`.
    fn add_pipeline(
        self,
        id: RecordedId,
        fields: RecordedFields<'a>,
        stages: &'a [PreparedStage],
        settings: CreationSettings,
        created: &mut CreatedPipelines,
    ) -> Result<()> {
        let flags = recorded_flags(fields)?;
        self.check_pipeline_flags(flags)?;

        // Only a graphics pipeline with no shaders of its own can do without a layout.
        let layout_id = fields.reference("layout", RecordedKind::PipelineLayout)?;
        let mut layout_handle = vk::PipelineLayout::null();
        let mut modules = Vec::new();
        let mut stage_infos = Vec::new();
        if layout_id.hash != 0 || !stages.is_empty() || id.kind != RecordedKind::GraphicsPipeline {
            let layout = find(&created.objects.layouts, layout_id)?;
            layout_handle = layout.handle.raw;
            for stage in stages {
                stage_infos.push(self.stage(stage, layout, &mut modules)?);
            }
        }

        let parts = PipelineParts {
            fields,
            flags: flags | vk::PipelineCreateFlags2KHR::from_raw(settings.capture_flags.as_raw().into()),
            layout: layout_handle,
            stages: self.keep_all(stage_infos),
            libraries: &created.pipelines,
            cache: settings.cache,
        };
        let (pipeline, time) = match id.kind {
            RecordedKind::ComputePipeline => self.create_compute(&parts)?,
            RecordedKind::GraphicsPipeline => self.create_graphics(&parts, &created.objects)?,
            RecordedKind::RayTracingPipeline => self.create_ray_tracing(&parts)?,
            other => return Err(invalid(format!("it takes a {} for a pipeline", other.noun()))),
        };
        // SAFETY: it has just been created.
        let pipeline = unsafe { self.context.own("compiling it", pipeline, ash::Device::destroy_pipeline) }?;
        created.pipelines.insert(id.hash, pipeline);
        created.compile_time += time;
        Ok(())
    }
}
