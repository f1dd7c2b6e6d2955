//! The pipeline state that graphics stages need to keep all of their work.

use std::collections::BTreeMap;
use std::sync::Arc;

use ash::vk::{self, Format, SampleCountFlags as Samples};
use rspirv::spirv::{Capability, ExecutionMode};

use super::context::{Context, Owned};
use super::pipeline::{Basis, Created, timed};
use crate::plan::reflection::{Reflection, Scalar, Varying};
use crate::plan::{Pipeline, Stage};
use crate::{Error, Result};

/// More input attachments than any render pass has.
const ATTACHMENT_LIMIT: u32 = 64;
/// Room for the widest vertex attribute.
const ATTRIBUTE_BYTES: u32 = 32;

pub fn create(
    context: &Arc<Context>,
    pipeline: &Pipeline,
    stages: &[vk::PipelineShaderStageCreateInfo],
    basis: &mut Basis,
) -> Result<Created> {
    let fragment =
        pipeline.stage(Stage::Fragment).expect("every graphics pipeline is given a fragment stage");
    let attributes = pipeline.stage(Stage::Vertex).map_or(&[][..], |vertex| &vertex.inputs);
    let colours = &*fragment.outputs;
    check_limits(context, fragment, attributes)?;

    let attribute = |(index, (location, format))| vk::VertexInputAttributeDescription {
        location,
        binding: 0,
        format,
        offset: index * ATTRIBUTE_BYTES,
    };
    let attributes: Vec<_> = (0..).zip(formats(attributes, 1)).map(attribute).collect();
    let bindings =
        [vk::VertexInputBindingDescription::default().stride(attributes.len() as u32 * ATTRIBUTE_BYTES)];
    let input = vk::PipelineVertexInputStateCreateInfo::default()
        .vertex_binding_descriptions(&bindings)
        .vertex_attribute_descriptions(&attributes);

    // Only blending reads a second colour, and 32-bit formats need not blend.
    let dual_source = colours.iter().any(|colour| colour.second_source);
    let colours = if dual_source { [(0, Format::R16G16B16A16_SFLOAT)].into() } else { formats(colours, 4) };
    let blend =
        vk::PipelineColorBlendAttachmentState::default().color_write_mask(vk::ColorComponentFlags::RGBA);
    let dual_blend = (blend.blend_enable(true))
        .src_color_blend_factor(vk::BlendFactor::ONE)
        .dst_color_blend_factor(vk::BlendFactor::SRC1_COLOR)
        .src_alpha_blend_factor(vk::BlendFactor::ONE)
        .dst_alpha_blend_factor(vk::BlendFactor::SRC1_ALPHA);
    let blends = vec![if dual_source { dual_blend } else { blend }; slots(&colours)];
    let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&blends);

    // With one sample a driver folds whatever is done for each.
    let per_sample = fragment.capabilities.contains(&Capability::SampleRateShading);
    let samples = if per_sample { Samples::TYPE_4 } else { Samples::TYPE_1 };
    let pass = render_pass(context, fragment, &colours, samples, pipeline.declares(Capability::MultiView))?;
    let assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(topology(pipeline));
    let patch = pipeline.stage(Stage::TessellationControl).and_then(|control| control.patch_vertices);
    let tessellation =
        vk::PipelineTessellationStateCreateInfo::default().patch_control_points(patch.unwrap_or(3));
    let viewport = vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
    let rasterization = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
    let multisample = vk::PipelineMultisampleStateCreateInfo::default().rasterization_samples(samples);
    let depth = vk::PipelineDepthStencilStateCreateInfo::default()
        .depth_test_enable(true)
        .depth_write_enable(true)
        .depth_compare_op(vk::CompareOp::LESS);
    let dynamic = [vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR];
    let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&dynamic);
    let info = vk::GraphicsPipelineCreateInfo { p_next: basis.next(), ..Default::default() }
        .flags(basis.flags)
        .stages(stages)
        .vertex_input_state(&input)
        .input_assembly_state(&assembly)
        .tessellation_state(&tessellation)
        .viewport_state(&viewport)
        .rasterization_state(&rasterization)
        .multisample_state(&multisample)
        .depth_stencil_state(&depth)
        .color_blend_state(&blend)
        .dynamic_state(&dynamic)
        .layout(basis.layout)
        .render_pass(pass.raw);
    // SAFETY: the module's needs and limits were checked, and all the state was made to fit it.
    Ok(timed(|| unsafe {
        context.device.create_graphics_pipelines(vk::PipelineCache::null(), &[info], None)
    }))
}

/// The primitives that the stage after the vertex shader takes.
fn topology(pipeline: &Pipeline) -> vk::PrimitiveTopology {
    use vk::PrimitiveTopology as Topology;
    let of_mode = |mode: &ExecutionMode| match mode {
        ExecutionMode::InputPoints => Some(Topology::POINT_LIST),
        ExecutionMode::InputLines => Some(Topology::LINE_LIST),
        ExecutionMode::InputLinesAdjacency => Some(Topology::LINE_LIST_WITH_ADJACENCY),
        ExecutionMode::InputTrianglesAdjacency => Some(Topology::TRIANGLE_LIST_WITH_ADJACENCY),
        _ => None,
    };
    let patches = pipeline.stage(Stage::TessellationControl).map(|_| Topology::PATCH_LIST);
    let geometry = || pipeline.stage(Stage::Geometry)?.modes.iter().find_map(of_mode);
    patches.or_else(geometry).unwrap_or(Topology::TRIANGLE_LIST)
}

fn check_limits(context: &Context, fragment: &Reflection, attributes: &[Varying]) -> Result<()> {
    // SAFETY: a query about the context's own device.
    let limits =
        unsafe { context.instance.raw.get_physical_device_properties(context.physical.handle) }.limits;
    let locations = |varyings: &[Varying]| varyings.iter().map(|one| one.location + 1).max().unwrap_or(0);
    let needs = [
        ("vertex attributes", locations(attributes), limits.max_vertex_input_attributes),
        ("locations between stages", locations(&fragment.inputs), limits.max_fragment_input_components / 4),
        ("colour attachments", locations(&fragment.outputs), limits.max_color_attachments),
        (
            "input attachments",
            input_attachments(fragment).map(|(range, ..)| range.end).max().unwrap_or(0),
            ATTACHMENT_LIMIT,
        ),
    ];
    needs.into_iter().find(|(_, need, limit)| need > limit).map_or(Ok(()), |(what, need, limit)| {
        Err(Error::Unsupported(format!("it needs {need} {what}; this device allows {limit}")))
    })
}

/// The indices, format and sample count of each input attachment or array of them.
fn input_attachments(reflection: &Reflection) -> impl Iterator<Item = (std::ops::Range<u32>, Format, bool)> {
    reflection.descriptors.iter().filter(|descriptor| descriptor.used).filter_map(|descriptor| {
        let (first, image) = descriptor.attachment.zip(descriptor.image)?;
        Some((
            first..first.saturating_add(descriptor.count.unwrap_or(1)),
            format(image.scalar, 4),
            image.multisampled,
        ))
    })
}

/// A format for each location that is in use, with at least this many components.
fn formats(varyings: &[Varying], least: u32) -> BTreeMap<u32, Format> {
    let mut widths = BTreeMap::new();
    for varying in varyings {
        let (_, count) = widths.entry(varying.location).or_insert((varying.scalar, least));
        *count = varying.component.saturating_add(varying.count).max(*count);
    }
    widths.into_iter().map(|(location, (scalar, count))| (location, format(scalar, count))).collect()
}

/// The format that loses nothing of a vector.
fn format(scalar: Scalar, count: u32) -> Format {
    // `VkFormat` lists each width by component count, and each count as UINT, SINT, SFLOAT.
    let first = if scalar.bits() == 64 { Format::R64_UINT } else { Format::R32_UINT };
    let kind = match scalar {
        Scalar::Unsigned(_) => 0,
        Scalar::Signed(_) => 1,
        Scalar::Float(_) => 2,
    };
    Format::from_raw(first.as_raw() + 3 * (count.clamp(1, 4) as i32 - 1) + kind)
}

fn slots<T>(by_index: &BTreeMap<u32, T>) -> usize {
    by_index.last_key_value().map_or(0, |(&last, _)| last as usize + 1)
}

fn render_pass(
    context: &Arc<Context>,
    reflection: &Reflection,
    colours: &BTreeMap<u32, Format>,
    samples: Samples,
    multiview: bool,
) -> Result<Owned<vk::RenderPass>> {
    let layout = vk::ImageLayout::GENERAL;
    let mut attachments = Vec::new();
    let mut attach = |described: Option<(Format, Samples)>| {
        let Some((format, samples)) = described else {
            return vk::AttachmentReference { attachment: vk::ATTACHMENT_UNUSED, layout };
        };
        let description = vk::AttachmentDescription::default().format(format).samples(samples);
        attachments.push(description.initial_layout(layout).final_layout(layout));
        vk::AttachmentReference { attachment: attachments.len() as u32 - 1, layout }
    };
    let mut inputs = BTreeMap::new();
    for (indices, format, multisampled) in input_attachments(reflection) {
        let samples = if multisampled { Samples::TYPE_4 } else { Samples::TYPE_1 };
        inputs.extend(indices.map(|index| (index, (format, samples))));
    }
    let inputs: Vec<_> =
        (0..slots(&inputs) as u32).map(|index| attach(inputs.get(&index).copied())).collect();
    let colour = |index| attach(colours.get(&index).map(|&format| (format, samples)));
    let colours: Vec<_> = (0..slots(colours) as u32).map(colour).collect();
    let stencil = reflection.capabilities.contains(&Capability::StencilExportEXT);
    let depth =
        attach(Some((if stencil { Format::D32_SFLOAT_S8_UINT } else { Format::D32_SFLOAT }, samples)));
    let subpass = [vk::SubpassDescription::default()
        .input_attachments(&inputs)
        .color_attachments(&colours)
        .depth_stencil_attachment(&depth)];
    let mut info = vk::RenderPassCreateInfo::default().attachments(&attachments).subpasses(&subpass);
    // With one view its index is a constant.
    let mut two_views = vk::RenderPassMultiviewCreateInfo::default().view_masks(&[0b11]);
    if multiview {
        info = info.push_next(&mut two_views);
    }
    // SAFETY: every reference is to an attachment in the list, or is unused.
    unsafe {
        context.own(
            "a render pass",
            context.device.create_render_pass(&info, None),
            ash::Device::destroy_render_pass,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_follow_the_order_of_the_enumeration() {
        assert_eq!(format(Scalar::Float(32), 3), Format::R32G32B32_SFLOAT);
        assert_eq!(format(Scalar::Signed(16), 4), Format::R32G32B32A32_SINT);
        assert_eq!(format(Scalar::Float(64), 2), Format::R64G64_SFLOAT);
    }
}
