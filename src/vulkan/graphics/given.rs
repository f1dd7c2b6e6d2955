//! Converts the fixed-function state that a draw asks for, after checking it against the device.

use std::collections::HashSet;

use ash::vk::{self, FormatFeatureFlags};

use super::FixedFunctionState;
use crate::plan::Queue;
use crate::plan::draw::{Attribute, BlendEquation, ColourTarget, RasterState};
use crate::plan::reflection::Varying;
use crate::vulkan::context::Context;
use crate::vulkan::image::{require, support, vk_format};
use crate::vulkan::render_pass::{AttachmentSlot, AttachmentSlots};
use crate::vulkan::{check_needs, lacking};
use crate::{Error, Result};

/// Converts a draw's state. Only the attributes that are among the vertex shader's `inputs` are fetched.
pub fn state(context: &Context, raster: &RasterState, inputs: &[Varying]) -> Result<FixedFunctionState> {
    check(context, raster)?;
    let mut bindings = Vec::new();
    let mut attributes = Vec::new();
    for (binding, stream) in (0..).zip(&raster.streams) {
        let input_rate =
            if stream.per_instance { vk::VertexInputRate::INSTANCE } else { vk::VertexInputRate::VERTEX };
        bindings.push(vk::VertexInputBindingDescription { binding, stride: stream.stride, input_rate });
        for &Attribute { location, format, offset } in &stream.attributes {
            if inputs.iter().any(|input| input.location == location) {
                attributes.push(vk::VertexInputAttributeDescription {
                    location,
                    binding,
                    format: vk_format(format),
                    offset,
                });
            }
        }
    }

    // The plan's enumerations have the same numbers as Vulkan's.
    let depth = raster.depth.map(|test| {
        vk::PipelineDepthStencilStateCreateInfo::default()
            .depth_test_enable(true)
            .depth_write_enable(test.write)
            .depth_compare_op(vk::CompareOp::from_raw(test.compare as i32))
    });
    let slot = |format| AttachmentSlot::of(vk_format(format));
    Ok(FixedFunctionState {
        bindings,
        attributes,
        topology: vk::PipelineInputAssemblyStateCreateInfo::default()
            .topology(vk::PrimitiveTopology::from_raw(raster.topology as i32))
            .primitive_restart_enable(raster.topology.restarts()),
        rasterization: vk::PipelineRasterizationStateCreateInfo::default()
            .cull_mode(vk::CullModeFlags::from_raw(raster.cull as u32))
            .front_face(vk::FrontFace::from_raw(raster.front_face as i32)),
        samples: vk::SampleCountFlags::TYPE_1,
        depth: depth.unwrap_or_default(),
        blends: raster
            .targets
            .iter()
            .map(|target| target.map(blend).unwrap_or_default())
            .collect(),
        slots: AttachmentSlots {
            colours: raster
                .targets
                .iter()
                .map(|target| target.map(|target| slot(target.format)))
                .collect(),
            depth: raster.depth.map(|test| slot(test.format)),
            ..AttachmentSlots::default()
        },
    })
}

fn blend(target: ColourTarget) -> vk::PipelineColorBlendAttachmentState {
    let state = vk::PipelineColorBlendAttachmentState::default()
        .color_write_mask(vk::ColorComponentFlags::from_raw(target.written));
    let Some([colour, alpha]) = target.blend else { return state };
    let BlendEquation(colour_source, colour_destination, colour_operation) = colour;
    let BlendEquation(alpha_source, alpha_destination, alpha_operation) = alpha;
    state
        .blend_enable(true)
        .src_color_blend_factor(vk::BlendFactor::from_raw(colour_source as i32))
        .dst_color_blend_factor(vk::BlendFactor::from_raw(colour_destination as i32))
        .color_blend_op(vk::BlendOp::from_raw(colour_operation as i32))
        .src_alpha_blend_factor(vk::BlendFactor::from_raw(alpha_source as i32))
        .dst_alpha_blend_factor(vk::BlendFactor::from_raw(alpha_destination as i32))
        .alpha_blend_op(vk::BlendOp::from_raw(alpha_operation as i32))
}

/// Refuses state that the device or its queue cannot draw with.
fn check(context: &Context, raster: &RasterState) -> Result<()> {
    if context.physical.info.queue != Some(Queue::Graphics) {
        return Err(Error::Unsupported(
            "it draws, which a compute queue cannot; use --queue graphics".into(),
        ));
    }

    for ColourTarget { format, blend, .. } in raster.targets.iter().flatten() {
        require(context, *format, FormatFeatureFlags::COLOR_ATTACHMENT, "draw into")?;
        if blend.is_some() {
            require(context, *format, FormatFeatureFlags::COLOR_ATTACHMENT_BLEND, "blend")?;
        }
    }

    if let Some(test) = raster.depth {
        require(context, test.format, FormatFeatureFlags::DEPTH_STENCIL_ATTACHMENT, "draw into")?;
    }

    let attributes = || raster.streams.iter().flat_map(|stream| &stream.attributes);
    for Attribute { format, .. } in attributes() {
        if !support(context, *format)
            .buffer_features
            .contains(FormatFeatureFlags::VERTEX_BUFFER)
        {
            return Err(lacking(&format!("vertices of {format}")));
        }
    }

    let blend_states: HashSet<_> = raster
        .targets
        .iter()
        .map(|target| target.map(|target| (target.written, target.blend)))
        .collect();
    if blend_states.len() > 1 && context.features.core().independent_blend == vk::FALSE {
        return Err(lacking("targets that blend differently"));
    }

    let limits = &context.physical.limits;
    let max_stride = raster.streams.iter().map(|stream| stream.stride).max().unwrap_or(0);
    let max_offset = attributes().map(|attribute| attribute.offset).max().unwrap_or(0);
    check_needs([
        ("targets", raster.targets.len() as u64, limits.max_color_attachments),
        ("vertex buffers", raster.streams.len() as u64, limits.max_vertex_input_bindings),
        ("bytes in a vertex", max_stride.into(), limits.max_vertex_input_binding_stride),
        ("bytes before an attribute", max_offset.into(), limits.max_vertex_input_attribute_offset),
    ])
}
