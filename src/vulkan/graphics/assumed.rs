//! Invents fixed-function state for graphics shaders that are compiled without a draw.
//!
//! The state consumes every input and output of the shaders, so that the driver cannot optimise any of their work
//! away.

use std::collections::BTreeMap;
use std::ops::Range;

use ash::vk::{self, Format, PrimitiveTopology, SampleCountFlags};
use rspirv::spirv::{Capability, ExecutionMode};

use super::FixedFunctionState;
use crate::Result;
use crate::plan::draw::Multisampling;
use crate::plan::reflection::{self, Reflection, Scalar, Varying};
use crate::plan::{PipelineSpec, Stage};
use crate::vulkan::check_needs;
use crate::vulkan::context::Context;
use crate::vulkan::render_pass::{AttachmentSlot, AttachmentSlots};

/// More input attachments than any render pass has.
const ATTACHMENT_LIMIT: u32 = 64;
/// Room for the widest vertex attribute.
const ATTRIBUTE_BYTES: u32 = 32;

/// The state under which a pipeline's shaders keep all their work.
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

    // Only blending reads a second source colour, and a device need not support blending for 32-bit formats.
    let dual_source = colours.iter().any(|colour| colour.second_source);
    let colours = if dual_source { [(0, Format::R16G16B16A16_SFLOAT)].into() } else { formats(colours, 4) };
    let blend =
        vk::PipelineColorBlendAttachmentState::default().color_write_mask(vk::ColorComponentFlags::RGBA);
    let dual_blend = (blend.blend_enable(true))
        .src_color_blend_factor(vk::BlendFactor::ONE)
        .dst_color_blend_factor(vk::BlendFactor::SRC1_COLOR)
        .src_alpha_blend_factor(vk::BlendFactor::ONE)
        .dst_alpha_blend_factor(vk::BlendFactor::SRC1_ALPHA);
    let blends = vec![if dual_source { dual_blend } else { blend }; slot_count(&colours)];

    // With only one sample, a driver would simplify away whatever the shader does per sample.
    let per_sample = fragment.capabilities.contains(&Capability::SampleRateShading);
    let samples = if per_sample { SampleCountFlags::TYPE_4 } else { SampleCountFlags::TYPE_1 };
    let stencil = fragment.capabilities.contains(&Capability::StencilExportEXT);
    let slot = |format| AttachmentSlot { samples, ..AttachmentSlot::of(format) };
    FixedFunctionState {
        bindings,
        attributes,
        topology: vk::PipelineInputAssemblyStateCreateInfo::default().topology(topology(pipeline)),
        rasterization: vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0),
        multisampling: Multisampling { samples: samples.as_raw(), ..Multisampling::default() },
        depth: vk::PipelineDepthStencilStateCreateInfo::default()
            .depth_test_enable(true)
            .depth_write_enable(true)
            .depth_compare_op(vk::CompareOp::LESS),
        blends,
        slots: AttachmentSlots {
            inputs: input_slots(fragment),
            colours: (0..slot_count(&colours) as u32)
                .map(|index| colours.get(&index).copied().map(slot))
                .collect(),
            depth: Some(slot(if stencil { Format::D32_SFLOAT_S8_UINT } else { Format::D32_SFLOAT })),
            resolves: Vec::new(),
            multiview: pipeline.declares(Capability::MultiView),
        },
    }
}

/// The primitives that the stage after the vertex shader takes.
fn topology(pipeline: &PipelineSpec) -> PrimitiveTopology {
    if pipeline.stage(Stage::TessellationControl).is_some() {
        return PrimitiveTopology::PATCH_LIST;
    }
    let of_mode = |mode: &ExecutionMode| match mode {
        ExecutionMode::InputPoints => Some(PrimitiveTopology::POINT_LIST),
        ExecutionMode::InputLines => Some(PrimitiveTopology::LINE_LIST),
        ExecutionMode::InputLinesAdjacency => Some(PrimitiveTopology::LINE_LIST_WITH_ADJACENCY),
        ExecutionMode::InputTrianglesAdjacency => Some(PrimitiveTopology::TRIANGLE_LIST_WITH_ADJACENCY),
        _ => None,
    };
    let declared = pipeline
        .stage(Stage::Geometry)
        .and_then(|geometry| geometry.modes.iter().find_map(of_mode));
    declared.unwrap_or(PrimitiveTopology::TRIANGLE_LIST)
}

/// Refuses stages whose inputs and outputs pass the device's limits, whatever their fixed-function state.
pub fn check_limits(context: &Context, pipeline: &PipelineSpec) -> Result<()> {
    let vertex = pipeline.stage(Stage::Vertex);
    let fragment = pipeline.stage(Stage::Fragment);
    let attributes = vertex.map_or(0, |vertex| location_count(&vertex.inputs));
    let varyings = fragment.map_or(0, |fragment| location_count(&fragment.inputs));
    let colours = fragment.map_or(0, |fragment| location_count(&fragment.outputs));
    let inputs =
        fragment.and_then(|fragment| input_attachments(fragment).map(|input| input.indices.end).max());

    let limits = &context.physical.limits;
    check_needs([
        ("vertex attributes", attributes, limits.max_vertex_input_attributes),
        ("locations between stages", varyings, limits.max_fragment_input_components / 4),
        ("colour attachments", colours, limits.max_color_attachments),
        ("input attachments", inputs.unwrap_or(0).into(), ATTACHMENT_LIMIT),
    ])
}

/// One more than the highest location of any of these variables.
fn location_count(varyings: &[Varying]) -> u64 {
    varyings
        .iter()
        .map(|varying| u64::from(varying.location) + 1)
        .max()
        .unwrap_or(0)
}

/// An input attachment that a shader reads, or an array of them.
struct InputAttachments {
    indices: Range<u32>,
    format: Format,
    multisampled: bool,
}

fn input_attachments(reflection: &Reflection) -> impl Iterator<Item = InputAttachments> {
    let used = reflection.descriptors.iter().filter(|descriptor| descriptor.used);
    used.filter_map(|descriptor| {
        let first = descriptor.attachment?;
        let image = descriptor.image?;
        Some(InputAttachments {
            indices: first..first.saturating_add(descriptor.count.unwrap_or(1)),
            format: format(image.scalar, 4),
            multisampled: image.multisampled,
        })
    })
}

/// A format for each location that is in use, with at least `min_components` components.
fn formats(varyings: &[Varying], min_components: u32) -> BTreeMap<u32, Format> {
    let locations = reflection::locations(varyings).into_iter();
    locations
        .map(|(location, (scalar, count))| (location, format(scalar, count.max(min_components))))
        .collect()
}

/// A format that holds a vector of `count` scalars without loss.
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

/// The length of a list that has a place for each of these indices.
fn slot_count<T>(by_index: &BTreeMap<u32, T>) -> usize {
    by_index.last_key_value().map_or(0, |(&last, _)| last as usize + 1)
}

fn input_slots(fragment: &Reflection) -> Vec<Option<AttachmentSlot>> {
    let mut inputs = BTreeMap::new();
    for InputAttachments { indices, format, multisampled } in input_attachments(fragment) {
        let samples = if multisampled { SampleCountFlags::TYPE_4 } else { SampleCountFlags::TYPE_1 };
        inputs.extend(indices.map(|index| (index, AttachmentSlot { samples, ..AttachmentSlot::of(format) })));
    }
    (0..slot_count(&inputs) as u32)
        .map(|index| inputs.get(&index).copied())
        .collect()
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
