//! The pipeline state that graphics stages need to keep all of their work, where no draw gives any.

use std::collections::BTreeMap;

use ash::vk::{self, Format, SampleCountFlags as Samples};
use rspirv::spirv::{Capability, ExecutionMode};

use super::FixedFunctionState;
use crate::Result;
use crate::plan::reflection::{self, Reflection, Scalar, Varying};
use crate::plan::{PipelineSpec, Stage};
use crate::vulkan::check_needs;
use crate::vulkan::context::Context;
use crate::vulkan::render_pass::{AttachmentSlot, AttachmentSlots};

/// More input attachments than any render pass has.
const ATTACHMENT_LIMIT: u32 = 64;
/// Room for the widest vertex attribute.
const ATTRIBUTE_BYTES: u32 = 32;

pub fn state(pipeline: &PipelineSpec) -> FixedFunctionState {
    let fragment = pipeline
        .stage(Stage::Fragment)
        .expect("every graphics pipeline is given a fragment stage");
    let attributes = pipeline.stage(Stage::Vertex).map_or(&[][..], |vertex| &vertex.inputs);
    let colours = &*fragment.outputs;

    let attribute = |(index, (location, format))| vk::VertexInputAttributeDescription {
        location,
        binding: 0,
        format,
        offset: index * ATTRIBUTE_BYTES,
    };
    let attributes: Vec<_> = (0..).zip(formats(attributes, 1)).map(attribute).collect();
    let bindings =
        vec![vk::VertexInputBindingDescription::default().stride(attributes.len() as u32 * ATTRIBUTE_BYTES)];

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

    // With one sample a driver folds whatever is done for each.
    let per_sample = fragment.capabilities.contains(&Capability::SampleRateShading);
    let samples = if per_sample { Samples::TYPE_4 } else { Samples::TYPE_1 };
    let stencil = fragment.capabilities.contains(&Capability::StencilExportEXT);
    let slot = |format| AttachmentSlot { samples, ..AttachmentSlot::of(format) };
    FixedFunctionState {
        bindings,
        attributes,
        topology: vk::PipelineInputAssemblyStateCreateInfo::default().topology(topology(pipeline)),
        rasterization: Default::default(),
        samples,
        depth: vk::PipelineDepthStencilStateCreateInfo::default()
            .depth_test_enable(true)
            .depth_write_enable(true)
            .depth_compare_op(vk::CompareOp::LESS),
        blends,
        slots: AttachmentSlots {
            inputs: input_slots(fragment),
            colours: (0..slots(&colours) as u32)
                .map(|index| colours.get(&index).copied().map(slot))
                .collect(),
            depth: Some(slot(if stencil { Format::D32_SFLOAT_S8_UINT } else { Format::D32_SFLOAT })),
            multiview: pipeline.declares(Capability::MultiView),
        },
    }
}

/// The primitives that the stage after the vertex shader takes.
fn topology(pipeline: &PipelineSpec) -> vk::PrimitiveTopology {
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

/// Refuses stages whose inputs and outputs pass the device's limits, whatever their state.
pub fn check_limits(context: &Context, pipeline: &PipelineSpec) -> Result<()> {
    let limits = &context.physical.limits;
    let fragment = pipeline.stage(Stage::Fragment);
    let locations = |stage, side: fn(&Reflection) -> &[Varying]| {
        pipeline
            .stage(stage)
            .into_iter()
            .flat_map(side)
            .map(|one| u64::from(one.location) + 1)
            .max()
            .unwrap_or(0)
    };
    let inputs = fragment
        .into_iter()
        .flat_map(input_attachments)
        .map(|(range, ..)| range.end.into())
        .max();
    check_needs([
        (
            "vertex attributes",
            locations(Stage::Vertex, |one| &one.inputs),
            limits.max_vertex_input_attributes,
        ),
        (
            "locations between stages",
            locations(Stage::Fragment, |one| &one.inputs),
            limits.max_fragment_input_components / 4,
        ),
        ("colour attachments", locations(Stage::Fragment, |one| &one.outputs), limits.max_color_attachments),
        ("input attachments", inputs.unwrap_or(0), ATTACHMENT_LIMIT),
    ])
}

/// The indices, format and sample count of each input attachment or array of them.
fn input_attachments(reflection: &Reflection) -> impl Iterator<Item = (std::ops::Range<u32>, Format, bool)> {
    reflection
        .descriptors
        .iter()
        .filter(|descriptor| descriptor.used)
        .filter_map(|descriptor| {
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
    let locations = reflection::locations(varyings).into_iter();
    locations
        .map(|(location, (scalar, count))| (location, format(scalar, count.max(least))))
        .collect()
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

fn input_slots(fragment: &Reflection) -> Vec<Option<AttachmentSlot>> {
    let mut inputs = BTreeMap::new();
    for (indices, format, multisampled) in input_attachments(fragment) {
        let samples = if multisampled { Samples::TYPE_4 } else { Samples::TYPE_1 };
        inputs.extend(indices.map(|index| (index, AttachmentSlot { samples, ..AttachmentSlot::of(format) })));
    }
    (0..slots(&inputs) as u32).map(|index| inputs.get(&index).copied()).collect()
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
