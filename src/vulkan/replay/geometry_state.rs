//! The fixed-function state of a recorded graphics pipeline, from its vertices up to the rasteriser.

use ash::vk;

use super::builder::InfoBuilder;
use super::fields::{RecordedFields, check_length, invalid, not_replayed};
use crate::Result;
use crate::vulkan::check_needs;

const LINE_RASTERIZATION: [&str; 2] = ["VK_KHR_line_rasterization", "VK_EXT_line_rasterization"];

impl<'a> InfoBuilder<'a> {
    pub fn vertex_input(self, fields: RecordedFields) -> Result<vk::PipelineVertexInputStateCreateInfo<'a>> {
        // Drivers keep bindings and attributes in arrays of these lengths.
        let limits = &self.context.physical.limits;
        let index_below = |fields: RecordedFields, name, what, limit| {
            let index = fields.unsigned(name)?;
            check_needs([(what, u64::from(index) + 1, limit)]).map(|()| index)
        };
        let binding_of = |fields: RecordedFields| {
            index_below(fields, "binding", "vertex bindings", limits.max_vertex_input_bindings)
        };

        let bindings = fields.each("bindings", |binding| {
            Ok(vk::VertexInputBindingDescription {
                binding: binding_of(binding)?,
                stride: binding.unsigned("stride")?,
                input_rate: vk::VertexInputRate::from_raw(binding.signed("inputRate")?),
            })
        })?;
        let attributes = fields.each("attributes", |attribute| {
            Ok(vk::VertexInputAttributeDescription {
                location: index_below(
                    attribute,
                    "location",
                    "vertex attributes",
                    limits.max_vertex_input_attributes,
                )?,
                binding: binding_of(attribute)?,
                format: self.format(attribute, "format")?,
                offset: attribute.unsigned("offset")?,
            })
        })?;
        check_needs([
            ("vertex bindings", bindings.len() as u64, limits.max_vertex_input_bindings),
            ("vertex attributes", attributes.len() as u64, limits.max_vertex_input_attributes),
        ])?;

        let mut state = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(self.keep_all(bindings))
            .vertex_attribute_descriptions(self.keep_all(attributes));
        for (struct_type, next) in fields.chain()? {
            if struct_type != vk::StructureType::PIPELINE_VERTEX_INPUT_DIVISOR_STATE_CREATE_INFO_KHR {
                return Err(not_replayed(struct_type));
            }
            self.need(&["VertexAttributeDivisor.vertexAttributeInstanceRateDivisor"])?;
            let divisors = next.each("vertexBindingDivisors", |divisor| {
                Ok(vk::VertexInputBindingDivisorDescriptionKHR {
                    binding: binding_of(divisor)?,
                    divisor: divisor.unsigned("divisor")?,
                })
            })?;
            check_length("divisors", divisors.len(), next.unsigned("vertexBindingDivisorCount")? as usize)?;
            let divisors = vk::PipelineVertexInputDivisorStateCreateInfoKHR::default()
                .vertex_binding_divisors(self.keep_all(divisors));
            state = state.push_next(self.keep(divisors));
        }
        Ok(state)
    }

    pub fn input_assembly(
        self,
        fields: RecordedFields,
    ) -> Result<vk::PipelineInputAssemblyStateCreateInfo<'a>> {
        fields.refuse_chain()?;
        Ok(vk::PipelineInputAssemblyStateCreateInfo::default()
            .topology(vk::PrimitiveTopology::from_raw(self.enumerant(
                fields,
                "topology",
                "VkPrimitiveTopology",
            )?))
            .primitive_restart_enable(fields.boolean("primitiveRestartEnable")?))
    }

    pub fn tessellation(
        self,
        fields: RecordedFields,
        dynamic: &[vk::DynamicState],
    ) -> Result<vk::PipelineTessellationStateCreateInfo<'a>> {
        let points = fields.unsigned("patchControlPoints")?;
        if !dynamic.contains(&vk::DynamicState::PATCH_CONTROL_POINTS_EXT) {
            check_needs([(
                "points in a patch",
                points.into(),
                self.context.physical.limits.max_tessellation_patch_size,
            )])?;
            if points == 0 {
                return Err(invalid("its patches have no points"));
            }
        }

        let mut state = vk::PipelineTessellationStateCreateInfo::default().patch_control_points(points);
        for (struct_type, next) in fields.chain()? {
            if struct_type != vk::StructureType::PIPELINE_TESSELLATION_DOMAIN_ORIGIN_STATE_CREATE_INFO {
                return Err(not_replayed(struct_type));
            }
            let origin = vk::TessellationDomainOrigin::from_raw(next.signed("domainOrigin")?);
            state =
                state.push_next(self.keep(
                    vk::PipelineTessellationDomainOriginStateCreateInfo::default().domain_origin(origin),
                ));
        }
        Ok(state)
    }

    pub fn viewports(
        self,
        fields: RecordedFields,
        dynamic: &[vk::DynamicState],
    ) -> Result<vk::PipelineViewportStateCreateInfo<'a>> {
        let mut state = vk::PipelineViewportStateCreateInfo::default()
            .viewport_count(fields.unsigned("viewportCount")?)
            .scissor_count(fields.unsigned("scissorCount")?);
        let count = state.viewport_count.max(state.scissor_count);
        check_needs([("viewports", count.into(), self.context.physical.limits.max_viewports)])?;

        // Dynamic viewports and scissors have a count and no array.
        let is_static = |states: [vk::DynamicState; 2]| !states.iter().any(|state| dynamic.contains(state));
        if is_static([vk::DynamicState::VIEWPORT, vk::DynamicState::VIEWPORT_WITH_COUNT]) {
            let viewports = fields.each("viewports", |viewport| {
                Ok(vk::Viewport {
                    x: viewport.float("x")?,
                    y: viewport.float("y")?,
                    width: viewport.float("width")?,
                    height: viewport.float("height")?,
                    min_depth: viewport.float("minDepth")?,
                    max_depth: viewport.float("maxDepth")?,
                })
            })?;
            check_length("viewports", viewports.len(), state.viewport_count as usize)?;
            state = state.viewports(self.keep_all(viewports));
        }
        if is_static([vk::DynamicState::SCISSOR, vk::DynamicState::SCISSOR_WITH_COUNT]) {
            let scissors = fields.each("scissors", RecordedFields::rectangle)?;
            check_length("scissors", scissors.len(), state.scissor_count as usize)?;
            state = state.scissors(self.keep_all(scissors));
        }

        for (struct_type, next) in fields.chain()? {
            if struct_type != vk::StructureType::PIPELINE_VIEWPORT_DEPTH_CLIP_CONTROL_CREATE_INFO_EXT {
                return Err(not_replayed(struct_type));
            }
            self.need(&["DepthClipControl.depthClipControl"])?;
            let control = vk::PipelineViewportDepthClipControlCreateInfoEXT::default()
                .negative_one_to_one(next.boolean("negativeOneToOne")?);
            state = state.push_next(self.keep(control));
        }
        Ok(state)
    }

    pub fn rasterization(
        self,
        fields: RecordedFields,
    ) -> Result<vk::PipelineRasterizationStateCreateInfo<'a>> {
        let polygon_mode =
            vk::PolygonMode::from_raw(self.enumerant(fields, "polygonMode", "VkPolygonMode")?);
        if polygon_mode != vk::PolygonMode::FILL {
            self.need(&["Core.fillModeNonSolid"])?;
        }
        let mut state = vk::PipelineRasterizationStateCreateInfo::default()
            .depth_clamp_enable(self.switch(fields, "depthClampEnable", "Core.depthClamp")?)
            .rasterizer_discard_enable(fields.boolean("rasterizerDiscardEnable")?)
            .polygon_mode(polygon_mode)
            .cull_mode(vk::CullModeFlags::from_raw(fields.unsigned("cullMode")?))
            .front_face(vk::FrontFace::from_raw(fields.signed("frontFace")?))
            .depth_bias_enable(fields.boolean("depthBiasEnable")?)
            .depth_bias_constant_factor(fields.float("depthBiasConstantFactor")?)
            .depth_bias_clamp(fields.float("depthBiasClamp")?)
            .depth_bias_slope_factor(fields.float("depthBiasSlopeFactor")?)
            .line_width(fields.float("lineWidth")?);
        for (struct_type, next) in fields.chain()? {
            state = state.push_next(self.rasterization_extension(struct_type, next)?);
        }
        Ok(state)
    }

    fn rasterization_extension(
        self,
        struct_type: vk::StructureType,
        fields: RecordedFields,
    ) -> Result<&'a mut (dyn vk::ExtendsPipelineRasterizationStateCreateInfo + 'a)> {
        Ok(match struct_type {
            vk::StructureType::PIPELINE_RASTERIZATION_DEPTH_CLIP_STATE_CREATE_INFO_EXT => {
                self.need(&["DepthClipEnable.depthClipEnable"])?;
                let is_on = fields.boolean("depthClipEnable")?;
                self.keep(
                    vk::PipelineRasterizationDepthClipStateCreateInfoEXT::default().depth_clip_enable(is_on),
                )
            }
            vk::StructureType::PIPELINE_RASTERIZATION_STATE_STREAM_CREATE_INFO_EXT => {
                self.need(&["TransformFeedback.geometryStreams"])?;
                let stream = fields.unsigned("rasterizationStream")?;
                self.keep(
                    vk::PipelineRasterizationStateStreamCreateInfoEXT::default().rasterization_stream(stream),
                )
            }
            vk::StructureType::PIPELINE_RASTERIZATION_CONSERVATIVE_STATE_CREATE_INFO_EXT => {
                self.need(&["VK_EXT_conservative_rasterization"])?;
                let mode = vk::ConservativeRasterizationModeEXT::from_raw(
                    fields.signed("conservativeRasterizationMode")?,
                );
                let state = vk::PipelineRasterizationConservativeStateCreateInfoEXT::default()
                    .conservative_rasterization_mode(mode)
                    .extra_primitive_overestimation_size(fields.float("extraPrimitiveOverestimationSize")?);
                self.keep(state)
            }
            vk::StructureType::PIPELINE_RASTERIZATION_LINE_STATE_CREATE_INFO_KHR => {
                self.need(&LINE_RASTERIZATION)?;
                let state = vk::PipelineRasterizationLineStateCreateInfoKHR::default()
                    .line_rasterization_mode(vk::LineRasterizationModeKHR::from_raw(
                        fields.signed("lineRasterizationMode")?,
                    ))
                    .stippled_line_enable(fields.boolean("stippledLineEnable")?)
                    .line_stipple_factor(fields.unsigned("lineStippleFactor")?)
                    .line_stipple_pattern(fields.unsigned("lineStipplePattern")? as u16);
                self.keep(state)
            }
            vk::StructureType::PIPELINE_RASTERIZATION_PROVOKING_VERTEX_STATE_CREATE_INFO_EXT => {
                self.need(&["VK_EXT_provoking_vertex"])?;
                let mode = vk::ProvokingVertexModeEXT::from_raw(fields.signed("provokingVertexMode")?);
                self.keep(
                    vk::PipelineRasterizationProvokingVertexStateCreateInfoEXT::default()
                        .provoking_vertex_mode(mode),
                )
            }
            vk::StructureType::DEPTH_BIAS_REPRESENTATION_INFO_EXT => {
                self.need(&["VK_EXT_depth_bias_control"])?;
                let representation =
                    vk::DepthBiasRepresentationEXT::from_raw(fields.signed("depthBiasRepresentation")?);
                let state = vk::DepthBiasRepresentationInfoEXT::default()
                    .depth_bias_representation(representation)
                    .depth_bias_exact(fields.boolean("depthBiasExact")?);
                self.keep(state)
            }
            other => return Err(not_replayed(other)),
        })
    }
}
