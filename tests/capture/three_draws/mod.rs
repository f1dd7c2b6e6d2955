//! A program that draws three things in one render pass, and saves the picture that it got.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks, reason = "the validation layer checks these calls")]

mod pipelines;
mod targets;

use ash::vk::{self, StencilFaceFlags as Faces};

use self::targets::SceneTargets;
pub use self::targets::{PassStyle, SIZE};
use crate::gpu::Gpu;

const GRAPHICS: vk::PipelineBindPoint = vk::PipelineBindPoint::GRAPHICS;

/// The file in which the program leaves its picture.
pub const PICTURE: &str = "picture.bin";

/// How the scene is drawn.
#[derive(Clone, Copy)]
pub struct SceneOptions {
    pub style: PassStyle,
    pub samples: vk::SampleCountFlags,
    pub is_indirect: bool,
}

impl SceneOptions {
    pub fn new(style: PassStyle) -> Self {
        Self { style, samples: vk::SampleCountFlags::TYPE_1, is_indirect: false }
    }
}

pub struct Scene<'a> {
    pub gpu: &'a Gpu,
    options: SceneOptions,
    targets: SceneTargets,
    layout: vk::PipelineLayout,
    /// Covers the picture.
    sky: vk::Pipeline,
    /// Blends textured, instanced quads into a part of the picture.
    mesh: vk::Pipeline,
    /// Draws a strip that goes through the quads.
    strip: vk::Pipeline,
}

impl<'a> Scene<'a> {
    pub fn new(gpu: &'a Gpu, options: SceneOptions) -> Self {
        let targets = SceneTargets::new(gpu, options);
        let layout = pipelines::layout(gpu);
        let [sky, mesh, strip] = pipelines::all(gpu, layout, &targets, options.samples);
        Self { gpu, options, targets, layout, sky, mesh, strip }
    }

    /// Runs one render pass with the commands of `draws`, and saves the picture.
    pub fn render(&self, draws: impl FnOnce(vk::CommandBuffer)) {
        let picture = self.gpu.buffer(vec![0; (SIZE.width * SIZE.height) as usize]);
        self.gpu.run(|commands| self.record(commands, picture.raw, draws));
        std::fs::write(PICTURE, bytemuck::cast_slice(&picture.words())).unwrap();
    }

    /// Records one render pass with the commands of `draws`, and a copy of the picture into a buffer.
    pub fn record(
        &self,
        commands: vk::CommandBuffer,
        picture: vk::Buffer,
        draws: impl FnOnce(vk::CommandBuffer),
    ) {
        self.targets.begin(self.gpu, commands);
        draws(commands);
        self.targets.end(self.gpu, commands, picture);
    }

    pub fn draw_all(&self, commands: vk::CommandBuffer) {
        self.draw_sky(commands);
        self.draw_mesh(commands, 3);
        self.draw_strip(commands);
    }

    pub fn draw_sky(&self, commands: vk::CommandBuffer) {
        unsafe {
            self.gpu.device.cmd_bind_pipeline(commands, GRAPHICS, self.sky);
            self.gpu.device.cmd_draw(commands, 3, 1, 0, 0);
        }
    }

    /// Everything that could start at 0 starts elsewhere, after values that would spoil the picture.
    pub fn draw_mesh(&self, commands: vk::CommandBuffer, instances: u32) {
        let Gpu { device, .. } = self.gpu;
        let corners = [9.0, 9.0, 9.0, 9.0, -0.9, -0.8, 0.1, -0.9, -0.8, 0.2, 0.2, 0.3f32];
        let corners = self.gpu.buffer(corners.map(f32::to_bits));
        let shifts = self.gpu.buffer([0, 0xff00_0000, 0xc040_3020, 0x8090_a0b0]);
        let indices = self
            .gpu
            .buffer(bytemuck::cast::<[u16; 10], [u32; 5]>([7, 7, 7, 7, 0, 1, 2, 2, 1, 3]));
        let viewport =
            vk::Viewport { x: 2.0, y: 29.0, width: 40.0, height: -26.0, min_depth: 0.1, max_depth: 0.9 };
        let scissor = vk::Rect2D {
            offset: vk::Offset2D { x: 6, y: 0 },
            extent: vk::Extent2D { width: 500, height: 25 },
        };
        let texture = [self.targets.texture];
        let write = vk::WriteDescriptorSet::default()
            .descriptor_type(vk::DescriptorType::COMBINED_IMAGE_SAMPLER)
            .image_info(&texture);
        let [vertex, fragment] = [vk::ShaderStageFlags::VERTEX, vk::ShaderStageFlags::FRAGMENT];
        unsafe {
            // State that is set before the pipeline is bound stays, as long as it is dynamic.
            device.cmd_set_viewport_with_count(commands, &[viewport]);
            device.cmd_bind_pipeline(commands, GRAPHICS, self.mesh);
            device.cmd_set_scissor_with_count(commands, &[scissor]);
            device.cmd_set_depth_bias(commands, 5000.0, 0.0, 1.5);
            device.cmd_set_blend_constants(commands, &[0.25, 0.5, 0.75, 1.0]);
            let [keep, count] = [vk::StencilOp::KEEP, vk::StencilOp::INCREMENT_AND_WRAP];
            device.cmd_set_stencil_op(commands, Faces::FRONT, keep, count, keep, vk::CompareOp::ALWAYS);
            device.cmd_set_stencil_op(commands, Faces::BACK, keep, keep, keep, vk::CompareOp::NEVER);
            device.cmd_set_stencil_write_mask(commands, Faces::FRONT_AND_BACK, 255);
            device.cmd_set_cull_mode(commands, vk::CullModeFlags::BACK);
            device.cmd_set_depth_compare_op(commands, vk::CompareOp::LESS_OR_EQUAL);
            device.cmd_bind_vertex_buffers2(
                commands,
                1,
                &[corners.raw, shifts.raw],
                &[8, 0],
                None,
                Some(&[8, 4]),
            );
            device.cmd_bind_index_buffer(commands, indices.raw, 4, vk::IndexType::UINT16);
            device.cmd_push_constants(commands, self.layout, vertex, 0, bytemuck::bytes_of(&0.7f32));
            device.cmd_push_constants(commands, self.layout, fragment, 16, bytemuck::bytes_of(&0.9f32));
            self.gpu
                .push
                .cmd_push_descriptor_set(commands, GRAPHICS, self.layout, 0, &[write]);
            if self.options.is_indirect {
                let arguments = self.gpu.buffer([0, 6, instances, 2, 1, 1]);
                device.cmd_draw_indexed_indirect(commands, arguments.raw, 4, 1, 0);
            } else {
                device.cmd_draw_indexed(commands, 6, instances, 2, 1, 1);
            }
        }
    }

    pub fn draw_strip(&self, commands: vk::CommandBuffer) {
        unsafe {
            self.gpu.device.cmd_bind_pipeline(commands, GRAPHICS, self.strip);
            self.gpu.device.cmd_draw(commands, 4, 1, 2, 0);
        }
    }
}
