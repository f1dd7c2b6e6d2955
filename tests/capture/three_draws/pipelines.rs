//! The scene's pipelines.

use std::ffi::CStr;

use ash::vk::{self, BlendFactor, DynamicState, ShaderStageFlags};

use super::targets::{COLOUR, DEPTH, SIZE, SceneTargets};
use crate::gpu::{Gpu, binding, compile};

const SKY: [&str; 2] = [
    "void main() { gl_Position = vec4(gl_VertexIndex % 2 * 4 - 1, gl_VertexIndex / 2 * 4 - 1, 0.95, 1); }",
    "layout(location = 0) out vec4 colour;
     void main() { colour = vec4(gl_FragCoord.xy / 64, 0.5, 1); }",
];
/// Both stages have a constant 0 and a push constant of one name, with different values.
const MESH: [&str; 2] = [
    "layout(constant_id = 0) const float SCALE = 0;
     layout(push_constant) uniform Push { float amount; };
     layout(location = 0) in vec2 corner;
     layout(location = 3) in vec4 shift;
     layout(location = 0) out vec2 uv;
     void main() {
         uv = corner * gl_InstanceIndex + gl_VertexIndex;
         gl_Position = vec4(corner * SCALE + shift.xy * amount, shift.a * 0.5 + corner.x * 0.1, 1);
     }",
    "layout(constant_id = 0) const float SCALE = 0;
     layout(push_constant) uniform Push { layout(offset = 16) float amount; };
     layout(binding = 0) uniform sampler2D cloth;
     layout(location = 0) in vec2 uv;
     layout(location = 0) out vec4 colour;
     void main() { colour = texture(cloth, uv * SCALE) * amount; }",
];
const STRIP: [&str; 2] = [
    "void main() {
         vec2 corner = vec2(gl_VertexIndex / 2 - 1, gl_VertexIndex % 2);
         gl_Position = vec4(corner.x * 1.8 - 0.9, corner.x * 0.5 + corner.y * 0.4 - 0.4, corner.x * 0.3 + 0.3, 1);
     }",
    "layout(location = 0) out vec4 colour;
     void main() { colour = vec4(1, 0.5, 0, 1); }",
];

pub fn layout(gpu: &Gpu) -> vk::PipelineLayout {
    let bindings =
        [binding(0, vk::DescriptorType::COMBINED_IMAGE_SAMPLER, 1).stage_flags(ShaderStageFlags::FRAGMENT)];
    let info = vk::DescriptorSetLayoutCreateInfo::default()
        .flags(vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR)
        .bindings(&bindings);
    let set = unsafe { gpu.device.create_descriptor_set_layout(&info, None) };
    let sets = [gpu.keep(set, ash::Device::destroy_descriptor_set_layout)];
    let ranges = [
        vk::PushConstantRange { stage_flags: ShaderStageFlags::VERTEX, offset: 0, size: 4 },
        vk::PushConstantRange { stage_flags: ShaderStageFlags::FRAGMENT, offset: 16, size: 4 },
    ];
    let info = vk::PipelineLayoutCreateInfo::default()
        .set_layouts(&sets)
        .push_constant_ranges(&ranges);
    gpu.keep(unsafe { gpu.device.create_pipeline_layout(&info, None) }, ash::Device::destroy_pipeline_layout)
}

/// The pipelines `sky`, `mesh` and `strip`.
pub fn all(
    gpu: &Gpu,
    layout: vk::PipelineLayout,
    targets: &SceneTargets,
    samples: vk::SampleCountFlags,
) -> [vk::Pipeline; 3] {
    let viewports = [vk::Viewport::default()
        .width(SIZE.width as f32)
        .height(SIZE.height as f32)
        .max_depth(1.0)];
    let scissors = [SIZE.into()];
    let whole = vk::PipelineViewportStateCreateInfo::default()
        .viewports(&viewports)
        .scissors(&scissors);
    let no_input = vk::PipelineVertexInputStateCreateInfo::default();
    let list =
        vk::PipelineInputAssemblyStateCreateInfo::default().topology(vk::PrimitiveTopology::TRIANGLE_LIST);
    let raster = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
    let multisample = vk::PipelineMultisampleStateCreateInfo::default().rasterization_samples(samples);
    let depth = vk::PipelineDepthStencilStateCreateInfo::default()
        .depth_test_enable(true)
        .depth_write_enable(true)
        .depth_compare_op(vk::CompareOp::LESS);
    let opaque =
        [vk::PipelineColorBlendAttachmentState::default().color_write_mask(vk::ColorComponentFlags::RGBA)];
    let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&opaque);
    let mut formats = vk::PipelineRenderingCreateInfo::default()
        .color_attachment_formats(&[COLOUR])
        .depth_attachment_format(DEPTH)
        .stencil_attachment_format(DEPTH);
    let plain = vk::GraphicsPipelineCreateInfo::default()
        .layout(layout)
        .render_pass(targets.pass)
        .vertex_input_state(&no_input)
        .input_assembly_state(&list)
        .viewport_state(&whole)
        .rasterization_state(&raster)
        .multisample_state(&multisample)
        .depth_stencil_state(&depth)
        .color_blend_state(&blend)
        .push_next(&mut formats);

    // The strip is not drawn where just one quad lies.
    let face = vk::StencilOpState::default()
        .compare_op(vk::CompareOp::NOT_EQUAL)
        .reference(1)
        .compare_mask(255);
    let masked = depth.stencil_test_enable(true).front(face).back(face);
    let strips = list.topology(vk::PrimitiveTopology::TRIANGLE_STRIP);
    [
        create(gpu, c"sky", SKY, plain),
        mesh(gpu, plain),
        create(gpu, c"strip", STRIP, plain.input_assembly_state(&strips).depth_stencil_state(&masked)),
    ]
}

fn mesh(gpu: &Gpu, plain: vk::GraphicsPipelineCreateInfo) -> vk::Pipeline {
    // The strides are dynamic, so these are not the ones that count.
    let bindings = [
        vk::VertexInputBindingDescription { binding: 1, stride: 64, input_rate: vk::VertexInputRate::VERTEX },
        vk::VertexInputBindingDescription {
            binding: 2,
            stride: 64,
            input_rate: vk::VertexInputRate::INSTANCE,
        },
    ];
    let attributes = [
        vk::VertexInputAttributeDescription {
            location: 0,
            binding: 1,
            format: vk::Format::R32G32_SFLOAT,
            offset: 0,
        },
        vk::VertexInputAttributeDescription {
            location: 3,
            binding: 2,
            format: vk::Format::R8G8B8A8_UNORM,
            offset: 0,
        },
    ];
    let input = vk::PipelineVertexInputStateCreateInfo::default()
        .vertex_binding_descriptions(&bindings)
        .vertex_attribute_descriptions(&attributes);
    let raster = vk::PipelineRasterizationStateCreateInfo::default()
        .line_width(1.0)
        .depth_bias_enable(true);
    let target = [vk::PipelineColorBlendAttachmentState::default()
        .color_write_mask(
            vk::ColorComponentFlags::R | vk::ColorComponentFlags::G | vk::ColorComponentFlags::A,
        )
        .blend_enable(true)
        .src_color_blend_factor(BlendFactor::SRC_ALPHA)
        .dst_color_blend_factor(BlendFactor::CONSTANT_COLOR)
        .src_alpha_blend_factor(BlendFactor::SRC_COLOR)
        .dst_alpha_blend_factor(BlendFactor::ONE)
        .alpha_blend_op(vk::BlendOp::REVERSE_SUBTRACT)];
    let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&target);
    let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&[
        DynamicState::VIEWPORT_WITH_COUNT,
        DynamicState::SCISSOR_WITH_COUNT,
        DynamicState::DEPTH_BIAS,
        DynamicState::BLEND_CONSTANTS,
        DynamicState::STENCIL_OP,
        DynamicState::STENCIL_WRITE_MASK,
        DynamicState::CULL_MODE,
        DynamicState::DEPTH_COMPARE_OP,
        DynamicState::VERTEX_INPUT_BINDING_STRIDE,
    ]);
    let depth = vk::PipelineDepthStencilStateCreateInfo::default()
        .depth_test_enable(true)
        .depth_write_enable(true)
        .stencil_test_enable(true);
    let no_viewport = vk::PipelineViewportStateCreateInfo::default();
    let info = plain
        .vertex_input_state(&input)
        .viewport_state(&no_viewport)
        .rasterization_state(&raster)
        .depth_stencil_state(&depth)
        .color_blend_state(&blend)
        .dynamic_state(&dynamic);
    create(gpu, c"mesh", MESH, info)
}

/// Gives constant 0 the value 1.25 in the vertex shader, and 0.75 in the fragment shader.
fn create(
    gpu: &Gpu,
    name: &CStr,
    [vertex, fragment]: [&str; 2],
    info: vk::GraphicsPipelineCreateInfo,
) -> vk::Pipeline {
    let entries = [vk::SpecializationMapEntry::default().size(4)];
    let values = [1.25, 0.75f32].map(f32::to_ne_bytes);
    let constants = values
        .each_ref()
        .map(|value| vk::SpecializationInfo::default().map_entries(&entries).data(value));
    let stage = |kind, code: Vec<u32>, constants| {
        let module = unsafe {
            gpu.device
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None)
        };
        vk::PipelineShaderStageCreateInfo::default()
            .stage(kind)
            .module(gpu.keep(module, ash::Device::destroy_shader_module))
            .name(c"main")
            .specialization_info(constants)
    };
    let stages = [
        stage(ShaderStageFlags::VERTEX, compile("vertex", vertex), &constants[0]),
        stage(ShaderStageFlags::FRAGMENT, compile("fragment", fragment), &constants[1]),
    ];
    let made = unsafe {
        gpu.device
            .create_graphics_pipelines(vk::PipelineCache::null(), &[info.stages(&stages)], None)
    };
    let pipeline = gpu.keep(Ok(made.unwrap()[0]), ash::Device::destroy_pipeline);
    gpu.name(pipeline, name);
    pipeline
}
