//! Every way to give a dispatch its data, and what cannot be lifted.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks, reason = "the validation layer checks these calls")]

use ash::vk::{self, DescriptorType as Kind};
use serde_json::json;

use crate::common::Expect;
use crate::gpu::{COMPUTE, Gpu, Recipe, STORAGE, binding};
use crate::{capture, capturing, program, validated};

const STAGE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;

fn template(
    gpu: &Gpu,
    info: vk::DescriptorUpdateTemplateCreateInfo,
    kind: Kind,
    count: u32,
) -> vk::DescriptorUpdateTemplate {
    let entry = vk::DescriptorUpdateTemplateEntry::default()
        .descriptor_type(kind)
        .descriptor_count(count);
    let entries = [entry.stride(size_of::<vk::DescriptorBufferInfo>())];
    let made = unsafe {
        gpu.device
            .create_descriptor_update_template(&info.descriptor_update_entries(&entries), None)
    };
    gpu.keep(made, ash::Device::destroy_descriptor_update_template)
}

/// Takes something from each kind of descriptor. Its output aliases one of its inputs.
#[expect(clippy::too_many_lines, reason = "it sets up and records one Vulkan program")]
fn mixer() {
    let source = "layout(constant_id = 0) const uint STEP = 0;
        layout(constant_id = 1) const float LIMIT = 0;
        layout(constant_id = 2) const bool IS_ON = false;
        layout(push_constant) uniform Push { int shift; float scale; uvec2 pair; } push;
        layout(set = 0, binding = 0) writeonly buffer Result { uint result[]; };
        layout(set = 0, binding = 1) readonly buffer Same { uint same[]; };
        layout(set = 1, binding = 0) uniform Moved { uint moved; };
        layout(set = 1, binding = 1) readonly buffer Slid { uint slid[]; };
        layout(set = 1, binding = 2) uniform usamplerBuffer texels;
        layout(set = 1, binding = 3) uniform Inline { uint within; };
        layout(set = 2, binding = 0) readonly buffer Many { uint words[]; } many[2];
        layout(set = 2, binding = 1) readonly buffer Copied { uint copied[]; };
        layout(set = 2, binding = 2) buffer Unused { uint unused[]; };
        void main() {
            uint i = gl_GlobalInvocationID.x;
            uint sum = same[i] + moved + slid[i] + texelFetch(texels, int(i)).g + within + many[0].words[i] * many[1].words[i] + copied[i];
            result[i] = IS_ON ? sum + STEP + uint(min(push.scale * 4, LIMIT)) + push.pair.y + uint(-push.shift) : 0;
        }";
    let gpu = Gpu::open();
    let moving = [
        (Kind::UNIFORM_BUFFER_DYNAMIC, 1),
        (Kind::STORAGE_BUFFER_DYNAMIC, 1),
        (Kind::UNIFORM_TEXEL_BUFFER, 1),
        (Kind::INLINE_UNIFORM_BLOCK, 16),
    ];
    let moving: Vec<_> = (0..)
        .zip(moving)
        .map(|(number, (kind, count))| binding(number, kind, count))
        .collect();
    let recipe = Recipe {
        sets: &[
            &[binding(0, STORAGE, 1), binding(1, STORAGE, 1)],
            &moving,
            &[binding(0, STORAGE, 2), binding(1, STORAGE, 1), binding(2, STORAGE, 1)],
        ],
        constants: &[7, f32::INFINITY.to_bits(), vk::TRUE],
        subgroup_size: Some(gpu.subgroup_size),
        stage_flags: vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS,
        ..Recipe::default()
    };
    let kernel = gpu.kernel("mix it/#", source, recipe);
    let arena = gpu.buffer(0..256);
    let data = gpu.buffer(1000..2024);
    let counts = gpu.buffer([0, 1, 1, 1]);
    let result = gpu.alias(arena, 64, 128);
    let [first, second, spare] = [1, 2, 2].map(|number| gpu.set(kernel.sets[number]));
    unsafe {
        let info = vk::BufferViewCreateInfo::default()
            .buffer(gpu.buffer(0..128).raw)
            .format(vk::Format::R16G16_UINT)
            .offset(256)
            .range(vk::WHOLE_SIZE);
        let view = [gpu.keep(gpu.device.create_buffer_view(&info, None), ash::Device::destroy_buffer_view)];
        let uniform = [data.part(256, 16)];
        let storage = [data.part(0, 256)];
        let other = [data.part(3072, 256)];
        let mut inline = vk::WriteDescriptorSetInlineUniformBlock::default().data(&[9; 16]);
        let write = |set, number, kind| {
            vk::WriteDescriptorSet::default()
                .dst_set(set)
                .dst_binding(number)
                .descriptor_type(kind)
        };
        let info = vk::DescriptorUpdateTemplateCreateInfo::default().descriptor_set_layout(kernel.sets[2]);
        // The third runs on into the next binding, where the copy then replaces it.
        let three = [data.part(2048, 256), data.part(2304, 256), data.part(2560, 256)];
        gpu.device.update_descriptor_set_with_template(
            second,
            template(&gpu, info, STORAGE, 3),
            three.as_ptr().cast(),
        );
        let writes = [
            write(first, 0, Kind::UNIFORM_BUFFER_DYNAMIC).buffer_info(&uniform),
            write(first, 1, Kind::STORAGE_BUFFER_DYNAMIC).buffer_info(&storage),
            write(first, 2, Kind::UNIFORM_TEXEL_BUFFER).texel_buffer_view(&view),
            write(first, 3, Kind::INLINE_UNIFORM_BLOCK)
                .descriptor_count(16)
                .push_next(&mut inline),
            write(spare, 2, STORAGE).buffer_info(&other),
        ];
        gpu.device.update_descriptor_sets(&writes, &[]);
        let copy = vk::CopyDescriptorSet::default()
            .src_set(spare)
            .src_binding(2)
            .dst_set(second)
            .dst_binding(1)
            .descriptor_count(1);
        gpu.device.update_descriptor_sets(&[], &[copy]);
        let info = vk::DescriptorUpdateTemplateCreateInfo::default()
            .template_type(vk::DescriptorUpdateTemplateType::PUSH_DESCRIPTORS_KHR);
        let pushed =
            template(&gpu, info.pipeline_bind_point(COMPUTE).pipeline_layout(kernel.layout), STORAGE, 1);
        gpu.run(|commands| {
            gpu.bind(commands, &kernel, &[data.whole(), arena.part(0, 512)]);
            gpu.push.cmd_push_descriptor_set_with_template(
                commands,
                pushed,
                kernel.layout,
                0,
                [result.whole()].as_ptr().cast(),
            );
            gpu.device.cmd_bind_descriptor_sets(
                commands,
                COMPUTE,
                kernel.layout,
                1,
                &[first, second],
                &[512, 1024],
            );
            gpu.device.cmd_push_constants(
                commands,
                kernel.layout,
                STAGE,
                8,
                bytemuck::cast_slice(&[5u32, 6]),
            );
            gpu.device.cmd_push_constants(
                commands,
                kernel.layout,
                STAGE,
                0,
                bytemuck::cast_slice(&[-3i32 as u32, 0.6f32.to_bits()]),
            );
            gpu.device.cmd_dispatch_indirect(commands, counts.raw, 4);
            gpu.barrier(commands, &[]);
        });
    }
    assert_eq!(result.words()[1], 1 + 1192 + 1257 + 0x0909_0909 + 1513 * 1577 + 1769 + 7 + 2 + 6 + 3);
}

#[test]
fn each_kind_of_descriptor_is_followed_and_aliases_stay_aliased() {
    let captured = capture("--save out --lift all", &validated(program(mixer)), 0);
    let lifted = captured.named("lifted", "mix it/#");
    captured.verifies(lifted);
    let file: toml::Table = std::fs::read_to_string(captured.path(lifted["path"].as_str().unwrap()))
        .unwrap()
        .parse()
        .unwrap();
    let pass = serde_json::to_value(&file["arm"][0]["pass"][0]).unwrap();
    assert_eq!(
        [&pass["bind"]["0.0"], &pass["bind"]["0.1"], &pass["bind"]["2.2"]],
        [&json!("result[64:192]"), &json!("result[0:128]"), &json!(null)]
    );
    assert_eq!(pass["push"], json!({"shift": -3, "scale": 0.6, "pair": [5, 6]}));
    assert_eq!(
        [&pass["groups"], &pass["full_subgroups"], &pass["constants"]["STEP"]],
        [&json!([1, 1, 1]), &json!(true), &json!(7)]
    );
    assert_eq!(pass["subgroup_size"], captured.named("pipelines", "mix it/#")["subgroup_size"]);
    assert!(lifted["command"].as_str().unwrap().ends_with("--no-robust"));

    // The saved list has the real constants, and a target with other subgroups still takes it.
    let saved = captured
        .then("stats out/variants.toml --target live,gfx1036 --json")
        .exits(0)
        .json();
    let [live, offline] = [0, 1].map(|index| &saved["pipelines"][index]);
    assert_eq!(
        [&live["constants"], &live["full_subgroups"]],
        [&json!({"STEP": "7", "LIMIT": "inf", "IS_ON": "true"}), &json!(true)]
    );
    assert!(
        offline["notes"].to_string().contains("the usual subgroups")
            == (live["subgroup_size"].as_u64() < Some(32))
    );
}

/// Reads all the levels of one layer of an image but the last, through a sampler that is in the layout, and writes the last.
#[test]
#[expect(clippy::too_many_lines, reason = "it sets up and records one Vulkan program")]
fn levels_and_layers_of_an_image_are_lifted() {
    let program = program(|| unsafe {
        let source = "layout(set = 1, binding = 0) uniform sampler2D chain;
            layout(set = 1, binding = 1, rgba16f) writeonly uniform image2D last;
            void main() {
                ivec2 at = ivec2(gl_LocalInvocationIndex % 8, gl_LocalInvocationIndex / 8);
                imageStore(last, at, textureLod(chain, vec2(at) / 4 - 0.5, 0) + 2 * textureLod(chain, vec2(0.5), 1));
            }";
        let gpu = Gpu::open();
        let info = vk::SamplerCreateInfo::default()
            .max_lod(4.0)
            .address_mode_u(vk::SamplerAddressMode::CLAMP_TO_BORDER);
        let sampler = [gpu.keep(
            gpu.device.create_sampler(&info.address_mode_v(info.address_mode_u), None),
            ash::Device::destroy_sampler,
        )];
        let set = [
            binding(0, Kind::COMBINED_IMAGE_SAMPLER, 1).immutable_samplers(&sampler),
            binding(1, Kind::STORAGE_IMAGE, 1),
        ];
        let kernel = gpu.kernel("reduce", source, Recipe { sets: &[&[], &set], ..Recipe::default() });
        let format = vk::Format::R16G16B16A16_SFLOAT;
        let usage =
            vk::ImageUsageFlags::SAMPLED | vk::ImageUsageFlags::STORAGE | vk::ImageUsageFlags::TRANSFER_DST;
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(format)
            .usage(usage)
            .samples(vk::SampleCountFlags::TYPE_1);
        let info = info
            .extent(vk::Extent3D { width: 64, height: 64, depth: 1 })
            .mip_levels(4)
            .array_layers(2);
        let image = gpu.image(&info);
        let levels = |base_mip_level, level_count| vk::ImageSubresourceRange {
            aspect_mask: vk::ImageAspectFlags::COLOR,
            base_mip_level,
            level_count,
            base_array_layer: 1,
            layer_count: 1,
        };
        let general = vk::ImageLayout::GENERAL;
        let readable = vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL;
        let set = gpu.set(kernel.sets[1]);
        for (number, kind, range, layout) in [
            (0, Kind::COMBINED_IMAGE_SAMPLER, levels(1, 2), readable),
            (1, Kind::STORAGE_IMAGE, levels(3, 1), general),
        ] {
            let info = vk::ImageViewCreateInfo::default()
                .image(image)
                .view_type(vk::ImageViewType::TYPE_2D)
                .format(format)
                .subresource_range(range);
            let view = gpu.keep(gpu.device.create_image_view(&info, None), ash::Device::destroy_image_view);
            let given = [vk::DescriptorImageInfo::default().image_view(view).image_layout(layout)];
            gpu.device.update_descriptor_sets(
                &[vk::WriteDescriptorSet::default()
                    .dst_set(set)
                    .dst_binding(number)
                    .descriptor_type(kind)
                    .image_info(&given)],
                &[],
            );
        }
        let all = vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE;
        let change = vk::ImageMemoryBarrier::default()
            .image(image)
            .src_access_mask(all)
            .dst_access_mask(all);
        gpu.run(|commands| {
            gpu.barrier(commands, &[change.subresource_range(levels(0, 4)).new_layout(general)]);
            for level in 0..4 {
                gpu.device.cmd_clear_color_image(
                    commands,
                    image,
                    general,
                    &vk::ClearColorValue { float32: [level as f32; 4] },
                    &[levels(level, 1)],
                );
            }
            gpu.barrier(
                commands,
                &[change.subresource_range(levels(1, 2)).old_layout(general).new_layout(readable)],
            );
            gpu.bind(commands, &kernel, &[]);
            gpu.device
                .cmd_bind_descriptor_sets(commands, COMPUTE, kernel.layout, 1, &[set], &[]);
            gpu.dispatch(commands);
        });
    });
    let captured = capture("--lift reduce", &validated(program), 0);
    captured.verifies(captured.named("lifted", "reduce"));
    let values = |file| {
        captured
            .words(file)
            .into_iter()
            .map(|word| half::f16::from_bits(word as u16).to_f32() as u32)
            .collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(
        ["chain", "last", "last.expect"].map(|name| values(format!("captured/reduce/{name}.bin").leak())
            .into_iter()
            .collect::<Vec<_>>()),
        [&[1, 2][..], &[3], &[4, 5]]
    );
}

#[test]
#[expect(clippy::too_many_lines, reason = "it sets up and records one Vulkan program")]
fn pointers_are_followed_from_push_constants_and_refused_inside_buffers() {
    let program = validated(program(|| {
        let types = "layout(buffer_reference) readonly buffer From { uint words[]; };
            layout(buffer_reference) buffer To { uint words[]; };";
        let direct = "layout(push_constant) uniform Push { From from; To to; From unused; };
            void main() { to.words[gl_GlobalInvocationID.x] = 2 * from.words[gl_GlobalInvocationID.x]; }";
        let stored = "layout(binding = 0) buffer Table { uint result; From from; };
            void main() { result = from.words[3]; }";
        let bindless = "layout(set = 1, binding = 0) buffer Any { uint words[]; } any[4];
            void main() { any[0].words[0] = 1; }";
        let gpu = Gpu::open();
        let [from, to] = [gpu.buffer(0..128), gpu.buffer([0; 64])];
        let [there, back] = [from, to].map(|buffer| gpu.address(buffer));
        let table = gpu.buffer([0, 0, there as u32, (there >> 32) as u32]);
        let direct = gpu.kernel("direct", &[types, direct].concat(), Recipe::default());
        let stored = gpu.kernel(
            "stored",
            &[types, stored].concat(),
            Recipe { sets: &[&[binding(0, STORAGE, 1)]], ..Recipe::default() },
        );
        let recipe = Recipe {
            sets: &[&[], &[binding(0, STORAGE, 4)]],
            flags: vk::DescriptorBindingFlags::PARTIALLY_BOUND,
            ..Recipe::default()
        };
        let bindless = gpu.kernel("bindless", bindless, recipe);
        let one = [table.whole()];
        gpu.run(|commands| unsafe {
            gpu.bind(commands, &direct, &[]);
            gpu.device.cmd_push_constants(
                commands,
                direct.layout,
                STAGE,
                0,
                bytemuck::cast_slice(&[there + 64, back, 0]),
            );
            gpu.dispatch(commands);
            gpu.bind(commands, &stored, &one);
            gpu.dispatch(commands);
            let set = gpu.set(bindless.sets[1]);
            gpu.device.update_descriptor_sets(
                &[vk::WriteDescriptorSet::default()
                    .dst_set(set)
                    .descriptor_type(STORAGE)
                    .buffer_info(&one)],
                &[],
            );
            gpu.bind(commands, &bindless, &[]);
            gpu.device
                .cmd_bind_descriptor_sets(commands, COMPUTE, bindless.layout, 1, &[set], &[]);
            gpu.dispatch(commands);
        });
    }));
    let captured = capture("--lift all", &program, 0);
    captured.verifies(captured.named("lifted", "direct"));
    assert_eq!(
        captured.words("captured/direct/to.expect.bin"),
        (16..80).map(|word| 2 * word).collect::<Vec<_>>()
    );
    for (name, why) in
        [("stored", "has pointers stored inside it"), ("bindless", "set 1 binding 0 is a partly bound array")]
    {
        assert!(
            captured.named("lifted", name)["reason"].as_str().unwrap().contains(why)
                && captured.said.stdout.contains(why)
        );
        assert!(!captured.path("captured").join(name).exists());
    }
    // What was asked for by name has to be done.
    let refused = capture("--lift stored --lift direct#2 --lift drect", &program, 2).said;
    refused.complains_of(&[
        "stored: not lifted",
        "its last call was number 1",
        "drect: no pipeline has that name",
    ]);
}

#[test]
fn lifted_data_has_a_limit_and_an_idle_dispatch_a_notice() {
    let program = program(|| {
        let gpu = Gpu::open();
        gpu.add("idle", 0, 1);
        let kernel = gpu.adder("large", 1);
        let words = gpu.buffer(0..1 << 18);
        gpu.run(|commands| {
            gpu.bind(commands, &kernel, &[words.whole()]);
            gpu.dispatch(commands);
        });
    });
    let captured = capture("--lift all --lift-limit 1", &program, 0);
    assert!(
        captured.named("lifted", "large")["reason"]
            .as_str()
            .unwrap()
            .contains("would pass the limit of 1 MiB")
    );
    assert!(
        captured.named("lifted", "idle")["notices"][0]
            .as_str()
            .unwrap()
            .contains("an arm that does nothing would pass")
    );
    captured.ran("large", 1);
}

#[test]
fn a_second_capture_keeps_a_bench_file_that_has_been_worked_on() {
    let program = program(|| _ = Gpu::open().add("add", 1, 1));
    let captured = capture("--lift add", &program, 0);
    let again = || {
        capturing(captured.folder.path(), "--lift add", &program).exits(0);
        crate::read(captured.folder.path())["lifted"][0]["path"].clone()
    };
    assert_eq!(again(), "captured/add/bench.toml");
    let path = captured.path("captured/add/bench.toml");
    let rival = "[[arm]]\nname = 'other'\npass = [{ shader = 'kernel.spv', constants = { STEP = 2 }, bind = ['words'], groups = 1 }]\n";
    let edited = std::fs::read_to_string(&path).unwrap() + rival;
    std::fs::write(&path, &edited).unwrap();
    assert_eq!(again(), "captured/add.2/bench.toml");
    assert_eq!(std::fs::read_to_string(&path).unwrap(), edited);
    assert!(
        captured
            .then("verify captured/add/bench.toml")
            .exits(1)
            .stdout
            .contains("other is WRONG")
    );
}
