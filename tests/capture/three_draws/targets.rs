//! The scene's images, and the ways to begin and end a render pass on them.

use ash::vk::{self, AttachmentLoadOp, AttachmentStoreOp, ImageAspectFlags, ImageLayout, ImageUsageFlags};

use super::SceneOptions;
use crate::gpu::Gpu;

pub const SIZE: vk::Extent2D = vk::Extent2D { width: 48, height: 32 };
pub const COLOUR: vk::Format = vk::Format::R8G8B8A8_UNORM;
pub const DEPTH: vk::Format = vk::Format::D24_UNORM_S8_UINT;

const FOR_COLOUR: ImageLayout = ImageLayout::COLOR_ATTACHMENT_OPTIMAL;
const FOR_DEPTH: ImageLayout = ImageLayout::DEPTH_STENCIL_ATTACHMENT_OPTIMAL;
const FOR_COPY: ImageLayout = ImageLayout::TRANSFER_SRC_OPTIMAL;
const ONE_SAMPLE: vk::SampleCountFlags = vk::SampleCountFlags::TYPE_1;
const CLEARS: [vk::ClearValue; 2] = [
    vk::ClearValue { color: vk::ClearColorValue { float32: [0.0, 0.0, 1.0, 1.0] } },
    vk::ClearValue { depth_stencil: vk::ClearDepthStencilValue { depth: 1.0, stencil: 0 } },
];

/// How the render pass is declared. In each style, it discards its depth.
#[derive(Clone, Copy, PartialEq)]
pub enum PassStyle {
    Object,
    TwoSubpasses,
    Dynamic,
}

#[derive(Clone, Copy)]
struct ViewedImage {
    raw: vk::Image,
    view: vk::ImageView,
    range: vk::ImageSubresourceRange,
}

pub struct SceneTargets {
    style: PassStyle,
    /// Null for dynamic rendering, as the framebuffer is.
    pub pass: vk::RenderPass,
    framebuffer: vk::Framebuffer,
    colour: ViewedImage,
    depth: ViewedImage,
    /// What a multisampled `colour` is resolved into.
    resolved: Option<ViewedImage>,
    /// Has two levels of different colours, and swaps its channels.
    pub texture: vk::DescriptorImageInfo,
}

impl ViewedImage {
    fn new(gpu: &Gpu, info: vk::ImageCreateInfo, components: vk::ComponentMapping) -> Self {
        let raw = gpu.image(&info.image_type(vk::ImageType::TYPE_2D).extent(SIZE.into()).array_layers(1));
        let aspects = if info.format == DEPTH {
            ImageAspectFlags::DEPTH | ImageAspectFlags::STENCIL
        } else {
            ImageAspectFlags::COLOR
        };
        let range = vk::ImageSubresourceRange::default()
            .aspect_mask(aspects)
            .level_count(info.mip_levels)
            .layer_count(1);
        let info = vk::ImageViewCreateInfo::default()
            .image(raw)
            .view_type(vk::ImageViewType::TYPE_2D)
            .format(info.format)
            .components(components)
            .subresource_range(range);
        let view =
            gpu.keep(unsafe { gpu.device.create_image_view(&info, None) }, ash::Device::destroy_image_view);
        Self { raw, view, range }
    }

    fn transition(self, from: ImageLayout, to: ImageLayout) -> vk::ImageMemoryBarrier<'static> {
        vk::ImageMemoryBarrier::default()
            .image(self.raw)
            .subresource_range(self.range)
            .old_layout(from)
            .new_layout(to)
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE)
    }
}

fn texture(gpu: &Gpu) -> vk::DescriptorImageInfo {
    let usage = ImageUsageFlags::SAMPLED | ImageUsageFlags::TRANSFER_DST;
    let info = vk::ImageCreateInfo::default()
        .format(COLOUR)
        .mip_levels(2)
        .samples(ONE_SAMPLE)
        .usage(usage);
    let swap = vk::ComponentMapping::default()
        .r(vk::ComponentSwizzle::B)
        .a(vk::ComponentSwizzle::G);
    let image = ViewedImage::new(gpu, info, swap);
    let image_layout = ImageLayout::SHADER_READ_ONLY_OPTIMAL;
    gpu.run(|commands| {
        gpu.barrier(commands, &[image.transition(ImageLayout::UNDEFINED, ImageLayout::GENERAL)]);
        for (level, float32) in (0..).zip([[0.1, 0.9, 0.8, 0.0], [0.9, 0.6, 0.2, 0.0]]) {
            let range = [image.range.base_mip_level(level).level_count(1)];
            let colour = vk::ClearColorValue { float32 };
            unsafe {
                gpu.device
                    .cmd_clear_color_image(commands, image.raw, ImageLayout::GENERAL, &colour, &range);
            };
        }
        gpu.barrier(commands, &[image.transition(ImageLayout::GENERAL, image_layout)]);
    });
    let info = vk::SamplerCreateInfo::default()
        .min_filter(vk::Filter::LINEAR)
        .mipmap_mode(vk::SamplerMipmapMode::LINEAR)
        .address_mode_v(vk::SamplerAddressMode::CLAMP_TO_BORDER)
        .border_color(vk::BorderColor::FLOAT_OPAQUE_WHITE)
        .mip_lod_bias(-2.0)
        .max_lod(0.75);
    let sampler = gpu.keep(unsafe { gpu.device.create_sampler(&info, None) }, ash::Device::destroy_sampler);
    vk::DescriptorImageInfo { sampler, image_view: image.view, image_layout }
}

fn render_pass(gpu: &Gpu, options: SceneOptions) -> vk::RenderPass {
    let discarded = vk::AttachmentDescription::default()
        .samples(options.samples)
        .load_op(AttachmentLoadOp::CLEAR)
        .store_op(AttachmentStoreOp::DONT_CARE)
        .stencil_load_op(AttachmentLoadOp::CLEAR)
        .stencil_store_op(AttachmentStoreOp::DONT_CARE);
    let picture = discarded
        .format(COLOUR)
        .samples(ONE_SAMPLE)
        .store_op(AttachmentStoreOp::STORE)
        .final_layout(FOR_COPY);
    let mut attachments = vec![picture, discarded.format(DEPTH).final_layout(FOR_DEPTH)];
    let [colour, depth, resolved] = [(0, FOR_COLOUR), (1, FOR_DEPTH), (2, FOR_COLOUR)]
        .map(|(attachment, layout)| [vk::AttachmentReference { attachment, layout }]);
    let mut subpass = vk::SubpassDescription::default()
        .color_attachments(&colour)
        .depth_stencil_attachment(&depth[0]);
    if options.samples != ONE_SAMPLE {
        attachments[0] = discarded.format(COLOUR).final_layout(FOR_COLOUR);
        attachments.push(
            picture
                .load_op(AttachmentLoadOp::DONT_CARE)
                .stencil_load_op(AttachmentLoadOp::DONT_CARE),
        );
        subpass = subpass.resolve_attachments(&resolved);
    }
    let mut subpasses = vec![subpass];
    if options.style == PassStyle::TwoSubpasses {
        subpasses.push(vk::SubpassDescription::default());
    }
    let info = vk::RenderPassCreateInfo::default()
        .attachments(&attachments)
        .subpasses(&subpasses);
    gpu.keep(unsafe { gpu.device.create_render_pass(&info, None) }, ash::Device::destroy_render_pass)
}

impl SceneTargets {
    pub fn new(gpu: &Gpu, options: SceneOptions) -> Self {
        let image = |format, samples, usage| {
            let info = vk::ImageCreateInfo::default()
                .format(format)
                .mip_levels(1)
                .samples(samples)
                .usage(usage);
            ViewedImage::new(gpu, info, vk::ComponentMapping::default())
        };
        let picture =
            image(COLOUR, ONE_SAMPLE, ImageUsageFlags::COLOR_ATTACHMENT | ImageUsageFlags::TRANSFER_SRC);
        let mut targets = Self {
            style: options.style,
            pass: vk::RenderPass::null(),
            framebuffer: vk::Framebuffer::null(),
            colour: picture,
            depth: image(DEPTH, options.samples, ImageUsageFlags::DEPTH_STENCIL_ATTACHMENT),
            resolved: None,
            texture: texture(gpu),
        };
        if options.samples != ONE_SAMPLE {
            let usage = ImageUsageFlags::COLOR_ATTACHMENT | ImageUsageFlags::TRANSIENT_ATTACHMENT;
            targets.colour = image(COLOUR, options.samples, usage);
            targets.resolved = Some(picture);
        }
        if options.style != PassStyle::Dynamic {
            targets.pass = render_pass(gpu, options);
            let images = [targets.colour, targets.depth].into_iter().chain(targets.resolved);
            let views: Vec<_> = images.map(|image| image.view).collect();
            let info = vk::FramebufferCreateInfo::default()
                .render_pass(targets.pass)
                .attachments(&views);
            let info = info.width(SIZE.width).height(SIZE.height).layers(1);
            targets.framebuffer = gpu.keep(
                unsafe { gpu.device.create_framebuffer(&info, None) },
                ash::Device::destroy_framebuffer,
            );
        }
        targets
    }

    pub fn begin(&self, gpu: &Gpu, commands: vk::CommandBuffer) {
        if self.style != PassStyle::Dynamic {
            let info = vk::RenderPassBeginInfo::default()
                .render_pass(self.pass)
                .framebuffer(self.framebuffer);
            let info = info.render_area(SIZE.into()).clear_values(&CLEARS);
            return unsafe { gpu.device.cmd_begin_render_pass(commands, &info, vk::SubpassContents::INLINE) };
        }

        let attach = |image: ViewedImage, layout, clear| {
            gpu.barrier(commands, &[image.transition(ImageLayout::UNDEFINED, layout)]);
            vk::RenderingAttachmentInfo::default()
                .image_view(image.view)
                .image_layout(layout)
                .load_op(AttachmentLoadOp::CLEAR)
                .clear_value(clear)
        };
        let mut colour = attach(self.colour, FOR_COLOUR, CLEARS[0]);
        let depth = attach(self.depth, FOR_DEPTH, CLEARS[1]).store_op(AttachmentStoreOp::DONT_CARE);
        if let Some(resolved) = self.resolved {
            gpu.barrier(commands, &[resolved.transition(ImageLayout::UNDEFINED, FOR_COLOUR)]);
            colour = colour
                .store_op(AttachmentStoreOp::DONT_CARE)
                .resolve_mode(vk::ResolveModeFlags::AVERAGE)
                .resolve_image_view(resolved.view)
                .resolve_image_layout(FOR_COLOUR);
        }
        let colours = [colour];
        let info = vk::RenderingInfo::default().render_area(SIZE.into()).layer_count(1);
        unsafe {
            gpu.device.cmd_begin_rendering(
                commands,
                &info
                    .color_attachments(&colours)
                    .depth_attachment(&depth)
                    .stencil_attachment(&depth),
            );
        };
    }

    /// Ends the pass, and copies the picture into a buffer.
    pub fn end(&self, gpu: &Gpu, commands: vk::CommandBuffer, buffer: vk::Buffer) {
        let picture = self.resolved.unwrap_or(self.colour);
        let level = vk::ImageSubresourceLayers::default()
            .aspect_mask(ImageAspectFlags::COLOR)
            .layer_count(1);
        let region = vk::BufferImageCopy::default()
            .image_subresource(level)
            .image_extent(SIZE.into());
        unsafe {
            if self.style == PassStyle::TwoSubpasses {
                gpu.device.cmd_next_subpass(commands, vk::SubpassContents::INLINE);
            }
            if self.style == PassStyle::Dynamic {
                gpu.device.cmd_end_rendering(commands);
                gpu.barrier(commands, &[picture.transition(FOR_COLOUR, FOR_COPY)]);
            } else {
                gpu.device.cmd_end_render_pass(commands);
                gpu.barrier(commands, &[]);
            }
            gpu.device
                .cmd_copy_image_to_buffer(commands, picture.raw, FOR_COPY, buffer, &[region]);
        }
        gpu.barrier(commands, &[]);
    }
}
