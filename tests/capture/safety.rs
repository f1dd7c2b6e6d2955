//! Valid programs that a careless copy would crash or make invalid, and ones that are easy to lift wrongly.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks, reason = "the validation layer checks these calls")]

use ash::vk::{self, DescriptorType as Kind, ImageAspectFlags as Aspect, ImageLayout as Layout};

use crate::common::Expect;
use crate::gpu::{COMPUTE, Extras, Gpu, Kernel, Recipe, STORAGE, binding};
use crate::{capture, program, validated};

/// Large enough that freeing it unmaps it.
const LARGE: u64 = 64 << 20;

/// A buffer and its memory, which the caller destroys.
unsafe fn short_lived(gpu: &Gpu) -> (vk::Buffer, vk::DeviceMemory) {
    let usage = vk::BufferUsageFlags::STORAGE_BUFFER | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS;
    let mut flags = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
    unsafe {
        let buffer = gpu
            .device
            .create_buffer(&vk::BufferCreateInfo::default().size(LARGE).usage(usage), None)
            .unwrap();
        let info = vk::MemoryAllocateInfo::default().allocation_size(LARGE).push_next(&mut flags);
        let memory = gpu.device.allocate_memory(&info, None).unwrap();
        gpu.device.bind_buffer_memory(buffer, memory, 0).unwrap();
        (buffer, memory)
    }
}

#[test]
fn a_buffer_that_the_shader_never_uses_may_be_destroyed_before_it_runs() {
    let program = validated(program(|| unsafe {
        let gpu = Gpu::open();
        let head = "layout(buffer_reference) readonly buffer Far { uint far; };
            layout(binding = 0) buffer Words { uint words[]; };";
        let through_set = "layout(push_constant) uniform Push { uint is_used; };
            layout(set = 1, binding = 0) readonly buffer Maybe { uint maybe; };
            void main() { words[gl_LocalInvocationIndex] = is_used != 0 ? maybe : 7; }";
        let through_address = "layout(push_constant) uniform Push { uint is_used; Far pointer; };
            void main() { words[gl_LocalInvocationIndex] = is_used != 0 ? pointer.far : 7; }";
        for (name, source) in
            [("partial", through_set), ("pointer", through_address), ("freed", through_address)]
        {
            let one = [binding(0, STORAGE, 1)];
            let recipe = Recipe {
                sets: &[&one, &one],
                flags: vk::DescriptorBindingFlags::PARTIALLY_BOUND,
                ..Recipe::default()
            };
            let kernel = gpu.kernel(name, &[head, source].concat(), recipe);
            let words = gpu.buffer([0; 64]);
            let (buffer, memory) = short_lived(&gpu);
            let address = gpu
                .device
                .get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer));
            let set = gpu.set(kernel.sets[1]);
            let given = [vk::DescriptorBufferInfo::default().buffer(buffer).range(LARGE)];
            let write = vk::WriteDescriptorSet::default()
                .dst_set(set)
                .descriptor_type(STORAGE)
                .buffer_info(&given);
            gpu.device.update_descriptor_sets(&[write], &[]);
            if name == "freed" {
                gpu.device.free_memory(memory, None);
            }
            let commands = gpu.record(
                gpu.commands(vk::CommandBufferLevel::PRIMARY),
                vk::CommandBufferUsageFlags::default(),
                |commands| {
                    gpu.bind(commands, &kernel, &[words.whole()]);
                    if name == "partial" {
                        gpu.device
                            .cmd_bind_descriptor_sets(commands, COMPUTE, kernel.layout, 1, &[set], &[]);
                    }
                    let pushed = [0, address];
                    gpu.device.cmd_push_constants(
                        commands,
                        kernel.layout,
                        vk::ShaderStageFlags::COMPUTE,
                        0,
                        bytemuck::bytes_of(&pushed),
                    );
                    gpu.dispatch(commands);
                },
            );
            gpu.device.destroy_buffer(buffer, None);
            if name != "freed" {
                gpu.device.free_memory(memory, None);
            }
            gpu.submit(&[commands]);
            gpu.wait();
            assert_eq!(words.words(), [7; 64]);
        }
    }));
    let captured = capture("--lift all", &program, 0);
    for name in ["partial", "pointer", "freed"] {
        captured.verifies(captured.named("lifted", name));
    }
}

/// A kernel that writes an expression of `picture`, which is declared so, to its buffer.
fn reader(gpu: &Gpu, kind: Kind, declaration: &str, expression: &str) -> Kernel {
    let source = format!(
        "layout(binding = 0) buffer Words {{ uint words[]; }};
        layout(set = 1, binding = 0{declaration} picture;
        void main() {{ words[gl_LocalInvocationIndex] = {expression}; }}"
    );
    gpu.kernel(
        "read",
        &source,
        Recipe { sets: &[&[binding(0, STORAGE, 1)], &[binding(0, kind, 1)]], ..Recipe::default() },
    )
}

fn image(gpu: &Gpu, format: vk::Format, depth: u32, usage: vk::ImageUsageFlags) -> vk::Image {
    let info = vk::ImageCreateInfo::default()
        .image_type(if depth > 1 { vk::ImageType::TYPE_3D } else { vk::ImageType::TYPE_2D })
        .format(format)
        .extent(vk::Extent3D { width: 4, height: 1, depth })
        .mip_levels(1)
        .array_layers(1)
        .samples(vk::SampleCountFlags::TYPE_1)
        .usage(usage | vk::ImageUsageFlags::TRANSFER_DST);
    gpu.image(&info)
}

fn whole(aspect: Aspect) -> vk::ImageSubresourceRange {
    vk::ImageSubresourceRange::default()
        .aspect_mask(aspect)
        .level_count(1)
        .layer_count(1)
}

fn change(gpu: &Gpu, commands: vk::CommandBuffer, image: vk::Image, aspect: Aspect, [old, new]: [Layout; 2]) {
    let all = vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE;
    let barrier = vk::ImageMemoryBarrier::default()
        .image(image)
        .src_access_mask(all)
        .dst_access_mask(all);
    gpu.barrier(commands, &[barrier.subresource_range(whole(aspect)).old_layout(old).new_layout(new)]);
}

/// Dispatches a [`reader`] on this view.
unsafe fn read(
    gpu: &Gpu,
    commands: vk::CommandBuffer,
    kernel: &Kernel,
    kind: Kind,
    view: vk::ImageViewCreateInfo,
    given: vk::DescriptorImageInfo,
) {
    let set = gpu.set(kernel.sets[1]);
    unsafe {
        let given = [given.image_view(
            gpu.keep(gpu.device.create_image_view(&view, None), ash::Device::destroy_image_view),
        )];
        let write = vk::WriteDescriptorSet::default()
            .dst_set(set)
            .descriptor_type(kind)
            .image_info(&given);
        gpu.device.update_descriptor_sets(&[write], &[]);
        gpu.bind(commands, kernel, &[gpu.buffer([0; 64]).whole()]);
        gpu.device
            .cmd_bind_descriptor_sets(commands, COMPUTE, kernel.layout, 1, &[set], &[]);
    }
    gpu.dispatch(commands);
}

#[test]
fn a_stencil_keeps_its_own_layout_and_a_sampler_may_count_texels() {
    let program = validated(program(|| unsafe {
        let gpu = Gpu::open();
        let kind = Kind::COMBINED_IMAGE_SAMPLER;
        let kernel =
            reader(&gpu, kind, ") uniform sampler2D", "uint(8 * textureLod(picture, vec2(2.5, 0.5), 0).x)");
        // With normalised coordinates, that place would be in the border.
        let border = vk::SamplerAddressMode::CLAMP_TO_BORDER;
        let info = vk::SamplerCreateInfo::default()
            .unnormalized_coordinates(true)
            .address_mode_u(border)
            .address_mode_v(border);
        let sampler = gpu.keep(gpu.device.create_sampler(&info, None), ash::Device::destroy_sampler);
        let format = vk::Format::D32_SFLOAT_S8_UINT;
        let image = image(
            &gpu,
            format,
            1,
            vk::ImageUsageFlags::SAMPLED | vk::ImageUsageFlags::DEPTH_STENCIL_ATTACHMENT,
        );
        let view = vk::ImageViewCreateInfo::default()
            .image(image)
            .view_type(vk::ImageViewType::TYPE_2D)
            .format(format);
        gpu.run(|commands| {
            let readable = Layout::SHADER_READ_ONLY_OPTIMAL;
            let half = vk::ClearDepthStencilValue { depth: 0.5, stencil: 0 };
            change(&gpu, commands, image, Aspect::DEPTH, [Layout::UNDEFINED, Layout::GENERAL]);
            gpu.device.cmd_clear_depth_stencil_image(
                commands,
                image,
                Layout::GENERAL,
                &half,
                &[whole(Aspect::DEPTH)],
            );
            change(&gpu, commands, image, Aspect::DEPTH, [Layout::GENERAL, readable]);
            change(
                &gpu,
                commands,
                image,
                Aspect::STENCIL,
                [Layout::UNDEFINED, Layout::STENCIL_ATTACHMENT_OPTIMAL],
            );
            let given = vk::DescriptorImageInfo::default().sampler(sampler).image_layout(readable);
            read(&gpu, commands, &kernel, kind, view.subresource_range(whole(Aspect::DEPTH)), given);
            change(
                &gpu,
                commands,
                image,
                Aspect::STENCIL,
                [Layout::STENCIL_ATTACHMENT_OPTIMAL, Layout::GENERAL],
            );
        });
    }));
    let captured = capture("--lift read", &program, 0);
    captured.verifies(captured.named("lifted", "read"));
    assert_eq!(captured.words("captured/read/words.expect.bin"), [4; 64]);
}

#[test]
fn a_sliced_view_is_refused_by_name() {
    let program = validated(program(|| unsafe {
        let gpu = Gpu::open();
        let kernel =
            reader(&gpu, Kind::STORAGE_IMAGE, ", r32ui) readonly uniform uimage3D", "imageSize(picture).z");
        let image = image(&gpu, vk::Format::R32_UINT, 4, vk::ImageUsageFlags::STORAGE);
        let mut slice = vk::ImageViewSlicedCreateInfoEXT::default().slice_offset(2).slice_count(1);
        let view = vk::ImageViewCreateInfo::default()
            .image(image)
            .view_type(vk::ImageViewType::TYPE_3D);
        let view = view
            .format(vk::Format::R32_UINT)
            .subresource_range(whole(Aspect::COLOR))
            .push_next(&mut slice);
        gpu.run(|commands| {
            change(&gpu, commands, image, Aspect::COLOR, [Layout::UNDEFINED, Layout::GENERAL]);
            let given = vk::DescriptorImageInfo::default().image_layout(Layout::GENERAL);
            read(&gpu, commands, &kernel, Kind::STORAGE_IMAGE, view, given);
        });
    }));
    capture("--lift read", &program, 2)
        .said
        .complains_of(&["set 1 binding 0 is a sliced view"]);
}

#[test]
fn a_lift_runs_with_the_robustness_of_its_own_pipeline() {
    use vk::PipelineRobustnessBufferBehaviorEXT as Behaviour;
    let program = validated(program(|| {
        for (name, device, pipeline) in [
            ("turned-on", false, Behaviour::ROBUST_BUFFER_ACCESS),
            ("turned-off", true, Behaviour::DISABLED),
            ("left-on", true, Behaviour::DEVICE_DEFAULT),
        ] {
            let gpu = Gpu::open_with(Extras { is_robust: device, ..Extras::default() });
            let source = "layout(binding = 0) buffer Words { uint words[]; }; void main() { words[gl_LocalInvocationIndex]++; }";
            let kernel = gpu.kernel(
                name,
                source,
                Recipe { sets: &[&[binding(0, STORAGE, 1)]], robustness: pipeline, ..Recipe::default() },
            );
            gpu.run(|commands| {
                gpu.bind(commands, &kernel, &[gpu.buffer([0; 64]).whole()]);
                gpu.dispatch(commands);
            });
        }
    }));
    let captured = capture("--lift all", &program, 0);
    let is_robust = |name| {
        !captured.named("lifted", name)["command"]
            .as_str()
            .unwrap()
            .contains("--no-robust")
    };
    assert_eq!(["turned-on", "turned-off", "left-on"].map(is_robust), [true, false, true]);
}

/// The validation layer is older than this extension, so the program runs without it.
#[test]
fn dispatches_by_address_are_counted_and_lifted() {
    const DISPATCH_INFO: i32 = 1_000_318_011;
    const STORAGE_BUFFER_USAGE: u32 = 4;
    #[repr(C)]
    struct Info {
        head: vk::BaseInStructure<'static>,
        range: [u64; 2],
        flags: u32,
    }
    let program = program(|| unsafe {
        let gpu = Gpu::open_with(Extras { has_address_commands: true, ..Extras::default() });
        let kernel = gpu.adder("add", 1);
        let words = gpu.buffer([0; 128]);
        let counts = gpu.buffer([9, 2, 1, 1]);
        let head =
            vk::BaseInStructure { s_type: vk::StructureType::from_raw(DISPATCH_INFO), ..Default::default() };
        let info = Info { head, range: [gpu.address(counts) + 4, 12], flags: STORAGE_BUFFER_USAGE };
        let dispatch: unsafe extern "system" fn(vk::CommandBuffer, &Info) =
            std::mem::transmute(gpu.function(c"vkCmdDispatchIndirect2KHR"));
        gpu.run(|commands| {
            gpu.bind(commands, &kernel, &[words.whole()]);
            for _ in 0..5 {
                dispatch(commands, &info);
                gpu.barrier(commands, &[]);
            }
        });
    });
    let captured = capture("--lift add#2", &program, 0);
    captured.ran("add", 5);
    captured.verifies(captured.named("lifted", "add"));
    assert_eq!(captured.words("captured/add/words.expect.bin"), [2; 128]);
}

#[test]
fn the_members_of_a_struct_are_compared_by_their_own_types() {
    let source = |gain: &str, id: &str| {
        format!(
            "struct Hit {{ vec3 place; uint id; float distance; }};
            layout(binding = 0) buffer Hits {{ uint count; Hit hits[]; }};
            void main() {{ uint i = gl_LocalInvocationIndex; hits[i] = Hit(vec3(i), 50000 + {id}, (i + 1) * {gain}); }}"
        )
    };
    let program = program(|| {
        let gpu = Gpu::open();
        let kernel = gpu.kernel(
            "hit",
            &source("3.1", "i"),
            Recipe { sets: &[&[binding(0, STORAGE, 1)]], ..Recipe::default() },
        );
        gpu.run(|commands| {
            gpu.bind(commands, &kernel, &[gpu.buffer([0; 4 + 8 * 64]).whole()]);
            gpu.dispatch(commands);
        });
    });
    let captured = capture("--lift hit", &program, 0);
    let path = captured.path("captured/hit/bench.toml");
    let mut file = std::fs::read_to_string(&path)
        .unwrap()
        .replace("output = true", "output = true, relative_tolerance = 1e-3");
    assert!(
        file.contains(r#"header = ["u32", "u8[12]"], members = ["f32[3]", "u32", "f32", "u8[12]"]"#),
        "{file}"
    );
    for (name, gain, id) in
        [("close", "3.1001", "i"), ("far", "3.1 * 1.06", "i"), ("misnumbered", "3.1", "i + 1")]
    {
        let shader = format!("#version 450\nlayout(local_size_x = 64) in;\n{}", source(gain, id));
        std::fs::write(path.with_file_name(format!("{name}.comp")), shader).unwrap();
        file += &format!(
            "[[arm]]\nname = '{name}'\npass = [{{ shader = '{name}.comp', bind = ['Hits'], groups = 1 }}]\n"
        );
    }
    std::fs::write(&path, file).unwrap();
    let record = captured.then("verify captured/hit/bench.toml --json").exits(1).json();
    let verdicts: Vec<_> = record["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(|result| &result["verdict"])
        .collect();
    assert_eq!(verdicts, ["verified", "verified", "wrong", "wrong"]);
}
