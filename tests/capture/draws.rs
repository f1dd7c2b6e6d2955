//! Render passes, in the ways that the other programs do not record them.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks, reason = "the validation layer checks these calls")]

use ash::vk::{
    self, CommandBufferLevel as Level, CommandBufferUsageFlags as Usage,
    GraphicsPipelineLibraryFlagsEXT as Part,
};

use crate::common::Expect;
use crate::gpu::{Gpu, Recipe, STORAGE, binding, compile};
use crate::work::Labeller;
use crate::{capture, program, validated};

const AREA: vk::Extent2D = vk::Extent2D { width: 8, height: 8 };

/// A library for each stage, with no module object. Each gives constant 0 another value.
#[expect(clippy::too_many_lines, reason = "Vulkan takes this many structs for one pipeline")]
unsafe fn linked_pipeline(gpu: &Gpu) -> vk::Pipeline {
    let layout = gpu.keep(
        unsafe {
            gpu.device
                .create_pipeline_layout(&vk::PipelineLayoutCreateInfo::default(), None)
        },
        ash::Device::destroy_pipeline_layout,
    );
    let create = |info: vk::GraphicsPipelineCreateInfo| {
        let made = unsafe {
            gpu.device
                .create_graphics_pipelines(vk::PipelineCache::default(), &[info.layout(layout)], None)
        };
        gpu.keep(Ok(made.unwrap()[0]), ash::Device::destroy_pipeline)
    };
    let library = |(name, stage, parts, value, body): (_, _, _, f32, _)| {
        let code = compile(
            name,
            &format!("layout(constant_id = 0) const float VALUE = 0; void main() {{ {body} }}"),
        );
        let mut module = vk::ShaderModuleCreateInfo::default().code(&code);
        let entries = [vk::SpecializationMapEntry::default().size(4)];
        let constants = vk::SpecializationInfo::default()
            .map_entries(&entries)
            .data(bytemuck::bytes_of(&value));
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(stage)
            .name(c"main")
            .specialization_info(&constants);
        let stages = [stage.push_next(&mut module)];
        let viewports = [vk::Viewport::default().width(8.0).height(8.0)];
        let scissors = [AREA.into()];
        create(
            vk::GraphicsPipelineCreateInfo::default()
                .flags(vk::PipelineCreateFlags::LIBRARY_KHR)
                .stages(&stages)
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
                .depth_stencil_state(&vk::PipelineDepthStencilStateCreateInfo::default())
                .push_next(&mut vk::GraphicsPipelineLibraryCreateInfoEXT::default().flags(parts)),
        )
    };
    let libraries = [
        (
            "fragment",
            vk::ShaderStageFlags::FRAGMENT,
            Part::FRAGMENT_SHADER | Part::FRAGMENT_OUTPUT_INTERFACE,
            0.5,
            "gl_FragDepth = VALUE;",
        ),
        (
            "vertex",
            vk::ShaderStageFlags::VERTEX,
            Part::VERTEX_INPUT_INTERFACE | Part::PRE_RASTERIZATION_SHADERS,
            2.0,
            "gl_Position = vec4(VALUE);",
        ),
    ];
    create(
        vk::GraphicsPipelineCreateInfo::default()
            .push_next(&mut vk::PipelineLibraryCreateInfoKHR::default().libraries(&libraries.map(library))),
    )
}

#[test]
fn a_pipeline_of_libraries_is_drawn_from_a_secondary_command_buffer() {
    let program = validated(program(|| unsafe {
        let gpu = Gpu::open();
        let pipeline = linked_pipeline(&gpu);
        let secondary = gpu.commands(Level::SECONDARY);
        gpu.name(pipeline, c"dots");
        let mut rendering = vk::CommandBufferInheritanceRenderingInfo::default()
            .rasterization_samples(vk::SampleCountFlags::TYPE_1);
        let inherited = vk::CommandBufferInheritanceInfo::default().push_next(&mut rendering);
        let info = vk::CommandBufferBeginInfo::default()
            .flags(Usage::RENDER_PASS_CONTINUE | Usage::SIMULTANEOUS_USE);
        gpu.device
            .begin_command_buffer(secondary, &info.inheritance_info(&inherited))
            .unwrap();
        gpu.device
            .cmd_bind_pipeline(secondary, vk::PipelineBindPoint::GRAPHICS, pipeline);
        (0..3).for_each(|_| gpu.device.cmd_draw(secondary, 3, 1, 0, 0));
        gpu.device.end_command_buffer(secondary).unwrap();
        gpu.run(|commands| {
            let info =
                vk::RenderingInfo::default().flags(vk::RenderingFlags::CONTENTS_SECONDARY_COMMAND_BUFFERS);
            gpu.device
                .cmd_begin_rendering(commands, &info.render_area(AREA.into()).layer_count(1));
            gpu.device.cmd_execute_commands(commands, &[secondary; 2]);
            gpu.device.cmd_end_rendering(commands);
        });
    }));
    let captured = capture("--save out", &program, 0);
    captured.ran("dots", 6);
    let saved = captured.then("stats out/variants.toml --json").exits(0).json();
    for (rows, key) in [(captured.list("pipelines"), "0"), (saved["pipelines"].as_array().unwrap(), "VALUE")]
    {
        let stages = rows
            .iter()
            .map(|row| (row["stage"].as_str().unwrap(), row["constants"][key].as_str().unwrap()));
        assert_eq!(stages.into_iter().collect::<Vec<_>>(), [("vertex", "2"), ("fragment", "0.5")]);
    }
}

#[test]
fn a_pass_has_one_row_whichever_of_its_pipelines_draw_and_in_whatever_order() {
    let program = validated(program(|| unsafe {
        let gpu = Gpu::open();
        let [sky, water, alone] = [c"sky", c"water", c"alone"].map(|name| {
            let pipeline = linked_pipeline(&gpu);
            gpu.name(pipeline, name);
            pipeline
        });
        let labels = Labeller::new(&gpu);
        gpu.run(|commands| {
            // An empty label names no pass.
            labels.open(commands, "");
            for pipelines in [&[sky][..], &[water, sky], &[sky, water], &[water], &[alone, alone]] {
                let info = vk::RenderingInfo::default().render_area(AREA.into()).layer_count(1);
                gpu.device.cmd_begin_rendering(commands, &info);
                for &pipeline in pipelines {
                    gpu.device
                        .cmd_bind_pipeline(commands, vk::PipelineBindPoint::GRAPHICS, pipeline);
                    gpu.device.cmd_draw(commands, 3, 1, 0, 0);
                }
                gpu.device.cmd_end_rendering(commands);
            }
            labels.close(commands);
        });
    }));
    let captured = capture("", &program, 0);
    let [pass] = captured.list("split_passes") else { panic!("{}", captured.said.stdout) };
    assert!(pass["name"] == "pass of sky" && pass["calls"] == 2 && pass["timed_calls"] == 2, "{pass}");
    captured.ran("sky", 3);
    captured.ran("alone", 2);
}

#[test]
fn no_command_comes_between_a_suspended_pass_and_its_resumption() {
    let program = validated(program(|| unsafe {
        let gpu = Gpu::open();
        let kernel = gpu.adder("add", 1);
        let words = gpu.buffer([0; 64]);
        let add = |commands| {
            gpu.bind(commands, &kernel, &[words.whole()]);
            gpu.dispatch(commands);
        };
        let pass = |commands, flags| {
            gpu.device.cmd_begin_rendering(
                commands,
                &vk::RenderingInfo::default()
                    .flags(flags)
                    .render_area(AREA.into())
                    .layer_count(1),
            );
            gpu.device.cmd_end_rendering(commands);
        };
        let first = gpu.record(gpu.commands(Level::PRIMARY), Usage::empty(), |commands| {
            add(commands);
            pass(commands, vk::RenderingFlags::SUSPENDING);
        });
        let second = gpu.record(gpu.commands(Level::PRIMARY), Usage::empty(), |commands| {
            pass(commands, vk::RenderingFlags::RESUMING);
            add(commands);
            pass(commands, vk::RenderingFlags::empty());
        });
        gpu.submit(&[first, second]);
        gpu.wait();
    }));
    let captured = capture("", &program, 0);
    captured.ran("add", 2);
    assert_eq!(captured.named("passes", "pass with no draws")["timed_calls"], 1);
    assert!(captured.said.stdout.contains("suspended and resumed have no time"));
}

/// A misplaced timestamp gives about 10 µs. A busy machine only adds to a time, so it cannot fail this test.
#[test]
fn a_dispatch_after_a_render_pass_lies_between_its_timestamps() {
    let program = validated(program(|| unsafe {
        let gpu = Gpu::open();
        let dots = linked_pipeline(&gpu);
        let source = "layout(binding = 0) buffer Words { uint words[]; };
            void main() {
                uint hash = words[gl_GlobalInvocationID.x];
                for (uint i = 0; i < 50000; i++) hash = (hash ^ (hash >> 15)) * 2654435761u + i;
                words[gl_GlobalInvocationID.x] = hash;
            }";
        let slow =
            gpu.kernel("slow", source, Recipe { sets: &[&[binding(0, STORAGE, 1)]], ..Recipe::default() });
        let words = gpu.buffer([1; 64]);
        gpu.run(|commands| {
            let info = vk::RenderingInfo::default().render_area(AREA.into()).layer_count(1);
            gpu.device.cmd_begin_rendering(commands, &info);
            gpu.device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::GRAPHICS, dots);
            gpu.device.cmd_draw(commands, 3, 1, 0, 0);
            gpu.device.cmd_end_rendering(commands);
            gpu.bind(commands, &slow, &[words.whole()]);
            gpu.dispatch(commands);
        });
    }));
    let captured = capture("", &program, 0);
    let time = captured.named("pipelines", "slow")["total_us"].as_f64().unwrap();
    assert!(time > 200.0, "{time} µs");
}
