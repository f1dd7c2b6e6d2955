//! The render pass and framebuffer of one draw, and the commands that record it.

use ash::vk;

use super::context::Owned;
use super::image::ViewSettings;
use super::loaded_plan::{LoadedPlan, PassResources};
use super::memory::DeviceObject;
use super::render_pass::{self, AttachmentSlot, AttachmentSlots};
use super::{check_needs, image, lacking};
use crate::plan::draw::{Attachment, Draw, DrawCount, Viewport};
use crate::plan::{Access, Numeric, ResourceView, TexelFormat};
use crate::{Error, Result};

/// A draw with its own render pass and framebuffer.
pub struct PreparedDraw {
    draw: Draw,
    /// Its attachments, each with the layout that it must be in.
    pub layouts: Vec<(ResourceView, vk::ImageLayout)>,
    /// A clear value for each attachment.
    clears: Vec<vk::ClearValue>,
    framebuffer: Owned<vk::Framebuffer>,
    pass: Owned<vk::RenderPass>,
    _views: Vec<Owned<vk::ImageView>>,
}

impl PreparedDraw {
    pub fn new(resources: PassResources, draw: &Draw) -> Result<Self> {
        let context = resources.context;
        let [width, height] = draw.size;
        let limits = &context.physical.limits;
        check_needs([
            ("texels across a target", width.into(), limits.max_framebuffer_width),
            ("texels down a target", height.into(), limits.max_framebuffer_height),
        ])?;
        check_viewport(limits, draw.viewport)?;

        let mut layouts = Vec::new();
        let mut clears = Vec::new();
        let mut views = Vec::new();
        let mut attach = |Attachment { view, clear, clears_stencil, access, .. }: &Attachment| {
            let DeviceObject::Image(image) = resources.object(view.resource) else {
                return Err(Error::Input("only an image can be drawn into".into()));
            };
            let format = image.shape.format;
            let layout = if !format.is_depth() {
                vk::ImageLayout::COLOR_ATTACHMENT_OPTIMAL
            } else if *access == Access::Read {
                vk::ImageLayout::DEPTH_STENCIL_READ_ONLY_OPTIMAL
            } else {
                vk::ImageLayout::DEPTH_STENCIL_ATTACHMENT_OPTIMAL
            };
            layouts.push((view.clone(), layout));
            clears.push(clear_value(format, clear.unwrap_or_default()));
            views.push(image.view(context, view, ViewSettings::plain(vk::ImageViewType::TYPE_2D))?);
            Ok(AttachmentSlot {
                layout,
                samples: vk::SampleCountFlags::from_raw(image.shape.samples),
                load: load_op(clear.is_some()),
                stencil_load: load_op(*clears_stencil),
                ..AttachmentSlot::of(image::vk_format(format))
            })
        };
        let mut colours = Vec::new();
        for target in &draw.targets {
            colours.push(target.as_ref().map(&mut attach).transpose()?);
        }

        let depth = draw.depth.as_ref().map(&mut attach).transpose()?;
        let mut resolves = Vec::new();
        for target in &draw.targets {
            let view = target.as_ref().and_then(|target| target.resolve.clone());
            let slot = view.map(|view| attach(&Attachment::of(view))).transpose()?;
            resolves.push(slot.map(|slot| AttachmentSlot { load: vk::AttachmentLoadOp::DONT_CARE, ..slot }));
        }
        let slots = AttachmentSlots { colours, depth, resolves, ..AttachmentSlots::default() };
        let pass = render_pass::create(context, &slots)?;

        let raw_views: Vec<_> = views.iter().map(|view| view.raw).collect();
        let info = vk::FramebufferCreateInfo::default()
            .render_pass(pass.raw)
            .attachments(&raw_views);
        // SAFETY: the views are those that the pass was made for, in its order, and none is smaller than this.
        let framebuffer = unsafe {
            let created = context
                .device
                .create_framebuffer(&info.width(width).height(height).layers(1), None);
            context.own("a framebuffer", created, ash::Device::destroy_framebuffer)
        }?;
        Ok(Self { draw: draw.clone(), layouts, clears, framebuffer, pass, _views: views })
    }

    /// Records the render pass with the draw in it.
    ///
    /// # Safety
    /// `commands` must be recording, with the draw's pipeline bound and its attachments in their layouts.
    pub unsafe fn record(&self, device: &ash::Device, commands: vk::CommandBuffer, loaded: &LoadedPlan) {
        let Draw { size: [width, height], vertex_buffers, indices, count, .. } = &self.draw;
        let area = vk::Rect2D::from(vk::Extent2D { width: *width, height: *height });

        let begin = vk::RenderPassBeginInfo::default()
            .render_pass(self.pass.raw)
            .framebuffer(self.framebuffer.raw);
        let buffer_and_offset =
            |view: &ResourceView| (loaded.buffer(view.resource).handle.raw, view.span.start);
        // SAFETY: the plan's ranges hold all that the draw reads of them.
        unsafe {
            let begin = begin.render_area(area).clear_values(&self.clears);
            device.cmd_begin_render_pass(commands, &begin, vk::SubpassContents::INLINE);
            device.cmd_set_viewport(commands, 0, &[viewport(&self.draw)]);
            device.cmd_set_scissor(commands, 0, &[scissor(&self.draw)]);
            device.cmd_set_blend_constants(commands, &self.draw.blend_constant);
            for (binding, (buffer, offset)) in (0..).zip(vertex_buffers.iter().map(buffer_and_offset)) {
                device.cmd_bind_vertex_buffers(commands, binding, &[buffer], &[offset]);
            }
            if let Some((view, index_bytes)) = indices {
                let (buffer, offset) = buffer_and_offset(view);
                let kind = if *index_bytes == 2 { vk::IndexType::UINT16 } else { vk::IndexType::UINT32 };
                device.cmd_bind_index_buffer(commands, buffer, offset, kind);
            }
            match *count {
                DrawCount::Direct { vertices, instances, vertex_offset, first_instance } => {
                    if indices.is_some() {
                        device.cmd_draw_indexed(
                            commands,
                            vertices,
                            instances,
                            0,
                            vertex_offset as i32,
                            first_instance,
                        );
                    } else {
                        device.cmd_draw(commands, vertices, instances, vertex_offset as u32, first_instance);
                    }
                }
                DrawCount::Indirect(ref view) => {
                    let (buffer, offset) = buffer_and_offset(view);
                    if indices.is_some() {
                        device.cmd_draw_indexed_indirect(commands, buffer, offset, 1, 0);
                    } else {
                        device.cmd_draw_indirect(commands, buffer, offset, 1, 0);
                    }
                }
            }
            device.cmd_end_render_pass(commands);
        }
    }
}

/// Refuses a viewport that is larger, or lies further out, than the device allows.
fn check_viewport(limits: &vk::PhysicalDeviceLimits, viewport: Viewport) -> Result<()> {
    let [x, y, width, height] = viewport.area;
    let [widest, tallest] = limits.max_viewport_dimensions;
    let [least, greatest] = limits.viewport_bounds_range;
    let is_in_bounds = x.min(y) >= least && (x + width).max(y + height) <= greatest;
    if !is_in_bounds || width > widest as f32 || height > tallest as f32 {
        return Err(lacking(&format!("a viewport of {:?}", viewport.area)));
    }
    Ok(())
}

/// A draw's viewport. Vulkan makes y point up by starting at the bottom edge, with a negative height.
fn viewport(draw: &Draw) -> vk::Viewport {
    let Viewport { area: [x, y, width, height], depths: [min_depth, max_depth] } = draw.viewport;
    let y_down = vk::Viewport { x, y, width, height, min_depth, max_depth };
    if draw.y_up { y_down.y(y + height).height(-height) } else { y_down }
}

fn scissor(draw: &Draw) -> vk::Rect2D {
    let [x, y, width, height] = draw.scissor;
    vk::Rect2D { offset: vk::Offset2D { x: x as i32, y: y as i32 }, extent: vk::Extent2D { width, height } }
}

fn load_op(clears: bool) -> vk::AttachmentLoadOp {
    if clears { vk::AttachmentLoadOp::CLEAR } else { vk::AttachmentLoadOp::LOAD }
}

/// The clear value for a format. A stencil is cleared to 0.
fn clear_value(format: TexelFormat, numbers: [f64; 4]) -> vk::ClearValue {
    if format.is_depth() {
        return vk::ClearValue {
            depth_stencil: vk::ClearDepthStencilValue { depth: numbers[0] as f32, stencil: 0 },
        };
    }
    let color = match format.numeric {
        Numeric::Uint => vk::ClearColorValue { uint32: numbers.map(|number| number as u32) },
        Numeric::Sint => vk::ClearColorValue { int32: numbers.map(|number| number as i32) },
        _ => vk::ClearColorValue { float32: numbers.map(|number| number as f32) },
    };
    vk::ClearValue { color }
}
