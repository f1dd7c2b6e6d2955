//! The pipeline state that a draw asks for, checked against the device.

use ash::vk::{self, FormatFeatureFlags as Feature};

use super::FixedFunctionState;
use crate::plan::Queue;
use crate::plan::draw::{Attribute, BlendEquation, ColourTarget, RasterState, VertexStream};
use crate::plan::reflection::Varying;
use crate::vulkan::context::Context;
use crate::vulkan::image::{number, require, support};
use crate::vulkan::render_pass::{AttachmentSlot, AttachmentSlots};
use crate::vulkan::{check_needs, lacking};
use crate::{Error, Result};

/// Only the attributes that are among the vertex shader's `inputs` are fetched.
pub fn state(context: &Context, raster: &RasterState, inputs: &[Varying]) -> Result<FixedFunctionState> {
    check(context, raster)?;
    let mut bindings = Vec::new();
    let mut attributes = Vec::new();
    for (binding, VertexStream { stride, per_instance, attributes: its }) in (0..).zip(&raster.streams) {
        let input_rate = vk::VertexInputRate::from_raw((*per_instance).into());
        bindings.push(vk::VertexInputBindingDescription { binding, stride: *stride, input_rate });
        let read = its
            .iter()
            .filter(|one| inputs.iter().any(|input| input.location == one.location));
        attributes.extend(read.map(|&Attribute { location, format, offset }| {
            vk::VertexInputAttributeDescription { location, binding, format: number(format), offset }
        }));
    }
    let depth = raster.depth.map(|test| {
        vk::PipelineDepthStencilStateCreateInfo::default()
            .depth_test_enable(true)
            .depth_write_enable(test.write)
            .depth_compare_op(vk::CompareOp::from_raw(test.compare as i32))
    });
    let slot = |format| AttachmentSlot::of(number(format));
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
    let Some(equations) = target.blend else { return state };
    let [colour, alpha] = equations.map(|BlendEquation(new, old, operation)| {
        let [new, old] = [new, old].map(|factor| vk::BlendFactor::from_raw(factor as i32));
        (new, old, vk::BlendOp::from_raw(operation as i32))
    });
    (state.blend_enable(true))
        .src_color_blend_factor(colour.0)
        .dst_color_blend_factor(colour.1)
        .color_blend_op(colour.2)
        .src_alpha_blend_factor(alpha.0)
        .dst_alpha_blend_factor(alpha.1)
        .alpha_blend_op(alpha.2)
}

fn check(context: &Context, raster: &RasterState) -> Result<()> {
    if context.physical.info.queue != Some(Queue::Graphics) {
        return Err(Error::Unsupported("it draws, which a compute queue cannot".into()));
    }
    for ColourTarget { format, blend, .. } in raster.targets.iter().flatten() {
        require(context, *format, Feature::COLOR_ATTACHMENT, "draw into")?;
        blend.map_or(Ok(()), |_| require(context, *format, Feature::COLOR_ATTACHMENT_BLEND, "blend"))?;
    }
    raster.depth.map_or(Ok(()), |test| {
        require(context, test.format, Feature::DEPTH_STENCIL_ATTACHMENT, "draw into")
    })?;
    let attributes = || raster.streams.iter().flat_map(|stream| &stream.attributes);
    if let Some(one) = attributes()
        .find(|one| !support(context, one.format).buffer_features.contains(Feature::VERTEX_BUFFER))
    {
        return Err(lacking(&format!("vertices of {}", one.format)));
    }
    let ways = std::collections::HashSet::<_>::from_iter(
        raster.targets.iter().map(|target| target.map(|one| (one.written, one.blend))),
    );
    if ways.len() > 1 && context.features.core().independent_blend == vk::FALSE {
        return Err(lacking("targets that blend differently"));
    }
    let limits = &context.physical.limits;
    let widest = raster.streams.iter().map(|stream| stream.stride).max().unwrap_or(0);
    let furthest = attributes().map(|one| one.offset).max().unwrap_or(0);
    check_needs([
        ("targets", raster.targets.len() as u64, limits.max_color_attachments),
        ("vertex buffers", raster.streams.len() as u64, limits.max_vertex_input_bindings),
        ("bytes in a vertex", widest.into(), limits.max_vertex_input_binding_stride),
        ("bytes before an attribute", furthest.into(), limits.max_vertex_input_attribute_offset),
    ])
}
