//! Creates recorded samplers, set layouts and pipeline layouts.

use std::sync::Arc;

use ash::vk;

use super::builder::{CreatedLayout, CreatedObjects, CreatedSetLayout, InfoBuilder, find};
use super::fields::{RecordedFields, check_length, invalid, not_replayed, word};
use crate::Result;
use crate::plan::RecordedKind;
use crate::vulkan::check_needs;
use crate::vulkan::context::Owned;
use crate::vulkan::layout::{ARRAY_LIMIT, BINDING_LIMIT};

fn components([r, g, b, a]: [u32; 4]) -> vk::ComponentMapping {
    let swizzle = |value: u32| vk::ComponentSwizzle::from_raw(value.cast_signed());
    vk::ComponentMapping { r: swizzle(r), g: swizzle(g), b: swizzle(b), a: swizzle(a) }
}

impl<'a> InfoBuilder<'a> {
    /// Creates a sampler. Any YCbCr conversion that it needs is added to `objects`.
    pub fn create_sampler(
        self,
        fields: RecordedFields,
        objects: &mut CreatedObjects,
    ) -> Result<Owned<vk::Sampler>> {
        let address_mode = |name| fields.signed(name).map(vk::SamplerAddressMode::from_raw);
        let mut info = vk::SamplerCreateInfo::default()
            .flags(vk::SamplerCreateFlags::from_raw(self.flags(fields, "VkSamplerCreateFlagBits")?))
            .mag_filter(vk::Filter::from_raw(fields.signed("magFilter")?))
            .min_filter(vk::Filter::from_raw(fields.signed("minFilter")?))
            .mipmap_mode(vk::SamplerMipmapMode::from_raw(fields.signed("mipmapMode")?))
            .address_mode_u(address_mode("addressModeU")?)
            .address_mode_v(address_mode("addressModeV")?)
            .address_mode_w(address_mode("addressModeW")?)
            .mip_lod_bias(fields.float("mipLodBias")?)
            .anisotropy_enable(self.switch(fields, "anisotropyEnable", "Core.samplerAnisotropy")?)
            .max_anisotropy(fields.float("maxAnisotropy")?)
            .compare_enable(fields.boolean("compareEnable")?)
            .compare_op(vk::CompareOp::from_raw(fields.signed("compareOp")?))
            .min_lod(fields.float("minLod")?)
            .max_lod(fields.float("maxLod")?)
            .border_color(vk::BorderColor::from_raw(fields.signed("borderColor")?))
            .unnormalized_coordinates(fields.boolean("unnormalizedCoordinates")?);

        for (struct_type, next) in fields.chain()? {
            info = match struct_type {
                vk::StructureType::SAMPLER_REDUCTION_MODE_CREATE_INFO => {
                    self.need(&["VK_EXT_sampler_filter_minmax"])?;
                    let mode = vk::SamplerReductionMode::from_raw(next.signed("reductionMode")?);
                    info.push_next(
                        self.keep(vk::SamplerReductionModeCreateInfo::default().reduction_mode(mode)),
                    )
                }
                vk::StructureType::SAMPLER_CUSTOM_BORDER_COLOR_CREATE_INFO_EXT => {
                    self.need(&["CustomBorderColor.customBorderColors"])?;
                    let border = vk::SamplerCustomBorderColorCreateInfoEXT::default()
                        .custom_border_color(vk::ClearColorValue {
                            uint32: next.fixed_words("customBorderColor")?,
                        })
                        .format(self.format(next, "format")?);
                    info.push_next(self.keep(border))
                }
                vk::StructureType::SAMPLER_BORDER_COLOR_COMPONENT_MAPPING_CREATE_INFO_EXT => {
                    self.need(&["BorderColorSwizzle.borderColorSwizzle"])?;
                    let mapping = next.object("components")?;
                    let [r, g, b, a] = ["r", "g", "b", "a"].map(|name| mapping.unsigned(name));
                    let mapping = vk::SamplerBorderColorComponentMappingCreateInfoEXT::default()
                        .components(components([r?, g?, b?, a?]))
                        .srgb(next.boolean("srgb")?);
                    info.push_next(self.keep(mapping))
                }
                // Fossilize records the conversion's own create info in place of its handle.
                vk::StructureType::SAMPLER_YCBCR_CONVERSION_CREATE_INFO => {
                    let conversion = self.create_conversion(next)?;
                    let link = vk::SamplerYcbcrConversionInfo::default().conversion(conversion.raw);
                    objects.conversions.push(conversion);
                    info.push_next(self.keep(link))
                }
                other => return Err(not_replayed(other)),
            };
        }
        // SAFETY: the info has no arrays, its chain lives in the arena, and the sampler is new.
        unsafe {
            let created = self.context.device.create_sampler(&info, None);
            self.context.own("a sampler", created, ash::Device::destroy_sampler)
        }
    }

    fn create_conversion(self, fields: RecordedFields) -> Result<Owned<vk::SamplerYcbcrConversion>> {
        self.need(&["SamplerYcbcrConversion.samplerYcbcrConversion"])?;
        let info = vk::SamplerYcbcrConversionCreateInfo::default()
            .format(self.format(fields, "format")?)
            .ycbcr_model(vk::SamplerYcbcrModelConversion::from_raw(fields.signed("ycbcrModel")?))
            .ycbcr_range(vk::SamplerYcbcrRange::from_raw(fields.signed("ycbcrRange")?))
            .components(components(fields.fixed_words("components")?))
            .x_chroma_offset(vk::ChromaLocation::from_raw(fields.signed("xChromaOffset")?))
            .y_chroma_offset(vk::ChromaLocation::from_raw(fields.signed("yChromaOffset")?))
            .chroma_filter(vk::Filter::from_raw(fields.signed("chromaFilter")?))
            .force_explicit_reconstruction(fields.boolean("forceExplicitReconstruction")?);
        // SAFETY: the device has the feature, the info has no pointers, and the conversion is new.
        unsafe {
            let created = self.context.device.create_sampler_ycbcr_conversion(&info, None);
            self.context
                .own("a YCbCr conversion", created, ash::Device::destroy_sampler_ycbcr_conversion)
        }
    }

    pub fn create_set_layout(
        self,
        fields: RecordedFields,
        objects: &CreatedObjects,
    ) -> Result<CreatedSetLayout> {
        let bindings = self.keep_all(fields.each("bindings", |binding| self.binding(binding, objects))?);
        let mut numbers: Vec<u32> = bindings.iter().map(|binding| binding.binding).collect();
        numbers.sort_unstable();
        if let Some([number, _]) = numbers.array_windows().find(|[first, second]| first == second) {
            return Err(invalid(format!("a set layout has the binding {number} twice")));
        }

        let flags = self.flags(fields, "VkDescriptorSetLayoutCreateFlagBits")?;
        let flags = vk::DescriptorSetLayoutCreateFlags::from_raw(flags);
        if flags.contains(vk::DescriptorSetLayoutCreateFlags::DESCRIPTOR_BUFFER_EXT) {
            self.need(&["DescriptorBuffer.descriptorBuffer"])?;
        }
        let mut info = vk::DescriptorSetLayoutCreateInfo::default().flags(flags).bindings(bindings);
        let mut type_list_count = 0;
        for (struct_type, next) in fields.chain()? {
            info = match struct_type {
                vk::StructureType::DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO => {
                    self.need(&["VK_EXT_descriptor_indexing"])?;
                    let flags = next.array("bindingFlags", |flags| {
                        word(flags).map(vk::DescriptorBindingFlags::from_raw)
                    })?;
                    if !flags.is_empty() {
                        check_length("binding flags", flags.len(), bindings.len())?;
                    }
                    let flags = vk::DescriptorSetLayoutBindingFlagsCreateInfo::default()
                        .binding_flags(self.keep_all(flags));
                    info.push_next(self.keep(flags))
                }
                vk::StructureType::MUTABLE_DESCRIPTOR_TYPE_CREATE_INFO_EXT => {
                    let lists = self.mutable_types(next)?;
                    type_list_count = lists.mutable_descriptor_type_list_count as usize;
                    info.push_next(self.keep(lists))
                }
                other => return Err(not_replayed(other)),
            };
        }
        let mut unlisted = bindings.iter().skip(type_list_count);
        if unlisted.any(|binding| binding.descriptor_type == vk::DescriptorType::MUTABLE_EXT) {
            return Err(invalid("a mutable binding has no list of types"));
        }

        // SAFETY: each array has the length that its count says, the samplers are alive, and the layout is new.
        let handle = unsafe {
            let created = self.context.device.create_descriptor_set_layout(&info, None);
            self.context
                .own("a set layout", created, ash::Device::destroy_descriptor_set_layout)
        }?;
        Ok(CreatedSetLayout { handle, bindings: numbers.into() })
    }

    fn binding(
        self,
        fields: RecordedFields,
        objects: &CreatedObjects,
    ) -> Result<vk::DescriptorSetLayoutBinding<'a>> {
        let kind =
            vk::DescriptorType::from_raw(self.enumerant(fields, "descriptorType", "VkDescriptorType")?);
        let number = fields.unsigned("binding")?;
        let count = fields.unsigned("descriptorCount")?;
        if number >= BINDING_LIMIT || count > ARRAY_LIMIT {
            return Err(crate::Error::Unsupported(format!(
                "binding {number} is past the limits of {BINDING_LIMIT} bindings and {ARRAY_LIMIT} descriptors in each"
            )));
        }
        let binding = vk::DescriptorSetLayoutBinding::default()
            .binding(number)
            .descriptor_type(kind)
            .descriptor_count(count)
            .stage_flags(vk::ShaderStageFlags::from_raw(fields.unsigned("stageFlags")?));

        // Vulkan ignores the samplers of any other type of descriptor.
        let takes_samplers =
            [vk::DescriptorType::SAMPLER, vk::DescriptorType::COMBINED_IMAGE_SAMPLER].contains(&kind);
        if !takes_samplers || !fields.has("immutableSamplers") {
            return Ok(binding);
        }
        let mut samplers = Vec::new();
        for id in fields.references("immutableSamplers", RecordedKind::Sampler)? {
            samplers.push(find(&objects.samplers, id)?.raw);
        }
        check_length("immutable samplers", samplers.len(), count as usize)?;
        Ok(binding.immutable_samplers(self.keep_all(samplers)))
    }

    fn mutable_types(self, fields: RecordedFields) -> Result<vk::MutableDescriptorTypeCreateInfoEXT<'a>> {
        self.need(&["MutableDescriptorType.mutableDescriptorType"])?;
        let read_list = |list: &serde_json::Value| list.as_array()?.iter().map(word).collect();
        let recorded_lists: Vec<Vec<u32>> = fields.array("mutableDescriptorTypeLists", read_list)?;

        let mut lists = Vec::new();
        for recorded_list in recorded_lists {
            let mut types = Vec::new();
            for value in recorded_list {
                types.push(vk::DescriptorType::from_raw(self.check_value("VkDescriptorType", value)?));
            }
            lists.push(vk::MutableDescriptorTypeListEXT::default().descriptor_types(self.keep_all(types)));
        }
        Ok(vk::MutableDescriptorTypeCreateInfoEXT::default()
            .mutable_descriptor_type_lists(self.keep_all(lists)))
    }

    pub fn create_layout(self, fields: RecordedFields, objects: &CreatedObjects) -> Result<CreatedLayout> {
        fields.refuse_chain()?;
        let mut handles = Vec::new();
        let mut sets = Vec::new();
        for id in fields.references("setLayouts", RecordedKind::SetLayout)? {
            if id.hash == 0 {
                self.need(&["GraphicsPipelineLibrary.graphicsPipelineLibrary"])?;
                handles.push(vk::DescriptorSetLayout::null());
                sets.push(Arc::default());
            } else {
                let set = find(&objects.set_layouts, id)?;
                handles.push(set.handle.raw);
                sets.push(Arc::clone(&set.bindings));
            }
        }

        let ranges = fields.each("pushConstantRanges", |range| {
            Ok(vk::PushConstantRange {
                stage_flags: vk::ShaderStageFlags::from_raw(range.unsigned("stageFlags")?),
                offset: range.unsigned("offset")?,
                size: range.unsigned("size")?,
            })
        })?;
        let ends = ranges.iter().map(|range| u64::from(range.offset) + u64::from(range.size));
        let limits = &self.context.physical.limits;
        check_needs([
            ("descriptor sets", handles.len() as u64, limits.max_bound_descriptor_sets),
            ("bytes of push constants", ends.max().unwrap_or(0), limits.max_push_constants_size),
        ])?;

        let info = vk::PipelineLayoutCreateInfo::default()
            .flags(vk::PipelineLayoutCreateFlags::from_raw(
                self.flags(fields, "VkPipelineLayoutCreateFlagBits")?,
            ))
            .set_layouts(&handles)
            .push_constant_ranges(&ranges);
        // SAFETY: both arrays are within the device's limits, the set layouts are alive, and the layout is new.
        let handle = unsafe {
            let created = self.context.device.create_pipeline_layout(&info, None);
            self.context
                .own("a pipeline layout", created, ash::Device::destroy_pipeline_layout)
        }?;
        Ok(CreatedLayout { handle, sets })
    }
}
