//! The fixed-function state of a recorded graphics pipeline, after the rasteriser.

use ash::vk;

use super::builder::InfoBuilder;
use super::fields::{RecordedFields, check_length, not_replayed};
use crate::Result;
use crate::vulkan::check_needs;

/// The most samples that a mask can be for.
const MAX_SAMPLES: u32 = 64;

impl<'a> InfoBuilder<'a> {
    pub fn multisample(
        self,
        fields: RecordedFields,
        dynamic: &[vk::DynamicState],
    ) -> Result<vk::PipelineMultisampleStateCreateInfo<'a>> {
        // A dynamic count is ignored, and so may be anything. It still says how long the mask is.
        let samples = match fields.samples("rasterizationSamples") {
            Err(_) if dynamic.contains(&vk::DynamicState::RASTERIZATION_SAMPLES_EXT) => {
                vk::SampleCountFlags::from_raw(fields.unsigned("rasterizationSamples")?.min(MAX_SAMPLES))
            }
            samples => samples?,
        };
        let mut state = vk::PipelineMultisampleStateCreateInfo::default()
            .rasterization_samples(samples)
            .sample_shading_enable(self.switch(fields, "sampleShadingEnable", "Core.sampleRateShading")?)
            .min_sample_shading(fields.float("minSampleShading")?)
            .alpha_to_coverage_enable(fields.boolean("alphaToCoverageEnable")?)
            .alpha_to_one_enable(self.switch(fields, "alphaToOneEnable", "Core.alphaToOne")?);
        if fields.has("sampleMask") {
            let mask = fields.words("sampleMask")?;
            check_length("words of sample mask", mask.len(), samples.as_raw().div_ceil(u32::BITS) as usize)?;
            state = state.sample_mask(self.keep_all(mask));
        }

        for (struct_type, next) in fields.chain()? {
            if struct_type != vk::StructureType::PIPELINE_SAMPLE_LOCATIONS_STATE_CREATE_INFO_EXT {
                return Err(not_replayed(struct_type));
            }
            state = state.push_next(self.keep(self.sample_locations(next)?));
        }
        Ok(state)
    }

    fn sample_locations(
        self,
        fields: RecordedFields,
    ) -> Result<vk::PipelineSampleLocationsStateCreateInfoEXT<'a>> {
        self.need(&["VK_EXT_sample_locations"])?;
        let state = vk::PipelineSampleLocationsStateCreateInfoEXT::default()
            .sample_locations_enable(fields.boolean("sampleLocationsEnable")?);
        let Some(info) = fields.optional("sampleLocationsInfo")? else { return Ok(state) };

        let per_pixel = info.unsigned("sampleLocationsPerPixel")?;
        let grid = info.extent("sampleLocationGridSize")?;
        let locations = info.each("sampleLocations", |location| {
            Ok(vk::SampleLocationEXT { x: location.float("x")?, y: location.float("y")? })
        })?;
        let count = per_pixel.saturating_mul(grid.width).saturating_mul(grid.height);
        check_length("sample locations", locations.len(), count as usize)?;

        let limits: vk::PhysicalDeviceSampleLocationsPropertiesEXT = self.properties();
        let most_samples = limits
            .sample_location_sample_counts
            .as_raw()
            .checked_ilog2()
            .map_or(0, |bit| 1 << bit);
        check_needs([
            ("sample locations in a pixel", per_pixel.into(), most_samples),
            ("columns of sample locations", grid.width.into(), limits.max_sample_location_grid_size.width),
            ("rows of sample locations", grid.height.into(), limits.max_sample_location_grid_size.height),
        ])?;
        let info = vk::SampleLocationsInfoEXT::default()
            .sample_locations_per_pixel(vk::SampleCountFlags::from_raw(per_pixel))
            .sample_location_grid_size(grid)
            .sample_locations(self.keep_all(locations));
        Ok(state.sample_locations_info(info))
    }

    pub fn depth_stencil(
        self,
        fields: RecordedFields,
    ) -> Result<vk::PipelineDepthStencilStateCreateInfo<'a>> {
        fields.refuse_chain()?;
        let stencil = |name| -> Result<vk::StencilOpState> {
            let face = fields.object(name)?;
            Ok(vk::StencilOpState {
                fail_op: vk::StencilOp::from_raw(face.signed("failOp")?),
                pass_op: vk::StencilOp::from_raw(face.signed("passOp")?),
                depth_fail_op: vk::StencilOp::from_raw(face.signed("depthFailOp")?),
                compare_op: vk::CompareOp::from_raw(face.signed("compareOp")?),
                compare_mask: face.unsigned("compareMask")?,
                write_mask: face.unsigned("writeMask")?,
                reference: face.unsigned("reference")?,
            })
        };
        Ok(vk::PipelineDepthStencilStateCreateInfo::default()
            .flags(vk::PipelineDepthStencilStateCreateFlags::from_raw(self.ordering_flags(fields)?))
            .depth_test_enable(fields.boolean("depthTestEnable")?)
            .depth_write_enable(fields.boolean("depthWriteEnable")?)
            .depth_compare_op(vk::CompareOp::from_raw(fields.signed("depthCompareOp")?))
            .depth_bounds_test_enable(self.switch(fields, "depthBoundsTestEnable", "Core.depthBounds")?)
            .stencil_test_enable(fields.boolean("stencilTestEnable")?)
            .front(stencil("front")?)
            .back(stencil("back")?)
            .min_depth_bounds(fields.float("minDepthBounds")?)
            .max_depth_bounds(fields.float("maxDepthBounds")?))
    }

    /// The flags of the depth or the blend state, all of which ask for access in the order of rasterisation.
    fn ordering_flags(self, fields: RecordedFields) -> Result<u32> {
        let flags = fields.unsigned("flags")?;
        if flags != 0 {
            self.need(&["VK_EXT_rasterization_order_attachment_access"])?;
        }
        Ok(flags)
    }

    pub fn colour_blend(
        self,
        fields: RecordedFields,
        dynamic: &[vk::DynamicState],
    ) -> Result<vk::PipelineColorBlendStateCreateInfo<'a>> {
        let attachments =
            self.keep_all(fields.each("attachments", |attachment| self.blend_attachment(attachment))?);
        check_needs([(
            "colour attachments",
            attachments.len() as u64,
            self.context.physical.limits.max_color_attachments,
        )])?;
        let constants = fields.read("blendConstants", |constants| {
            let constants: Option<Vec<f32>> =
                constants.as_array()?.iter().map(|value| Some(value.as_f64()? as f32)).collect();
            constants?.try_into().ok()
        })?;
        let mut state = vk::PipelineColorBlendStateCreateInfo::default()
            .flags(vk::PipelineColorBlendStateCreateFlags::from_raw(self.ordering_flags(fields)?))
            .logic_op_enable(self.switch(fields, "logicOpEnable", "Core.logicOp")?)
            .logic_op(vk::LogicOp::from_raw(fields.signed("logicOp")?))
            .attachments(attachments)
            .blend_constants(constants);

        for (struct_type, next) in fields.chain()? {
            state = match struct_type {
                vk::StructureType::PIPELINE_COLOR_BLEND_ADVANCED_STATE_CREATE_INFO_EXT => {
                    self.need(&["VK_EXT_blend_operation_advanced"])?;
                    let advanced = vk::PipelineColorBlendAdvancedStateCreateInfoEXT::default()
                        .src_premultiplied(next.boolean("srcPremultiplied")?)
                        .dst_premultiplied(next.boolean("dstPremultiplied")?)
                        .blend_overlap(vk::BlendOverlapEXT::from_raw(next.signed("blendOverlap")?));
                    state.push_next(self.keep(advanced))
                }
                vk::StructureType::PIPELINE_COLOR_WRITE_CREATE_INFO_EXT => {
                    self.need(&["ColorWriteEnable.colorWriteEnable"])?;
                    let mut enables = next.words("colorWriteEnables")?;
                    // Fossilize keeps no values for dynamic enables, which a driver ignores.
                    if dynamic.contains(&vk::DynamicState::COLOR_WRITE_ENABLE_EXT) {
                        enables = vec![vk::TRUE; attachments.len()];
                    } else if !enables.is_empty() {
                        check_length("colour write enables", enables.len(), attachments.len())?;
                    }
                    state.push_next(
                        self.keep(
                            vk::PipelineColorWriteCreateInfoEXT::default()
                                .color_write_enables(self.keep_all(enables)),
                        ),
                    )
                }
                other => return Err(not_replayed(other)),
            };
        }
        Ok(state)
    }

    fn blend_attachment(self, fields: RecordedFields) -> Result<vk::PipelineColorBlendAttachmentState> {
        // Programs leave anything in the fields of a blend that is off.
        let is_on = fields.boolean("blendEnable")?;
        let value = |name, ty| if is_on { self.enumerant(fields, name, ty) } else { fields.signed(name) };
        let operation = |name| value(name, "VkBlendOp").map(vk::BlendOp::from_raw);
        let factor = |name| -> Result<vk::BlendFactor> {
            let factor = vk::BlendFactor::from_raw(value(name, "VkBlendFactor")?);
            if is_on && factor >= vk::BlendFactor::SRC1_COLOR {
                self.need(&["Core.dualSrcBlend"])?;
            }
            Ok(factor)
        };
        Ok(vk::PipelineColorBlendAttachmentState {
            blend_enable: is_on.into(),
            src_color_blend_factor: factor("srcColorBlendFactor")?,
            dst_color_blend_factor: factor("dstColorBlendFactor")?,
            color_blend_op: operation("colorBlendOp")?,
            src_alpha_blend_factor: factor("srcAlphaBlendFactor")?,
            dst_alpha_blend_factor: factor("dstAlphaBlendFactor")?,
            alpha_blend_op: operation("alphaBlendOp")?,
            color_write_mask: vk::ColorComponentFlags::from_raw(fields.unsigned("colorWriteMask")?),
        })
    }
}
