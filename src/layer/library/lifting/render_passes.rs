//! Follows the creation of render passes and framebuffers.
//!
//! Nothing can be copied inside a render pass, so the layer ends the pass around a lifted draw and then resumes it. For
//! that, each of the program's render passes stores what it would have discarded, and has a twin that loads every
//! attachment. The two differ only in their operations and layouts, which makes them compatible.

use ash::vk;

use super::super::chain;
use super::super::state::DeviceState;
use super::super::support::{guard, lock, slice};
use super::graphics::{AttachmentKinds, SubpassAttachments, TrackedFramebuffer, TrackedPass};
use crate::layer::refusal::PassObstacle;

/// `VkRenderPassCreateInfo` or `VkRenderPassCreateInfo2`.
pub trait PassCreateInfo: Copy {
    type Attachment: Copy;

    unsafe fn attachment_list(&self) -> &[Self::Attachment];
    fn with_attachments(self, attachments: &[Self::Attachment]) -> Self;
    unsafe fn subpass_list(&self) -> Vec<SubpassAttachments>;
    fn final_layout(attachment: &Self::Attachment) -> vk::ImageLayout;
    /// The attachment with a store wherever it had an operation that discards it.
    fn storing(attachment: Self::Attachment) -> Self::Attachment;
    /// The attachment as a pass needs it in order to go on from where the same pass has ended.
    fn resuming(attachment: Self::Attachment) -> Self::Attachment;
    /// Refuses what the layer cannot resume, or a bench file cannot declare.
    unsafe fn check_extensions(&self) -> Result<(), PassObstacle>;
}

/// The operation that keeps what an attachment holds when a pass ends. `NONE` keeps only what the pass has not written,
/// which is nothing after a clear.
pub fn storing(load: vk::AttachmentLoadOp, store: vk::AttachmentStoreOp) -> vk::AttachmentStoreOp {
    let is_written_at_the_start =
        matches!(load, vk::AttachmentLoadOp::CLEAR | vk::AttachmentLoadOp::DONT_CARE);
    if store == vk::AttachmentStoreOp::NONE && !is_written_at_the_start {
        store
    } else {
        vk::AttachmentStoreOp::STORE
    }
}

/// Implements [`PassCreateInfo`]. Both versions of the structs have the same names for their fields.
macro_rules! impl_pass_create_info {
    ($name:ident, $attachment:ty, $check:ident) => {
        impl<'a> PassCreateInfo for vk::$name<'a> {
            type Attachment = $attachment;

            unsafe fn attachment_list(&self) -> &[Self::Attachment] {
                slice(self.p_attachments, self.attachment_count)
            }

            fn with_attachments(self, attachments: &[Self::Attachment]) -> Self {
                Self { p_attachments: attachments.as_ptr(), ..self }
            }

            unsafe fn subpass_list(&self) -> Vec<SubpassAttachments> {
                let used = |number: u32| (number != vk::ATTACHMENT_UNUSED).then_some(number as usize);
                let mut subpasses = Vec::new();
                for subpass in slice(self.p_subpasses, self.subpass_count) {
                    let colours = slice(subpass.p_color_attachments, subpass.color_attachment_count);
                    subpasses.push(SubpassAttachments {
                        colours: colours.iter().map(|colour| used(colour.attachment)).collect(),
                        depth: subpass
                            .p_depth_stencil_attachment
                            .as_ref()
                            .and_then(|depth| used(depth.attachment)),
                    });
                }
                subpasses
            }

            fn final_layout(attachment: &Self::Attachment) -> vk::ImageLayout {
                attachment.final_layout
            }

            fn storing(attachment: Self::Attachment) -> Self::Attachment {
                attachment
                    .store_op(storing(attachment.load_op, attachment.store_op))
                    .stencil_store_op(storing(attachment.stencil_load_op, attachment.stencil_store_op))
            }

            fn resuming(attachment: Self::Attachment) -> Self::Attachment {
                attachment
                    .load_op(vk::AttachmentLoadOp::LOAD)
                    .stencil_load_op(vk::AttachmentLoadOp::LOAD)
                    .initial_layout(attachment.final_layout)
            }

            unsafe fn check_extensions(&self) -> Result<(), PassObstacle> {
                $check(self)
            }
        }
    };
}

impl_pass_create_info!(RenderPassCreateInfo, vk::AttachmentDescription, check_first_version);
impl_pass_create_info!(RenderPassCreateInfo2, vk::AttachmentDescription2<'a>, check_second_version);

unsafe fn check_first_version(info: &vk::RenderPassCreateInfo) -> Result<(), PassObstacle> {
    if let Some(views) = chain::find::<vk::RenderPassMultiviewCreateInfo>(info.p_next)
        && slice(views.p_view_masks, views.subpass_count).iter().any(|&mask| mask != 0)
    {
        return Err(PassObstacle::Layered);
    }
    let known = [
        vk::StructureType::RENDER_PASS_MULTIVIEW_CREATE_INFO,
        vk::StructureType::RENDER_PASS_INPUT_ATTACHMENT_ASPECT_CREATE_INFO,
    ];
    check_chain(info.p_next, &known)
}

unsafe fn check_second_version(info: &vk::RenderPassCreateInfo2) -> Result<(), PassObstacle> {
    for subpass in slice(info.p_subpasses, info.subpass_count) {
        if subpass.view_mask != 0 {
            return Err(PassObstacle::Layered);
        }
        check_chain(subpass.p_next, &[vk::StructureType::SUBPASS_DESCRIPTION_DEPTH_STENCIL_RESOLVE])?;
    }
    for attachment in info.attachment_list() {
        check_chain(attachment.p_next, &[])?;
    }
    check_chain(info.p_next, &[])
}

/// Refuses a chain that has any struct but the `known` ones.
pub unsafe fn check_chain(
    first: *const std::ffi::c_void,
    known: &[vk::StructureType],
) -> Result<(), PassObstacle> {
    match chain::links(first).find(|&link| !known.contains(&(*link).s_type)) {
        Some(link) => Err(PassObstacle::Extended((*link).s_type.as_raw())),
        None => Ok(()),
    }
}

impl DeviceState {
    /// Creates the program's render pass and its twin, each by calling `create`.
    pub unsafe fn create_render_pass<I: PassCreateInfo>(
        &self,
        given: I,
        created: *mut vk::RenderPass,
        create: impl Fn(&I, *mut vk::RenderPass) -> vk::Result,
    ) -> vk::Result {
        let stored: Vec<_> = given.attachment_list().iter().copied().map(I::storing).collect();
        let result = create(&given.with_attachments(&stored), created);
        if result != vk::Result::SUCCESS {
            return result;
        }

        guard(|| {
            let subpasses = given.subpass_list();
            let create_twin = || {
                if subpasses.len() > 1 {
                    return Err(PassObstacle::Subpasses);
                }
                given.check_extensions()?;
                let resumed: Vec<_> = stored.iter().copied().map(I::resuming).collect();
                let mut twin = vk::RenderPass::null();
                let result = create(&given.with_attachments(&resumed), &raw mut twin);
                if result == vk::Result::SUCCESS { Ok(twin) } else { Err(PassObstacle::Unknown) }
            };
            let kinds = subpasses.iter().map(|subpass| AttachmentKinds {
                colour: subpass.colours.iter().any(Option::is_some),
                depth_or_stencil: subpass.depth.is_some(),
            });
            let pass = TrackedPass {
                twin: create_twin(),
                kinds: kinds.collect(),
                first: subpasses.first().cloned().unwrap_or_default(),
                final_layouts: stored.iter().map(I::final_layout).collect(),
            };
            lock(&self.graphics).passes.insert(*created, pass.into())
        });
        result
    }

    pub unsafe fn add_framebuffer(&self, handle: vk::Framebuffer, info: &vk::FramebufferCreateInfo) {
        let is_imageless = info.flags.contains(vk::FramebufferCreateFlags::IMAGELESS);
        let views = slice(info.p_attachments, if is_imageless { 0 } else { info.attachment_count }).to_vec();
        lock(&self.graphics)
            .framebuffers
            .insert(handle, TrackedFramebuffer { views, layers: info.layers });
    }
}
