//! Draws, dispatches and labels of known work, for the tests of timing.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks, reason = "the validation layer checks these calls")]

use std::ffi::{CStr, CString};

use ash::vk;

use crate::gpu::{Gpu, Kernel, Recipe, STORAGE, binding, compile};

const FORMAT: vk::Format = vk::Format::R8G8B8A8_UNORM;
const PUSHED_TURNS: &str = "layout(push_constant) uniform Work { uint turns; };";

/// A kernel that loops as often as it is told, with its buffer.
pub struct Spinner {
    kernel: Kernel,
    words: vk::DescriptorBufferInfo,
}

impl Spinner {
    pub fn new(gpu: &Gpu, name: &str) -> Self {
        let main = "layout(binding = 0) buffer Words { uint words[]; };
            void main() {
                uint hash = words[gl_GlobalInvocationID.x];
                for (uint i = 0; i < turns; i++) hash = (hash ^ (hash >> 15)) * 2654435761u + i;
                words[gl_GlobalInvocationID.x] = hash;
            }";
        let recipe = Recipe { sets: &[&[binding(0, STORAGE, 1)]], ..Recipe::default() };
        Self {
            kernel: gpu.kernel(name, &[PUSHED_TURNS, main].concat(), recipe),
            words: gpu.buffer(0..4096).whole(),
        }
    }

    /// Dispatches up to 64 workgroups, and then records a barrier.
    pub fn run(&self, gpu: &Gpu, commands: vk::CommandBuffer, groups: u32, turns: u32) {
        gpu.bind(commands, &self.kernel, &[self.words]);
        let stage = vk::ShaderStageFlags::COMPUTE;
        unsafe {
            gpu.device
                .cmd_push_constants(commands, self.kernel.layout, stage, 0, &turns.to_ne_bytes());
            gpu.device.cmd_dispatch(commands, groups, 1, 1);
        }
        gpu.barrier(commands, &[]);
    }
}

/// A square image to draw into, with pipelines that cover it and loop as often as they are told.
pub struct Canvas<'a> {
    gpu: &'a Gpu,
    side: u32,
    view_mask: u32,
    view: vk::ImageView,
    layout: vk::PipelineLayout,
    /// Null for dynamic rendering.
    render_pass: vk::RenderPass,
    framebuffer: vk::Framebuffer,
}

impl<'a> Canvas<'a> {
    /// With a `view_mask` of 3 it has two views, and with 0 it is not multiview.
    pub fn new(gpu: &'a Gpu, side: u32, view_mask: u32) -> Self {
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(FORMAT)
            .extent(vk::Extent3D { width: side, height: side, depth: 1 })
            .mip_levels(1)
            .array_layers(2)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(vk::ImageUsageFlags::COLOR_ATTACHMENT);
        let image = gpu.image(&info);
        let range = vk::ImageSubresourceRange::default()
            .aspect_mask(vk::ImageAspectFlags::COLOR)
            .level_count(1)
            .layer_count(2);
        let transition = vk::ImageMemoryBarrier::default()
            .image(image)
            .new_layout(vk::ImageLayout::GENERAL)
            .subresource_range(range);
        gpu.run(|commands| gpu.barrier(commands, &[transition]));

        let info = vk::ImageViewCreateInfo::default()
            .image(image)
            .view_type(vk::ImageViewType::TYPE_2D_ARRAY)
            .format(FORMAT)
            .subresource_range(range);
        let view =
            gpu.keep(unsafe { gpu.device.create_image_view(&info, None) }, ash::Device::destroy_image_view);
        let ranges = [vk::PushConstantRange::default()
            .stage_flags(vk::ShaderStageFlags::FRAGMENT)
            .size(4)];
        let info = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&ranges);
        let layout = unsafe { gpu.device.create_pipeline_layout(&info, None) };
        Self {
            gpu,
            side,
            view_mask,
            view,
            layout: gpu.keep(layout, ash::Device::destroy_pipeline_layout),
            render_pass: vk::RenderPass::null(),
            framebuffer: vk::Framebuffer::null(),
        }
    }

    /// Makes it draw with a `VkRenderPass`, and not with dynamic rendering. It must have views.
    pub fn with_render_pass(self) -> Self {
        let device = &self.gpu.device;
        let attachments = [vk::AttachmentDescription::default()
            .format(FORMAT)
            .samples(vk::SampleCountFlags::TYPE_1)
            .initial_layout(vk::ImageLayout::GENERAL)
            .final_layout(vk::ImageLayout::GENERAL)];
        let targets = [vk::AttachmentReference::default().layout(vk::ImageLayout::GENERAL)];
        let subpasses = [vk::SubpassDescription::default().color_attachments(&targets)];
        let masks = [self.view_mask];
        let mut views = vk::RenderPassMultiviewCreateInfo::default().view_masks(&masks);
        let info = vk::RenderPassCreateInfo::default()
            .attachments(&attachments)
            .subpasses(&subpasses)
            .push_next(&mut views);
        let render_pass = self
            .gpu
            .keep(unsafe { device.create_render_pass(&info, None) }, ash::Device::destroy_render_pass);
        let views = [self.view];
        let info = vk::FramebufferCreateInfo::default()
            .render_pass(render_pass)
            .attachments(&views)
            .width(self.side)
            .height(self.side)
            .layers(1);
        let framebuffer = self
            .gpu
            .keep(unsafe { device.create_framebuffer(&info, None) }, ash::Device::destroy_framebuffer);
        Self { render_pass, framebuffer, ..self }
    }

    fn stage(
        &self,
        kind: &str,
        flags: vk::ShaderStageFlags,
        source: &str,
    ) -> vk::PipelineShaderStageCreateInfo<'_> {
        let code = compile(kind, source);
        let module = unsafe {
            self.gpu
                .device
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None)
        };
        let module = self.gpu.keep(module, ash::Device::destroy_shader_module);
        vk::PipelineShaderStageCreateInfo::default()
            .stage(flags)
            .module(module)
            .name(c"main")
    }

    /// A pipeline that blends, so that no draw hides another.
    pub fn pipeline(&self, name: &CStr) -> vk::Pipeline {
        let vertex = "void main() { gl_Position = vec4(gl_VertexIndex % 2 * 4 - 1, gl_VertexIndex / 2 * 4 - 1, 0, 1); }";
        let fragment = "layout(location = 0) out vec4 colour;
            void main() {
                uint hash = uint(gl_FragCoord.x * gl_FragCoord.y);
                for (uint i = 0; i < turns; i++) hash = (hash ^ (hash >> 15)) * 2654435761u + i;
                colour = unpackUnorm4x8(hash);
            }";
        let stages = [
            self.stage("vertex", vk::ShaderStageFlags::VERTEX, vertex),
            self.stage("fragment", vk::ShaderStageFlags::FRAGMENT, &[PUSHED_TURNS, fragment].concat()),
        ];
        let viewports = [vk::Viewport::default().width(self.side as f32).height(self.side as f32)];
        let scissors = [self.area()];
        let blends = [vk::PipelineColorBlendAttachmentState::default()
            .blend_enable(true)
            .src_color_blend_factor(vk::BlendFactor::SRC_ALPHA)
            .dst_color_blend_factor(vk::BlendFactor::ONE_MINUS_SRC_ALPHA)
            .color_write_mask(vk::ColorComponentFlags::RGBA)];
        let rendering = vk::PipelineRenderingCreateInfo::default().view_mask(self.view_mask);
        let made = unsafe {
            self.gpu.device.create_graphics_pipelines(
                vk::PipelineCache::null(),
                &[vk::GraphicsPipelineCreateInfo::default()
                    .stages(&stages)
                    .layout(self.layout)
                    .render_pass(self.render_pass)
                    .vertex_input_state(&vk::PipelineVertexInputStateCreateInfo::default())
                    .input_assembly_state(
                        &vk::PipelineInputAssemblyStateCreateInfo::default()
                            .topology(vk::PrimitiveTopology::TRIANGLE_LIST),
                    )
                    .viewport_state(
                        &vk::PipelineViewportStateCreateInfo::default()
                            .viewports(&viewports)
                            .scissors(&scissors),
                    )
                    .rasterization_state(&vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0))
                    .multisample_state(
                        &vk::PipelineMultisampleStateCreateInfo::default()
                            .rasterization_samples(vk::SampleCountFlags::TYPE_1),
                    )
                    .color_blend_state(&vk::PipelineColorBlendStateCreateInfo::default().attachments(&blends))
                    .push_next(&mut rendering.color_attachment_formats(&[FORMAT]))],
                None,
            )
        };
        let pipeline = self.gpu.keep(Ok(made.unwrap()[0]), ash::Device::destroy_pipeline);
        self.gpu.name(pipeline, name);
        pipeline
    }

    fn area(&self) -> vk::Rect2D {
        vk::Extent2D { width: self.side, height: self.side }.into()
    }

    /// Records a render pass, and then a barrier.
    pub fn pass(&self, commands: vk::CommandBuffer, flags: vk::RenderingFlags, fill: impl FnOnce()) {
        if self.render_pass != vk::RenderPass::null() {
            let info = vk::RenderPassBeginInfo::default()
                .render_pass(self.render_pass)
                .framebuffer(self.framebuffer)
                .render_area(self.area());
            unsafe {
                self.gpu
                    .device
                    .cmd_begin_render_pass(commands, &info, vk::SubpassContents::INLINE);
            };
            fill();
            unsafe { self.gpu.device.cmd_end_render_pass(commands) };
            return self.gpu.barrier(commands, &[]);
        }
        let targets = [vk::RenderingAttachmentInfo::default()
            .image_view(self.view)
            .image_layout(vk::ImageLayout::GENERAL)
            .load_op(vk::AttachmentLoadOp::CLEAR)];
        let info = vk::RenderingInfo::default()
            .flags(flags)
            .render_area(self.area())
            .layer_count(1)
            .view_mask(self.view_mask)
            .color_attachments(&targets);
        unsafe { self.gpu.device.cmd_begin_rendering(commands, &info) };
        fill();
        unsafe { self.gpu.device.cmd_end_rendering(commands) };
        self.gpu.barrier(commands, &[]);
    }

    /// Binds a pipeline, and draws with it so many times.
    pub fn draw(&self, commands: vk::CommandBuffer, pipeline: vk::Pipeline, draws: u32, turns: u32) {
        let device = &self.gpu.device;
        unsafe {
            device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::GRAPHICS, pipeline);
            device.cmd_push_constants(
                commands,
                self.layout,
                vk::ShaderStageFlags::FRAGMENT,
                0,
                &turns.to_ne_bytes(),
            );
            for _ in 0..draws {
                device.cmd_draw(commands, 3, 1, 0, 0);
            }
        }
    }

    /// Records a secondary command buffer that continues a pass.
    pub fn secondary(
        &self,
        usage: vk::CommandBufferUsageFlags,
        fill: impl FnOnce(vk::CommandBuffer),
    ) -> vk::CommandBuffer {
        let commands = self.gpu.commands(vk::CommandBufferLevel::SECONDARY);
        let mut rendering = vk::CommandBufferInheritanceRenderingInfo::default()
            .view_mask(self.view_mask)
            .color_attachment_formats(&[FORMAT])
            .rasterization_samples(vk::SampleCountFlags::TYPE_1);
        let inherited = vk::CommandBufferInheritanceInfo::default().push_next(&mut rendering);
        let info = vk::CommandBufferBeginInfo::default()
            .flags(usage | vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE)
            .inheritance_info(&inherited);
        unsafe { self.gpu.device.begin_command_buffer(commands, &info) }.unwrap();
        fill(commands);
        unsafe { self.gpu.device.end_command_buffer(commands) }.unwrap();
        commands
    }
}

/// Opens and closes debug labels.
pub struct Labeller(ash::ext::debug_utils::DeviceFn);

impl Labeller {
    pub fn new(gpu: &Gpu) -> Self {
        Self(ash::ext::debug_utils::DeviceFn::load(|name| gpu.function(name) as *const _))
    }

    fn with_label(text: &str, call: impl FnOnce(&vk::DebugUtilsLabelEXT)) {
        call(&vk::DebugUtilsLabelEXT::default().label_name(&CString::new(text).unwrap()));
    }

    pub fn open(&self, commands: vk::CommandBuffer, text: &str) {
        Self::with_label(text, |label| unsafe { (self.0.cmd_begin_debug_utils_label_ext)(commands, label) });
    }

    pub fn close(&self, commands: vk::CommandBuffer) {
        unsafe { (self.0.cmd_end_debug_utils_label_ext)(commands) };
    }

    /// Has a label open on the queue while `submit` runs.
    pub fn around(&self, gpu: &Gpu, text: &str, submit: impl FnOnce()) {
        let queue = *gpu.queue.lock().unwrap();
        Self::with_label(text, |label| unsafe { (self.0.queue_begin_debug_utils_label_ext)(queue, label) });
        submit();
        unsafe { (self.0.queue_end_debug_utils_label_ext)(queue) };
    }
}
