//! The render pass that a command buffer is in, which the layer can end and then resume.

use ash::vk;

use super::super::chain;
use super::super::state::DeviceState;
use super::super::support::{lock, slice};
use super::graphics::PassTarget;
use super::render_passes::{check_chain, storing};
use crate::layer::refusal::PassObstacle;

/// A render pass that has begun, and that can be interrupted.
pub struct ResumablePass {
    pub area: vk::Rect2D,
    /// The colour attachments, by location.
    pub colours: Vec<Option<PassTarget>>,
    pub depth: Option<PassTarget>,
    /// In a render pass object this is the depth attachment, even if that has no stencil.
    pub stencil: Option<PassTarget>,
    beginning: PassBeginning,
}

/// What it takes to begin a pass again.
enum PassBeginning {
    Object {
        twin: vk::RenderPass,
        framebuffer: vk::Framebuffer,
        /// Empty unless the framebuffer is imageless.
        views: Vec<vk::ImageView>,
        contents: vk::SubpassContents,
    },
    Dynamic(vk::RenderingFlags, RenderingAttachments),
}

/// The attachments of a `VkRenderingInfo`. One that is absent has a null view, which Vulkan takes to mean the same.
#[derive(Clone)]
pub struct RenderingAttachments {
    colours: Vec<vk::RenderingAttachmentInfo<'static>>,
    depth: vk::RenderingAttachmentInfo<'static>,
    stencil: vk::RenderingAttachmentInfo<'static>,
}

// SAFETY: only attachments with no chain are kept in a recording.
unsafe impl Send for RenderingAttachments {}

impl RenderingAttachments {
    /// The attachments of `info`, changed so that they store what the program would have discarded.
    pub unsafe fn storing(info: &vk::RenderingInfo<'static>) -> Self {
        let mut attachments = Self {
            colours: slice(info.p_color_attachments, info.color_attachment_count).to_vec(),
            depth: info.p_depth_attachment.as_ref().copied().unwrap_or_default(),
            stencil: info.p_stencil_attachment.as_ref().copied().unwrap_or_default(),
        };
        for attachment in attachments.all_mut() {
            attachment.store_op = storing(attachment.load_op, attachment.store_op);
        }
        attachments
    }

    fn all_mut(&mut self) -> impl Iterator<Item = &mut vk::RenderingAttachmentInfo<'static>> {
        self.colours.iter_mut().chain([&mut self.depth, &mut self.stencil])
    }

    /// `info` with these attachments in place of its own.
    pub fn put_in<'a>(&'a self, info: vk::RenderingInfo<'a>) -> vk::RenderingInfo<'a> {
        info.color_attachments(&self.colours)
            .depth_attachment(&self.depth)
            .stencil_attachment(&self.stencil)
    }
}

impl ResumablePass {
    /// Follows `vkCmdBeginRenderPass`.
    pub unsafe fn of_object(
        state: &DeviceState,
        info: &vk::RenderPassBeginInfo,
        contents: vk::SubpassContents,
    ) -> Result<Self, PassObstacle> {
        let objects = lock(&state.graphics);
        let pass = objects.passes.get(&info.render_pass).ok_or(PassObstacle::Unknown)?;
        let framebuffer = objects.framebuffers.get(&info.framebuffer).ok_or(PassObstacle::Unknown)?;
        let twin = pass.twin?;
        if framebuffer.layers > 1 {
            return Err(PassObstacle::Layered);
        }
        check_chain(info.p_next, &[vk::StructureType::RENDER_PASS_ATTACHMENT_BEGIN_INFO])?;

        let late = chain::find::<vk::RenderPassAttachmentBeginInfo>(info.p_next)
            .copied()
            .unwrap_or_default();
        let late_views = slice(late.p_attachments, late.attachment_count);
        let views = if late_views.is_empty() { &framebuffer.views } else { late_views };
        let target = |number: Option<usize>| {
            Some(PassTarget { view: *views.get(number?)?, layout: *pass.final_layouts.get(number?)? })
        };
        Ok(Self {
            area: info.render_area,
            colours: pass.first.colours.iter().copied().map(target).collect(),
            depth: target(pass.first.depth),
            stencil: target(pass.first.depth),
            beginning: PassBeginning::Object {
                twin,
                framebuffer: info.framebuffer,
                views: late_views.to_vec(),
                contents,
            },
        })
    }

    /// Follows `vkCmdBeginRendering`, which was given `attachments`.
    pub unsafe fn of_dynamic_rendering(
        info: &vk::RenderingInfo,
        mut attachments: RenderingAttachments,
    ) -> Result<Self, PassObstacle> {
        if info
            .flags
            .intersects(vk::RenderingFlags::SUSPENDING | vk::RenderingFlags::RESUMING)
        {
            return Err(PassObstacle::Suspended);
        }
        if info.view_mask != 0 || info.layer_count > 1 {
            return Err(PassObstacle::Layered);
        }
        check_chain(info.p_next, &[])?;
        for attachment in attachments.all_mut() {
            check_chain(attachment.p_next, &[])?;
            attachment.load_op = vk::AttachmentLoadOp::LOAD;
        }

        let target = |given: &vk::RenderingAttachmentInfo| {
            let target = PassTarget { view: given.image_view, layout: given.image_layout };
            (target.view != vk::ImageView::null()).then_some(target)
        };
        Ok(Self {
            area: info.render_area,
            colours: attachments.colours.iter().map(target).collect(),
            depth: target(&attachments.depth),
            stencil: target(&attachments.stencil),
            beginning: PassBeginning::Dynamic(info.flags, attachments),
        })
    }

    /// Ends the pass, runs `work`, and begins the pass again with all that its attachments held.
    pub unsafe fn interrupt<T>(
        &self,
        state: &DeviceState,
        commands: vk::CommandBuffer,
        work: impl FnOnce() -> T,
    ) -> T {
        match &self.beginning {
            PassBeginning::Object { twin, framebuffer, views, contents } => {
                state.raw.cmd_end_render_pass(commands);
                let result = work();
                let mut late = vk::RenderPassAttachmentBeginInfo::default().attachments(views);
                let mut info = vk::RenderPassBeginInfo::default()
                    .render_pass(*twin)
                    .framebuffer(*framebuffer)
                    .render_area(self.area);
                if !views.is_empty() {
                    info = info.push_next(&mut late);
                }
                state.raw.cmd_begin_render_pass(commands, &info, *contents);
                result
            }
            PassBeginning::Dynamic(flags, attachments) => {
                let functions = state.rendering.expect("the program has called one of them");
                (functions.end)(commands);
                let result = work();
                let info = vk::RenderingInfo::default().flags(*flags).render_area(self.area).layer_count(1);
                (functions.begin)(commands, &attachments.put_in(info));
                result
            }
        }
    }
}
