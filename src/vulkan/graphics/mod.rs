//! Creates graphics pipelines. Their fixed-function state is `given` by a draw, or else `assumed` from their
//! shaders.

mod assumed;
mod given;

use std::sync::Arc;

use ash::vk;

use super::context::Context;
use super::pipeline::{CommonCreateInfo, CreatedPipeline, timed};
use super::render_pass::{self, AttachmentSlots};
use crate::Result;
use crate::plan::draw::Multisampling;
use crate::plan::{PipelineSpec, Stage};

/// Everything about a graphics pipeline apart from its shaders.
struct FixedFunctionState {
    bindings: Vec<vk::VertexInputBindingDescription>,
    attributes: Vec<vk::VertexInputAttributeDescription>,
    topology: vk::PipelineInputAssemblyStateCreateInfo<'static>,
    rasterization: vk::PipelineRasterizationStateCreateInfo<'static>,
    multisampling: Multisampling,
    depth: vk::PipelineDepthStencilStateCreateInfo<'static>,
    blends: Vec<vk::PipelineColorBlendAttachmentState>,
    slots: AttachmentSlots,
}

/// Creates a graphics pipeline, for a render pass that is compatible with those of its draws.
pub fn create(
    context: &Arc<Context>,
    pipeline: &PipelineSpec,
    stages: &[vk::PipelineShaderStageCreateInfo],
    common: &mut CommonCreateInfo,
) -> Result<CreatedPipeline> {
    assumed::check_limits(context, pipeline)?;
    let fixed = match &pipeline.state.raster {
        Some(raster) => {
            given::state(context, raster, pipeline.stage(Stage::Vertex).map_or(&[], |vertex| &vertex.inputs))?
        }
        None => assumed::state(pipeline),
    };
    let pass = render_pass::create(context, &fixed.slots)?;

    let input = vk::PipelineVertexInputStateCreateInfo::default()
        .vertex_binding_descriptions(&fixed.bindings)
        .vertex_attribute_descriptions(&fixed.attributes);
    let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&fixed.blends);
    let patch_vertices = pipeline
        .stage(Stage::TessellationControl)
        .and_then(|control| control.patch_vertices);
    let tessellation =
        vk::PipelineTessellationStateCreateInfo::default().patch_control_points(patch_vertices.unwrap_or(3));
    let mut viewport = vk::PipelineViewportStateCreateInfo::default()
        .viewport_count(1)
        .scissor_count(1);
    let mut negative_z =
        vk::PipelineViewportDepthClipControlCreateInfoEXT::default().negative_one_to_one(true);
    if pipeline.state.raster.as_ref().is_some_and(|raster| raster.negative_z) {
        viewport = viewport.push_next(&mut negative_z);
    }
    let mut rasterization = fixed.rasterization;
    let mut last_vertex = vk::PipelineRasterizationProvokingVertexStateCreateInfoEXT::default()
        .provoking_vertex_mode(vk::ProvokingVertexModeEXT::LAST_VERTEX);
    if pipeline.state.raster.as_ref().is_some_and(|raster| raster.flat_from_last) {
        rasterization = rasterization.push_next(&mut last_vertex);
    }
    let Multisampling { samples, mask, alpha_to_coverage, shading } = fixed.multisampling;
    let mask = [mask];
    let multisample = vk::PipelineMultisampleStateCreateInfo::default()
        .rasterization_samples(vk::SampleCountFlags::from_raw(samples))
        .sample_mask(&mask)
        .alpha_to_coverage_enable(alpha_to_coverage)
        .sample_shading_enable(shading.is_some())
        .min_sample_shading(shading.unwrap_or_default().0);
    let dynamic = [vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR, vk::DynamicState::BLEND_CONSTANTS];
    let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&dynamic);

    let info = vk::GraphicsPipelineCreateInfo { p_next: common.next(), ..Default::default() }
        .flags(common.flags)
        .stages(stages)
        .vertex_input_state(&input)
        .input_assembly_state(&fixed.topology)
        .tessellation_state(&tessellation)
        .viewport_state(&viewport)
        .rasterization_state(&rasterization)
        .multisample_state(&multisample)
        .depth_stencil_state(&fixed.depth)
        .color_blend_state(&blend)
        .dynamic_state(&dynamic)
        .layout(common.layout)
        .render_pass(pass.raw);
    // SAFETY: the modules' needs and limits were checked, and all the state was checked or made to fit them.
    Ok(timed(|| unsafe { context.device.create_graphics_pipelines(common.cache, &[info], None) }))
}
