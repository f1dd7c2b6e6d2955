//! Converts the fixed-function state that a draw asks for, after checking it against the device.

use std::collections::HashSet;

use ash::vk::{self, FormatFeatureFlags};

use super::FixedFunctionState;
use crate::plan::draw::{
    Attribute, BlendEquation, BlendFactor, ColourTarget, PolygonMode, RasterState, Topology, VertexStream,
};
use crate::plan::reflection::Varying;
use crate::plan::{Queue, StencilTest};
use crate::vulkan::context::Context;
use crate::vulkan::image::{require, support, vk_format};
use crate::vulkan::render_pass::{AttachmentSlot, AttachmentSlots};
use crate::vulkan::{check_needs, lacking};
use crate::{Error, Result};

/// Converts a draw's state. Only the attributes that are among the vertex shader's `inputs` are fetched.
pub fn state(context: &Context, raster: &RasterState, inputs: &[Varying]) -> Result<FixedFunctionState> {
    check(context, raster)?;
    check_features(context, raster)?;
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
        let [front, back] = test.stencil.unwrap_or_default().map(stencil_face);
        vk::PipelineDepthStencilStateCreateInfo::default()
            .depth_test_enable(true)
            .depth_write_enable(test.write)
            .depth_compare_op(vk::CompareOp::from_raw(test.compare as i32))
            .stencil_test_enable(test.stencil.is_some())
            .front(front)
            .back(back)
    });
    let samples = vk::SampleCountFlags::from_raw(raster.multisampling.samples);
    let slot = |format| AttachmentSlot { samples, ..AttachmentSlot::of(vk_format(format)) };
    Ok(FixedFunctionState {
        bindings,
        attributes,
        topology: vk::PipelineInputAssemblyStateCreateInfo::default()
            .topology(vk::PrimitiveTopology::from_raw(raster.topology as i32))
            .primitive_restart_enable(raster.primitive_restart),
        rasterization: rasterization(raster),
        multisampling: raster.multisampling,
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

fn stencil_face(test: StencilTest) -> vk::StencilOpState {
    vk::StencilOpState {
        fail_op: vk::StencilOp::from_raw(test.fail as i32),
        pass_op: vk::StencilOp::from_raw(test.pass as i32),
        depth_fail_op: vk::StencilOp::from_raw(test.depth_fail as i32),
        compare_op: vk::CompareOp::from_raw(test.compare as i32),
        compare_mask: test.read_mask,
        write_mask: test.write_mask,
        reference: test.reference,
    }
}

fn rasterization(raster: &RasterState) -> vk::PipelineRasterizationStateCreateInfo<'static> {
    let state = vk::PipelineRasterizationStateCreateInfo::default()
        .cull_mode(vk::CullModeFlags::from_raw(raster.cull as u32))
        .front_face(vk::FrontFace::from_raw(raster.front_face as i32))
        .polygon_mode(vk::PolygonMode::from_raw(raster.polygon as i32))
        .line_width(raster.line_width.map_or(1.0, |width| width.0))
        .depth_clamp_enable(raster.depth_clamp);
    let Some(bias) = raster.depth_bias else { return state };
    state
        .depth_bias_enable(true)
        .depth_bias_constant_factor(bias.constant.0)
        .depth_bias_slope_factor(bias.slope.0)
        .depth_bias_clamp(bias.clamp.0)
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

/// Refuses state that needs an optional feature which the device lacks.
fn check_features(context: &Context, raster: &RasterState) -> Result<()> {
    let features = &context.features;
    let has_second_source = raster.blend_factors().any(BlendFactor::reads_second_source);
    let optional = [
        (raster.depth_clamp, "depthClamp"),
        (raster.negative_z, "depthClipControl"),
        (raster.flat_from_last, "provokingVertexLast"),
        (raster.depth_bias.is_some_and(|bias| bias.clamp.0 != 0.0), "depthBiasClamp"),
        (raster.polygon != PolygonMode::Fill, "fillModeNonSolid"),
        (raster.line_width.is_some(), "wideLines"),
        (raster.multisampling.shading.is_some(), "sampleRateShading"),
        (has_second_source, "dualSrcBlend"),
        (raster.primitive_restart && raster.topology.is_list(), "primitiveTopologyListRestart"),
    ];
    let portable = [
        (raster.has_two_stencil_references(), "separateStencilMaskRef"),
        (raster.topology == Topology::TriangleFan, "triangleFans"),
        (raster.polygon == PolygonMode::Point, "pointPolygons"),
        (raster.blend_factors().any(BlendFactor::reads_constant_alpha), "constantAlphaColorBlendFactors"),
        (raster.streams.iter().any(VertexStream::reads_beyond_stride), "vertexAttributeAccessBeyondStride"),
    ];
    let lacked_optional = optional
        .into_iter()
        .find(|&(is_needed, name)| is_needed && !features.has_member(name));
    let lacked_portable = portable
        .into_iter()
        .find(|&(is_needed, name)| is_needed && !features.has_portable(name));
    if let Some((_, name)) = lacked_optional.or(lacked_portable) {
        return Err(lacking(&format!("the feature {name}")));
    }

    let limits = &context.physical.limits;
    let samples = vk::SampleCountFlags::from_raw(raster.multisampling.samples);
    let colour_fits = raster.targets.iter().all(Option::is_none)
        || limits.framebuffer_color_sample_counts.contains(samples);
    let depth_fits = raster.depth.is_none() || limits.framebuffer_depth_sample_counts.contains(samples);
    if !colour_fits || !depth_fits {
        return Err(lacking(&format!("{} samples", raster.multisampling.samples)));
    }

    let [thinnest, widest] = limits.line_width_range;
    if let Some(width) = raster.line_width.filter(|width| !(thinnest..=widest).contains(&width.0)) {
        return Err(lacking(&format!("lines that are {} wide", width.0)));
    }
    let dual_targets = if has_second_source { raster.targets.iter().flatten().count() as u64 } else { 0 };
    check_needs([("targets beside a second colour", dual_targets, limits.max_fragment_dual_src_attachments)])
}
