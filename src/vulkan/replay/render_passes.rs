//! Creates recorded render passes, of the first kind and of the second.

use ash::{khr, vk};

use super::builder::{AttachmentUse, CreatedRenderPass, InfoBuilder};
use super::fields::{RecordedFields, check_index, check_length, invalid, not_replayed, word};
use crate::Result;
use crate::vulkan::check_needs;

/// Reads an attachment's first or last layout. The layouts for presenting need a window's extensions, so they become
/// the general one. Render passes that differ only in layouts are compatible, and take the same pipelines.
fn outer_layout(fields: RecordedFields, name: &str) -> Result<vk::ImageLayout> {
    Ok(match vk::ImageLayout::from_raw(fields.signed(name)?) {
        vk::ImageLayout::PRESENT_SRC_KHR | vk::ImageLayout::SHARED_PRESENT_KHR => vk::ImageLayout::GENERAL,
        layout => layout,
    })
}

/// Reads a reference to one of `attachment_count` attachments.
fn reference(fields: RecordedFields, attachment_count: usize) -> Result<vk::AttachmentReference> {
    let attachment = fields.unsigned("attachment")?;
    check_index("attachment", attachment, attachment_count)?;
    Ok(vk::AttachmentReference { attachment, layout: vk::ImageLayout::from_raw(fields.signed("layout")?) })
}

fn dependency(fields: RecordedFields, subpass_count: usize) -> Result<vk::SubpassDependency> {
    let dependency = vk::SubpassDependency {
        src_subpass: fields.unsigned("srcSubpass")?,
        dst_subpass: fields.unsigned("dstSubpass")?,
        src_stage_mask: vk::PipelineStageFlags::from_raw(fields.unsigned("srcStageMask")?),
        dst_stage_mask: vk::PipelineStageFlags::from_raw(fields.unsigned("dstStageMask")?),
        src_access_mask: vk::AccessFlags::from_raw(fields.unsigned("srcAccessMask")?),
        dst_access_mask: vk::AccessFlags::from_raw(fields.unsigned("dstAccessMask")?),
        dependency_flags: vk::DependencyFlags::from_raw(fields.unsigned("dependencyFlags")?),
    };
    check_index("subpass", dependency.src_subpass, subpass_count)?;
    check_index("subpass", dependency.dst_subpass, subpass_count)?;
    Ok(dependency)
}

fn preserved(subpass: RecordedFields, attachment_count: usize) -> Result<Vec<u32>> {
    let attachments = subpass.words("preserveAttachments")?;
    if attachments.iter().any(|&attachment| attachment as usize >= attachment_count) {
        return Err(invalid("a subpass preserves an attachment that its render pass lacks"));
    }
    Ok(attachments)
}

impl<'a> InfoBuilder<'a> {
    pub fn create_render_pass(self, fields: RecordedFields) -> Result<CreatedRenderPass> {
        let subpasses = fields.each("subpasses", |subpass| self.attachment_use(subpass))?;
        if subpasses.is_empty() {
            return Err(invalid("a render pass has no subpass"));
        }

        let device = &self.context.device;
        let created = if fields.unsigned("version")? == 2 {
            self.need(&["VK_KHR_create_renderpass2"])?;
            let info = self.second_render_pass(fields, subpasses.len())?;
            let extension = khr::create_renderpass2::Device::new(&self.context.instance.raw, device);
            // SAFETY: the device has the extension, each array has its count's length, and each index is in range.
            unsafe { extension.create_render_pass2(&info, None) }
        } else {
            let info = self.first_render_pass(fields)?;
            // SAFETY: each array has its count's length, and each index is in range.
            unsafe { device.create_render_pass(&info, None) }
        };
        // SAFETY: it has just been created.
        let handle = unsafe { self.context.own("a render pass", created, ash::Device::destroy_render_pass) }?;
        Ok(CreatedRenderPass { handle, subpasses })
    }

    /// What a subpass of either kind draws into. This also checks the lengths of its arrays.
    fn attachment_use(self, subpass: RecordedFields) -> Result<AttachmentUse> {
        let is_used =
            |reference: RecordedFields| Ok(reference.unsigned("attachment")? != vk::ATTACHMENT_UNUSED);
        let colours = subpass.each("colorAttachments", is_used)?;
        check_needs([(
            "colour attachments",
            colours.len() as u64,
            self.context.physical.limits.max_color_attachments,
        )])?;

        let resolves = subpass.each("resolveAttachments", is_used)?;
        if !resolves.is_empty() {
            check_length("resolve attachments", resolves.len(), colours.len())?;
        }
        let depth = subpass.optional("depthStencilAttachment")?.map(is_used).transpose()?;
        Ok(AttachmentUse {
            colour_count: colours.len(),
            has_colour: colours.contains(&true),
            has_depth_or_stencil: depth == Some(true),
        })
    }

    fn attachment(self, fields: RecordedFields) -> Result<vk::AttachmentDescription> {
        Ok(vk::AttachmentDescription {
            flags: vk::AttachmentDescriptionFlags::from_raw(fields.unsigned("flags")?),
            format: self.format(fields, "format")?,
            samples: fields.samples("samples")?,
            load_op: vk::AttachmentLoadOp::from_raw(fields.signed("loadOp")?),
            store_op: vk::AttachmentStoreOp::from_raw(fields.signed("storeOp")?),
            stencil_load_op: vk::AttachmentLoadOp::from_raw(fields.signed("stencilLoadOp")?),
            stencil_store_op: vk::AttachmentStoreOp::from_raw(fields.signed("stencilStoreOp")?),
            initial_layout: outer_layout(fields, "initialLayout")?,
            final_layout: outer_layout(fields, "finalLayout")?,
        })
    }

    fn first_render_pass(self, fields: RecordedFields) -> Result<vk::RenderPassCreateInfo<'a>> {
        let attachments = fields.each("attachments", |attachment| self.attachment(attachment))?;
        let subpasses = self
            .keep_all(fields.each("subpasses", |subpass| self.first_subpass(subpass, attachments.len()))?);
        let dependencies =
            self.keep_all(fields.each("dependencies", |fields| dependency(fields, subpasses.len()))?);
        let mut info = vk::RenderPassCreateInfo::default()
            .flags(vk::RenderPassCreateFlags::from_raw(fields.unsigned("flags")?))
            .attachments(self.keep_all(attachments))
            .subpasses(subpasses)
            .dependencies(dependencies);

        for (struct_type, next) in fields.chain()? {
            info = match struct_type {
                vk::StructureType::RENDER_PASS_MULTIVIEW_CREATE_INFO => {
                    info.push_next(self.keep(self.multiview(next, subpasses.len(), dependencies.len())?))
                }
                vk::StructureType::RENDER_PASS_INPUT_ATTACHMENT_ASPECT_CREATE_INFO => {
                    let aspects = next.each("aspectReferences", |aspect| input_aspect(aspect, subpasses))?;
                    let aspects = vk::RenderPassInputAttachmentAspectCreateInfo::default()
                        .aspect_references(self.keep_all(aspects));
                    info.push_next(self.keep(aspects))
                }
                other => return Err(not_replayed(other)),
            };
        }
        Ok(info)
    }

    fn first_subpass(
        self,
        fields: RecordedFields,
        attachment_count: usize,
    ) -> Result<vk::SubpassDescription<'a>> {
        let references = |name| fields.each(name, |fields| reference(fields, attachment_count));
        let mut subpass = vk::SubpassDescription::default()
            .flags(vk::SubpassDescriptionFlags::from_raw(fields.unsigned("flags")?))
            .pipeline_bind_point(vk::PipelineBindPoint::from_raw(fields.signed("pipelineBindPoint")?))
            .input_attachments(self.keep_all(references("inputAttachments")?))
            .color_attachments(self.keep_all(references("colorAttachments")?))
            .preserve_attachments(self.keep_all(preserved(fields, attachment_count)?));
        // These share the count of the colour attachments, and `attachment_use` has checked that they are as many.
        let resolves = references("resolveAttachments")?;
        if !resolves.is_empty() {
            subpass = subpass.resolve_attachments(self.keep_all(resolves));
        }
        if let Some(depth) = fields.optional("depthStencilAttachment")? {
            subpass = subpass.depth_stencil_attachment(self.keep(reference(depth, attachment_count)?));
        }
        Ok(subpass)
    }

    fn multiview(
        self,
        fields: RecordedFields,
        subpass_count: usize,
        dependency_count: usize,
    ) -> Result<vk::RenderPassMultiviewCreateInfo<'a>> {
        let masks = fields.words("viewMasks")?;
        if !masks.is_empty() {
            check_length("view masks", masks.len(), subpass_count)?;
        }
        for &mask in &masks {
            self.check_view_mask(mask)?;
        }
        let offsets = fields.array("viewOffsets", |offset| word(offset).map(u32::cast_signed))?;
        if !offsets.is_empty() {
            check_length("view offsets", offsets.len(), dependency_count)?;
        }
        Ok(vk::RenderPassMultiviewCreateInfo::default()
            .view_masks(self.keep_all(masks))
            .view_offsets(self.keep_all(offsets))
            .correlation_masks(self.keep_all(fields.words("correlationMasks")?)))
    }

    /// Checks that the device has as many views as a mask needs.
    pub fn check_view_mask(self, mask: u32) -> Result<u32> {
        if mask != 0 {
            self.need(&["Multiview.multiview"])?;
            let limits: vk::PhysicalDeviceMultiviewProperties = self.properties();
            check_needs([("views", u64::from(mask.ilog2()) + 1, limits.max_multiview_view_count)])?;
        }
        Ok(mask)
    }

    fn second_render_pass(
        self,
        fields: RecordedFields,
        subpass_count: usize,
    ) -> Result<vk::RenderPassCreateInfo2<'a>> {
        fields.refuse_chain()?;
        let attachments = fields.each("attachments", |attachment| self.second_attachment(attachment))?;
        let subpasses =
            fields.each("subpasses", |subpass| self.second_subpass(subpass, attachments.len()))?;
        let dependencies =
            fields.each("dependencies", |fields| self.second_dependency(fields, subpass_count))?;
        Ok(vk::RenderPassCreateInfo2::default()
            .flags(vk::RenderPassCreateFlags::from_raw(fields.unsigned("flags")?))
            .attachments(self.keep_all(attachments))
            .subpasses(self.keep_all(subpasses))
            .dependencies(self.keep_all(dependencies))
            .correlated_view_masks(self.keep_all(fields.words("correlatedViewMasks")?)))
    }

    fn second_attachment(self, fields: RecordedFields) -> Result<vk::AttachmentDescription2<'a>> {
        let first = self.attachment(fields)?;
        let mut attachment = vk::AttachmentDescription2::default()
            .flags(first.flags)
            .format(first.format)
            .samples(first.samples)
            .load_op(first.load_op)
            .store_op(first.store_op)
            .stencil_load_op(first.stencil_load_op)
            .stencil_store_op(first.stencil_store_op)
            .initial_layout(first.initial_layout)
            .final_layout(first.final_layout);
        for (struct_type, next) in fields.chain()? {
            if struct_type != vk::StructureType::ATTACHMENT_DESCRIPTION_STENCIL_LAYOUT {
                return Err(not_replayed(struct_type));
            }
            self.need(&["SeparateDepthStencilLayouts.separateDepthStencilLayouts"])?;
            let layouts = vk::AttachmentDescriptionStencilLayout::default()
                .stencil_initial_layout(outer_layout(next, "stencilInitialLayout")?)
                .stencil_final_layout(outer_layout(next, "stencilFinalLayout")?);
            attachment = attachment.push_next(self.keep(layouts));
        }
        Ok(attachment)
    }

    fn second_reference(
        self,
        fields: RecordedFields,
        attachment_count: usize,
    ) -> Result<vk::AttachmentReference2<'a>> {
        let first = reference(fields, attachment_count)?;
        let mut reference = vk::AttachmentReference2::default()
            .attachment(first.attachment)
            .layout(first.layout)
            .aspect_mask(vk::ImageAspectFlags::from_raw(fields.unsigned("aspectMask")?));
        for (struct_type, next) in fields.chain()? {
            if struct_type != vk::StructureType::ATTACHMENT_REFERENCE_STENCIL_LAYOUT {
                return Err(not_replayed(struct_type));
            }
            self.need(&["SeparateDepthStencilLayouts.separateDepthStencilLayouts"])?;
            let layout = vk::ImageLayout::from_raw(next.signed("stencilLayout")?);
            reference = reference
                .push_next(self.keep(vk::AttachmentReferenceStencilLayout::default().stencil_layout(layout)));
        }
        Ok(reference)
    }

    /// A pointer to the reference in a field, or a null pointer if there is no such field.
    fn optional_reference(
        self,
        fields: RecordedFields,
        name: &str,
        attachment_count: usize,
    ) -> Result<*const vk::AttachmentReference2<'a>> {
        let Some(reference) = fields.optional(name)? else { return Ok(std::ptr::null()) };
        Ok(self.keep(self.second_reference(reference, attachment_count)?))
    }

    fn second_subpass(
        self,
        fields: RecordedFields,
        attachment_count: usize,
    ) -> Result<vk::SubpassDescription2<'a>> {
        let references = |name| fields.each(name, |fields| self.second_reference(fields, attachment_count));
        let mut subpass = vk::SubpassDescription2::default()
            .flags(vk::SubpassDescriptionFlags::from_raw(fields.unsigned("flags")?))
            .pipeline_bind_point(vk::PipelineBindPoint::from_raw(fields.signed("pipelineBindPoint")?))
            .view_mask(self.check_view_mask(fields.unsigned("viewMask")?)?)
            .input_attachments(self.keep_all(references("inputAttachments")?))
            .color_attachments(self.keep_all(references("colorAttachments")?))
            .preserve_attachments(self.keep_all(preserved(fields, attachment_count)?));
        // These share the count of the colour attachments, and `attachment_use` has checked that they are as many.
        let resolves = references("resolveAttachments")?;
        if !resolves.is_empty() {
            subpass = subpass.resolve_attachments(self.keep_all(resolves));
        }
        subpass.p_depth_stencil_attachment =
            self.optional_reference(fields, "depthStencilAttachment", attachment_count)?;

        for (struct_type, next) in fields.chain()? {
            subpass = match struct_type {
                vk::StructureType::SUBPASS_DESCRIPTION_DEPTH_STENCIL_RESOLVE => {
                    self.need(&["VK_KHR_depth_stencil_resolve"])?;
                    let mut resolve = vk::SubpassDescriptionDepthStencilResolve::default()
                        .depth_resolve_mode(vk::ResolveModeFlags::from_raw(
                            next.unsigned("depthResolveMode")?,
                        ))
                        .stencil_resolve_mode(vk::ResolveModeFlags::from_raw(
                            next.unsigned("stencilResolveMode")?,
                        ));
                    resolve.p_depth_stencil_resolve_attachment =
                        self.optional_reference(next, "depthStencilResolveAttachment", attachment_count)?;
                    subpass.push_next(self.keep(resolve))
                }
                vk::StructureType::FRAGMENT_SHADING_RATE_ATTACHMENT_INFO_KHR => {
                    self.need(&["VK_KHR_fragment_shading_rate"])?;
                    let mut rate = vk::FragmentShadingRateAttachmentInfoKHR::default()
                        .shading_rate_attachment_texel_size(next.extent("shadingRateAttachmentTexelSize")?);
                    rate.p_fragment_shading_rate_attachment =
                        self.optional_reference(next, "fragmentShadingRateAttachment", attachment_count)?;
                    subpass.push_next(self.keep(rate))
                }
                vk::StructureType::MULTISAMPLED_RENDER_TO_SINGLE_SAMPLED_INFO_EXT => {
                    self.need(&["VK_EXT_multisampled_render_to_single_sampled"])?;
                    let samples = vk::MultisampledRenderToSingleSampledInfoEXT::default()
                        .multisampled_render_to_single_sampled_enable(
                            next.boolean("multisampledRenderToSingleSampledEnable")?,
                        )
                        .rasterization_samples(next.samples("rasterizationSamples")?);
                    subpass.push_next(self.keep(samples))
                }
                other => return Err(not_replayed(other)),
            };
        }
        Ok(subpass)
    }

    fn second_dependency(
        self,
        fields: RecordedFields,
        subpass_count: usize,
    ) -> Result<vk::SubpassDependency2<'a>> {
        let first = dependency(fields, subpass_count)?;
        let mut dependency = vk::SubpassDependency2::default()
            .src_subpass(first.src_subpass)
            .dst_subpass(first.dst_subpass)
            .src_stage_mask(first.src_stage_mask)
            .dst_stage_mask(first.dst_stage_mask)
            .src_access_mask(first.src_access_mask)
            .dst_access_mask(first.dst_access_mask)
            .dependency_flags(first.dependency_flags)
            .view_offset(fields.signed("viewOffset")?);
        for (struct_type, next) in fields.chain()? {
            if struct_type != vk::StructureType::MEMORY_BARRIER_2 {
                return Err(not_replayed(struct_type));
            }
            self.need(&["Synchronization2.synchronization2"])?;
            let barrier = vk::MemoryBarrier2::default()
                .src_stage_mask(vk::PipelineStageFlags2::from_raw(next.wide("srcStageMask")?))
                .dst_stage_mask(vk::PipelineStageFlags2::from_raw(next.wide("dstStageMask")?))
                .src_access_mask(vk::AccessFlags2::from_raw(next.wide("srcAccessMask")?))
                .dst_access_mask(vk::AccessFlags2::from_raw(next.wide("dstAccessMask")?));
            dependency = dependency.push_next(self.keep(barrier));
        }
        Ok(dependency)
    }
}

/// Reads which aspects of one input attachment a subpass reads.
fn input_aspect(
    fields: RecordedFields,
    subpasses: &[vk::SubpassDescription],
) -> Result<vk::InputAttachmentAspectReference> {
    let aspect = vk::InputAttachmentAspectReference {
        subpass: fields.unsigned("subpass")?,
        input_attachment_index: fields.unsigned("inputAttachmentIndex")?,
        aspect_mask: vk::ImageAspectFlags::from_raw(fields.unsigned("aspectMask")?),
    };
    let input_count = subpasses
        .get(aspect.subpass as usize)
        .map_or(0, |subpass| subpass.input_attachment_count);
    if aspect.input_attachment_index >= input_count {
        return Err(invalid("it gives the aspects of an input attachment that its render pass lacks"));
    }
    Ok(aspect)
}
