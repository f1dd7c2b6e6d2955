//! Creates a recorded graphics pipeline, or a library that holds parts of one.

use ash::vk;
use ash::vk::GraphicsPipelineLibraryFlagsEXT as LibraryParts;

use super::builder::{AttachmentUse, CreatedObjects, InfoBuilder, find};
use super::common::{PipelineParts, library_hashes};
use super::fields::{RecordedFields, check_length, invalid, not_replayed, word};
use crate::Result;
use crate::plan::RecordedKind;
use crate::vulkan::check_needs;
use crate::vulkan::pipeline::{CreatedPipeline, timed};

const LOCAL_READ: &str = "DynamicRenderingLocalRead.dynamicRenderingLocalRead";

/// The struct of one type in a pipeline's chain.
fn chained(pipeline: RecordedFields, wanted: vk::StructureType) -> Result<Option<RecordedFields>> {
    let found = pipeline.chain()?.into_iter().find(|(struct_type, _)| *struct_type == wanted);
    Ok(found.map(|(_, next)| next))
}

/// The parts of a graphics pipeline that a create info defines itself, and does not take from libraries.
fn own_parts(parts: &PipelineParts) -> Result<LibraryParts> {
    if let Some(library) =
        chained(parts.fields, vk::StructureType::GRAPHICS_PIPELINE_LIBRARY_CREATE_INFO_EXT)?
    {
        return Ok(LibraryParts::from_raw(library.unsigned("flags")?));
    }
    let is_library = parts.flags.contains(vk::PipelineCreateFlags2KHR::LIBRARY);
    if is_library || !library_hashes(RecordedKind::GraphicsPipeline, parts.fields)?.is_empty() {
        return Ok(LibraryParts::empty());
    }
    Ok(LibraryParts::VERTEX_INPUT_INTERFACE
        | LibraryParts::PRE_RASTERIZATION_SHADERS
        | LibraryParts::FRAGMENT_SHADER
        | LibraryParts::FRAGMENT_OUTPUT_INTERFACE)
}

/// Refuses a pipeline that lacks a stage or some state which a driver would read without looking.
fn check_complete(
    parts: &PipelineParts,
    dynamic: &[vk::DynamicState],
    attachments: AttachmentUse,
) -> Result<()> {
    use vk::{DynamicState as Dynamic, ShaderStageFlags as Stages};

    let own = own_parts(parts)?;
    let has_stage = |stages: Stages| parts.stages.iter().any(|stage| stages.contains(stage.stage));
    let has_geometry = own.contains(LibraryParts::PRE_RASTERIZATION_SHADERS);
    if has_geometry && has_stage(Stages::VERTEX) == has_stage(Stages::MESH_EXT) {
        return Err(invalid("it needs either a vertex shader or a mesh shader"));
    } else if has_stage(Stages::TESSELLATION_CONTROL) != has_stage(Stages::TESSELLATION_EVALUATION) {
        return Err(invalid("it has only one of the two tessellation shaders"));
    }

    let mut rasterises = true;
    if let Some(state) = parts.fields.optional("rasterizationState")? {
        rasterises = !state.boolean("rasterizerDiscardEnable")?
            || dynamic.contains(&Dynamic::RASTERIZER_DISCARD_ENABLE);
    }
    let has_vertices = own.contains(LibraryParts::VERTEX_INPUT_INTERFACE) && !has_stage(Stages::MESH_EXT);
    let has_fragments = rasterises && own.contains(LibraryParts::FRAGMENT_SHADER);
    let has_output = rasterises && own.contains(LibraryParts::FRAGMENT_OUTPUT_INTERFACE);

    // Each state, whether it is needed, and a dynamic state without which it cannot be left out.
    let states = [
        ("vertexInputState", has_vertices, Dynamic::VERTEX_INPUT_EXT),
        ("inputAssemblyState", has_vertices, Dynamic::PRIMITIVE_TOPOLOGY),
        ("tessellationState", has_stage(Stages::TESSELLATION_CONTROL), Dynamic::PATCH_CONTROL_POINTS_EXT),
        ("rasterizationState", has_geometry, Dynamic::POLYGON_MODE_EXT),
        ("viewportState", has_geometry && rasterises, Dynamic::VIEWPORT_WITH_COUNT),
        ("multisampleState", has_output, Dynamic::RASTERIZATION_SAMPLES_EXT),
        ("depthStencilState", has_fragments && attachments.has_depth_or_stencil, Dynamic::DEPTH_TEST_ENABLE),
        ("colorBlendState", has_output && attachments.has_colour, Dynamic::COLOR_WRITE_MASK_EXT),
    ];
    for (name, is_needed, dynamic_state) in states {
        if is_needed && !parts.fields.has(name) && !dynamic.contains(&dynamic_state) {
            return Err(invalid(format!("it has no `{name}`")));
        }
    }
    Ok(())
}

impl<'a> InfoBuilder<'a> {
    pub fn create_graphics(
        self,
        parts: &PipelineParts<'a, '_>,
        objects: &CreatedObjects,
    ) -> Result<CreatedPipeline> {
        let fields = parts.fields;
        let dynamic = self.dynamic_states(fields)?;
        let mut info = vk::GraphicsPipelineCreateInfo::default()
            .flags(parts.narrow_flags())
            .stages(parts.stages)
            .layout(parts.layout)
            .base_pipeline_index(-1);
        if let Some(flags) = self.wide_flags(parts)? {
            info = info.push_next(flags);
        }

        let render_pass = fields.reference("renderPass", RecordedKind::RenderPass)?;
        let mut attachments = AttachmentUse::default();
        if render_pass.hash != 0 {
            let render_pass = find(&objects.render_passes, render_pass)?;
            info = info.render_pass(render_pass.handle.raw).subpass(fields.unsigned("subpass")?);
            let subpass = render_pass.subpasses.get(info.subpass as usize);
            attachments = *subpass
                .ok_or_else(|| invalid(format!("its render pass has no subpass {}", info.subpass)))?;
        } else if own_parts(parts)?.intersects(!LibraryParts::VERTEX_INPUT_INTERFACE) {
            self.need(&["DynamicRendering.dynamicRendering"])?;
        }
        // Vulkan ignores the formats of dynamic rendering beside a render pass.
        if render_pass.hash == 0
            && let Some(rendering) = chained(fields, vk::StructureType::PIPELINE_RENDERING_CREATE_INFO)?
        {
            let rendering = self.rendering(rendering, &mut attachments)?;
            info = info.push_next(self.keep(rendering));
        }

        check_complete(parts, dynamic, attachments)?;
        info = self.add_states(info, fields, dynamic, attachments)?;
        for (struct_type, next) in fields.chain()? {
            info = match struct_type {
                vk::StructureType::PIPELINE_CREATE_FLAGS_2_CREATE_INFO_KHR
                | vk::StructureType::PIPELINE_RENDERING_CREATE_INFO => info,
                vk::StructureType::PIPELINE_LIBRARY_CREATE_INFO_KHR => {
                    info.push_next(self.libraries(RecordedKind::GraphicsPipeline, parts)?)
                }
                _ => info.push_next(self.graphics_extension(struct_type, next, dynamic)?),
            };
        }
        // SAFETY: the stages were checked against the device and the layout, the state that they need is there, each
        // array has its count's length, and all that the info points to is alive.
        Ok(timed(|| unsafe { self.context.device.create_graphics_pipelines(parts.cache, &[info], None) }))
    }

    /// Adds each fixed-function state that was recorded.
    fn add_states(
        self,
        mut info: vk::GraphicsPipelineCreateInfo<'a>,
        fields: RecordedFields,
        dynamic: &'a [vk::DynamicState],
        attachments: AttachmentUse,
    ) -> Result<vk::GraphicsPipelineCreateInfo<'a>> {
        if !dynamic.is_empty() {
            info = info.dynamic_state(
                self.keep(vk::PipelineDynamicStateCreateInfo::default().dynamic_states(dynamic)),
            );
        }
        if let Some(state) = fields.optional("vertexInputState")? {
            info = info.vertex_input_state(self.keep(self.vertex_input(state)?));
        }
        if let Some(state) = fields.optional("inputAssemblyState")? {
            info = info.input_assembly_state(self.keep(self.input_assembly(state)?));
        }
        if let Some(state) = fields.optional("tessellationState")? {
            info = info.tessellation_state(self.keep(self.tessellation(state, dynamic)?));
        }
        if let Some(state) = fields.optional("viewportState")? {
            info = info.viewport_state(self.keep(self.viewports(state, dynamic)?));
        }
        if let Some(state) = fields.optional("rasterizationState")? {
            info = info.rasterization_state(self.keep(self.rasterization(state)?));
        }
        if let Some(state) = fields.optional("multisampleState")? {
            info = info.multisample_state(self.keep(self.multisample(state, dynamic)?));
        }
        if let Some(state) = fields.optional("depthStencilState")? {
            info = info.depth_stencil_state(self.keep(self.depth_stencil(state)?));
        }
        if let Some(state) = fields.optional("colorBlendState")? {
            let state = self.colour_blend(state, dynamic)?;
            let count = state.attachment_count as usize;
            let is_read =
                attachments.has_colour && !dynamic.contains(&vk::DynamicState::COLOR_WRITE_MASK_EXT);
            if is_read && count < attachments.colour_count {
                return Err(invalid(format!(
                    "it has blend state for {count} of {} attachments",
                    attachments.colour_count
                )));
            }
            info = info.color_blend_state(self.keep(state));
        }
        Ok(info)
    }

    /// Reads the formats of dynamic rendering, and notes in `attachments` what they draw into.
    fn rendering(
        self,
        fields: RecordedFields,
        attachments: &mut AttachmentUse,
    ) -> Result<vk::PipelineRenderingCreateInfo<'a>> {
        let mut colours = Vec::new();
        for format in fields.words("colorAttachmentFormats")? {
            colours.push(vk::Format::from_raw(self.check_value("VkFormat", format)?));
        }
        check_needs([(
            "colour attachments",
            colours.len() as u64,
            self.context.physical.limits.max_color_attachments,
        )])?;
        let depth = self.format(fields, "depthAttachmentFormat")?;
        let stencil = self.format(fields, "stencilAttachmentFormat")?;

        *attachments = AttachmentUse {
            colour_count: colours.len(),
            has_colour: colours.iter().any(|&format| format != vk::Format::UNDEFINED),
            has_depth_or_stencil: depth != vk::Format::UNDEFINED || stencil != vk::Format::UNDEFINED,
        };
        Ok(vk::PipelineRenderingCreateInfo::default()
            .view_mask(self.check_view_mask(fields.unsigned("viewMask")?)?)
            .color_attachment_formats(self.keep_all(colours))
            .depth_attachment_format(depth)
            .stencil_attachment_format(stencil))
    }

    fn graphics_extension(
        self,
        struct_type: vk::StructureType,
        fields: RecordedFields,
        dynamic: &[vk::DynamicState],
    ) -> Result<&'a mut (dyn vk::ExtendsGraphicsPipelineCreateInfo + 'a)> {
        Ok(match struct_type {
            vk::StructureType::PIPELINE_ROBUSTNESS_CREATE_INFO_EXT => self.robustness(fields)?,
            vk::StructureType::GRAPHICS_PIPELINE_LIBRARY_CREATE_INFO_EXT => {
                self.need(&["GraphicsPipelineLibrary.graphicsPipelineLibrary"])?;
                let parts = LibraryParts::from_raw(fields.unsigned("flags")?);
                self.keep(vk::GraphicsPipelineLibraryCreateInfoEXT::default().flags(parts))
            }
            vk::StructureType::PIPELINE_FRAGMENT_SHADING_RATE_STATE_CREATE_INFO_KHR => {
                self.need(&["VK_KHR_fragment_shading_rate"])?;
                let mut rate = vk::PipelineFragmentShadingRateStateCreateInfoKHR::default();
                if !dynamic.contains(&vk::DynamicState::FRAGMENT_SHADING_RATE_KHR) {
                    let combiner =
                        |value: u32| vk::FragmentShadingRateCombinerOpKHR::from_raw(value.cast_signed());
                    rate.fragment_size = fields.extent("fragmentSize")?;
                    rate.combiner_ops = fields.fixed_words("combinerOps")?.map(combiner);
                }
                self.keep(rate)
            }
            vk::StructureType::PIPELINE_DISCARD_RECTANGLE_STATE_CREATE_INFO_EXT => {
                self.keep(self.discard_rectangles(fields, dynamic)?)
            }
            vk::StructureType::RENDERING_ATTACHMENT_LOCATION_INFO_KHR => {
                let (count, locations) = self.colour_mapping(fields, "colorAttachmentLocations")?;
                self.keep(vk::RenderingAttachmentLocationInfoKHR {
                    color_attachment_count: count,
                    p_color_attachment_locations: locations,
                    ..Default::default()
                })
            }
            vk::StructureType::RENDERING_INPUT_ATTACHMENT_INDEX_INFO_KHR => {
                let (count, indices) = self.colour_mapping(fields, "colorAttachmentInputIndices")?;
                let index = |name| {
                    fields
                        .0
                        .get(name)
                        .and_then(word)
                        .map_or(std::ptr::null(), |index| &raw const *self.keep(index))
                };
                self.keep(vk::RenderingInputAttachmentIndexInfoKHR {
                    color_attachment_count: count,
                    p_color_attachment_input_indices: indices,
                    p_depth_input_attachment_index: index("depthInputAttachmentIndex"),
                    p_stencil_input_attachment_index: index("stencilInputAttachmentIndex"),
                    ..Default::default()
                })
            }
            other => return Err(not_replayed(other)),
        })
    }

    /// The number of colour attachments, and a pointer to as many indices. A null pointer maps each to its own index.
    fn colour_mapping(self, fields: RecordedFields, name: &str) -> Result<(u32, *const u32)> {
        self.need(&[LOCAL_READ])?;
        let count = fields.unsigned("colorAttachmentCount")?;
        check_needs([(
            "colour attachments",
            count.into(),
            self.context.physical.limits.max_color_attachments,
        )])?;
        if !fields.has(name) {
            return Ok((count, std::ptr::null()));
        }
        let indices = fields.words(name)?;
        check_length("indices of colour attachments", indices.len(), count as usize)?;
        Ok((count, self.keep_all(indices).as_ptr()))
    }

    fn discard_rectangles(
        self,
        fields: RecordedFields,
        dynamic: &[vk::DynamicState],
    ) -> Result<vk::PipelineDiscardRectangleStateCreateInfoEXT<'a>> {
        self.need(&["VK_EXT_discard_rectangles"])?;
        let count = fields.unsigned("discardRectangleCount")?;
        let limits: vk::PhysicalDeviceDiscardRectanglePropertiesEXT = self.properties();
        check_needs([("discard rectangles", count.into(), limits.max_discard_rectangles)])?;

        // Fossilize keeps only the count of dynamic rectangles, whose values a driver ignores.
        let rectangles = if dynamic.contains(&vk::DynamicState::DISCARD_RECTANGLE_EXT) {
            vec![vk::Rect2D::default(); count as usize]
        } else {
            fields.each("discardRectangles", RecordedFields::rectangle)?
        };
        check_length("discard rectangles", rectangles.len(), count as usize)?;
        Ok(vk::PipelineDiscardRectangleStateCreateInfoEXT::default()
            .discard_rectangle_mode(vk::DiscardRectangleModeEXT::from_raw(
                fields.signed("discardRectangleMode")?,
            ))
            .discard_rectangles(self.keep_all(rectangles)))
    }
}
