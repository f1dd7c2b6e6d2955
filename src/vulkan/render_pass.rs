//! Creates render passes with one subpass.
//!
//! A pipeline and each of its draws get their own render pass. Those differ only in ways that keep them compatible.
//! With one subpass, resolve attachments are among those ways.

use std::sync::Arc;

use ash::vk;

use super::context::{Context, Owned};
use crate::Result;

/// One attachment, which stays in the same layout throughout the render pass.
#[derive(Clone, Copy)]
pub struct AttachmentSlot {
    pub format: vk::Format,
    pub samples: vk::SampleCountFlags,
    pub layout: vk::ImageLayout,
    /// What the attachment holds at the start.
    pub load: vk::AttachmentLoadOp,
    pub stencil_load: vk::AttachmentLoadOp,
}

/// All the attachments of a render pass. They are numbered in the order of these fields, and `None` takes no
/// number.
#[derive(Default)]
pub struct AttachmentSlots {
    pub inputs: Vec<Option<AttachmentSlot>>,
    pub colours: Vec<Option<AttachmentSlot>>,
    pub depth: Option<AttachmentSlot>,
    /// One for each of `colours`, or none at all.
    pub resolves: Vec<Option<AttachmentSlot>>,
    pub multiview: bool,
}

impl AttachmentSlot {
    /// An attachment with one sample, which is loaded and is in the general layout.
    pub fn of(format: vk::Format) -> Self {
        Self {
            format,
            samples: vk::SampleCountFlags::TYPE_1,
            layout: vk::ImageLayout::GENERAL,
            load: vk::AttachmentLoadOp::LOAD,
            stencil_load: vk::AttachmentLoadOp::LOAD,
        }
    }
}

pub fn create(context: &Arc<Context>, slots: &AttachmentSlots) -> Result<Owned<vk::RenderPass>> {
    let mut attachments = Vec::new();
    let mut attach = |slot: &Option<AttachmentSlot>| {
        let Some(AttachmentSlot { format, samples, layout, load, stencil_load }) = *slot else {
            return vk::AttachmentReference {
                attachment: vk::ATTACHMENT_UNUSED,
                layout: vk::ImageLayout::GENERAL,
            };
        };
        let description = vk::AttachmentDescription::default()
            .format(format)
            .samples(samples)
            .load_op(load)
            .stencil_load_op(stencil_load);
        // Storing counts as a write. Vulkan 1.3 can leave it out for a read-only attachment.
        let is_read_only = layout == vk::ImageLayout::DEPTH_STENCIL_READ_ONLY_OPTIMAL
            && context.features.has("VK_VERSION_1_3");
        let store = if is_read_only { vk::AttachmentStoreOp::NONE } else { vk::AttachmentStoreOp::STORE };
        attachments.push(
            description
                .store_op(store)
                .stencil_store_op(store)
                .initial_layout(layout)
                .final_layout(layout),
        );
        vk::AttachmentReference { attachment: attachments.len() as u32 - 1, layout }
    };

    let inputs: Vec<_> = slots.inputs.iter().map(&mut attach).collect();
    let colours: Vec<_> = slots.colours.iter().map(&mut attach).collect();
    let depth = attach(&slots.depth);
    let resolves: Vec<_> = slots.resolves.iter().map(&mut attach).collect();
    let mut subpass = [vk::SubpassDescription::default()
        .input_attachments(&inputs)
        .color_attachments(&colours)
        .depth_stencil_attachment(&depth)];
    if slots.resolves.iter().any(Option::is_some) {
        subpass[0] = subpass[0].resolve_attachments(&resolves);
    }
    let mut info = vk::RenderPassCreateInfo::default()
        .attachments(&attachments)
        .subpasses(&subpass);
    // With only one view, the driver would treat the view index as a constant.
    let mut two_views = vk::RenderPassMultiviewCreateInfo::default().view_masks(&[0b11]);
    if slots.multiview {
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
