//! Lifting draws, from the middle of a render pass too, and the choice that a bare `--lift NAME` makes.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks, reason = "the validation layer checks these calls")]

use std::path::Path;
use std::process::Command;

use ash::vk;

use crate::common::Expect;
use crate::gpu::{COMPUTE, Gpu, Recipe, STORAGE, binding};
use crate::three_draws::{PICTURE, PassStyle, Scene, SceneOptions};
use crate::{Captured, capture, program, validated};

fn scene_program(options: SceneOptions) -> Command {
    validated(program(|| {
        let gpu = Gpu::open();
        let scene = Scene::new(&gpu, options);
        scene.render(|commands| scene.draw_all(commands));
    }))
}

/// Asserts that a lift stops verifying once `old` is replaced by `new` in its bench file.
#[track_caller]
fn assert_needed(captured: &Captured, name: &str, old: &str, new: &str) {
    let text = std::fs::read_to_string(captured.path(format!("captured/{name}/bench.toml"))).unwrap();
    assert!(text.contains(old), "no `{old}` in:\n{text}");
    let edited = format!("captured/{name}/edited.toml");
    std::fs::write(captured.path(&edited), text.replace(old, new)).unwrap();
    captured.then("verify").arg(edited).exits(1);
}

/// Lifts the scene's three draws, and asserts that the program's picture is as it is with no layer.
fn lift_scene(options: SceneOptions) -> Captured {
    let mut program = scene_program(options);
    let captured = capture("--lift all", &program, 0);
    let alone = tempfile::tempdir().unwrap();
    program.current_dir(alone.path()).exits(0);
    assert!(
        std::fs::read(alone.path().join(PICTURE)).unwrap() == std::fs::read(captured.path(PICTURE)).unwrap()
    );

    for name in ["sky", "mesh", "strip"] {
        let lifted = captured.named("lifted", name);
        assert_eq!(lifted["notices"].as_array().unwrap().len(), 0, "{lifted}");
        captured.verifies(lifted);
    }
    for (earlier, later) in [("sky", "mesh"), ("mesh", "strip")] {
        let left = captured.words(&format!("captured/{earlier}/target.expect.bin"));
        assert!(left == captured.words(&format!("captured/{later}/target.bin")), "{later}");
    }
    captured
}

#[test]
fn a_draw_in_the_middle_of_a_render_pass_needs_all_that_is_lifted() {
    let captured = lift_scene(SceneOptions::new(PassStyle::Object));
    assert!(captured.words("captured/strip/target.expect.bin") == captured.words(PICTURE));
    captured.then("verify --validate captured/mesh/bench.toml").exits(0);
    for key in
        ["viewport", "scissor", "blend_constant", "write_mask", "depth_bias", "base_vertex", "first_instance"]
    {
        assert_needed(&captured, "mesh", &format!("\n{key} = "), "\n# ");
    }
    assert_needed(&captured, "mesh", "y_up = true", "y_up = false");
    assert_needed(&captured, "mesh", "\"bgbg\"", "\"rgba\"");
    assert_needed(&captured, "mesh", "lod_bias = -2", "lod_bias = 2");
    assert_needed(&captured, "mesh", "SCALE = 1.25", "SCALE = 0.75");
    assert_needed(&captured, "strip", ", stencil_file = \"depth.stencil.bin\"", "");
    assert_needed(&captured, "mesh", "\nstencil = { compare = \"always", "\nstencil = { compare = \"never");
    assert_needed(&captured, "strip", "first_vertex = 2", "");
    assert_needed(&captured, "strip", "file = \"depth.bin\"", "fill = 1");
}

#[test]
fn an_indirect_draw_lifts_under_dynamic_rendering() {
    let captured = lift_scene(SceneOptions { is_indirect: true, ..SceneOptions::new(PassStyle::Dynamic) });
    assert!(captured.words("captured/strip/target.expect.bin") == captured.words(PICTURE));
}

/// Asserts that the mean of the last draw's samples is the picture that the program resolved.
fn lift_multisampled_scene(style: PassStyle) {
    let captured =
        lift_scene(SceneOptions { samples: vk::SampleCountFlags::TYPE_4, ..SceneOptions::new(style) });
    let samples = std::fs::read(captured.path("captured/strip/target.expect.bin")).unwrap();
    let picture = std::fs::read(captured.path(PICTURE)).unwrap();
    let mut edges = 0;
    for (index, &resolved) in picture.iter().enumerate() {
        let values = [0, 1, 2, 3].map(|sample| f64::from(samples[sample * picture.len() + index]));
        assert!(
            (values.iter().sum::<f64>() / 4.0 - f64::from(resolved)).abs() <= 1.0,
            "{values:?} {resolved}"
        );
        edges += usize::from(values != [values[0]; 4]);
    }
    assert!(edges > 100, "{edges}");
}

#[test]
fn each_sample_of_a_transient_target_is_lifted() {
    lift_multisampled_scene(PassStyle::Object);
}

#[test]
fn each_sample_is_lifted_under_dynamic_rendering() {
    lift_multisampled_scene(PassStyle::Dynamic);
}

#[test]
fn reading_samples_leaves_the_programs_dispatches_alone() {
    let program = validated(program(|| unsafe {
        let gpu = Gpu::open();
        let source = "layout(set = 1, binding = 0) buffer Words { uint words[]; };
            void main() { words[gl_GlobalInvocationID.x] += 1; }";
        let kernel = gpu.kernel(
            "add",
            source,
            Recipe { sets: &[&[], &[binding(0, STORAGE, 1)]], ..Recipe::default() },
        );
        let words = gpu.buffer([0; 64]);
        let set = gpu.set(kernel.sets[1]);
        let whole = [words.whole()];
        let write = vk::WriteDescriptorSet::default()
            .dst_set(set)
            .descriptor_type(STORAGE)
            .buffer_info(&whole);
        gpu.device.update_descriptor_sets(&[write], &[]);
        let scene = Scene::new(
            &gpu,
            SceneOptions { samples: vk::SampleCountFlags::TYPE_4, ..SceneOptions::new(PassStyle::Object) },
        );
        let picture = gpu.buffer([0; 64 * 64]);
        gpu.run(|commands| {
            gpu.device.cmd_bind_pipeline(commands, COMPUTE, kernel.raw);
            gpu.device
                .cmd_bind_descriptor_sets(commands, COMPUTE, kernel.layout, 1, &[set], &[]);
            gpu.dispatch(commands);
            scene.record(commands, picture.raw, |commands| scene.draw_sky(commands));
            gpu.dispatch(commands);
        });
        assert_eq!(words.words(), [2; 64]);
    }));
    let captured = capture("--lift sky", &program, 0);
    captured.verifies(captured.named("lifted", "sky"));
}

#[test]
fn samples_are_not_read_where_a_dispatch_would_leave_a_trace() {
    let program = validated(program(|| unsafe {
        let gpu = Gpu::open();
        let scene = Scene::new(
            &gpu,
            SceneOptions { samples: vk::SampleCountFlags::TYPE_4, ..SceneOptions::new(PassStyle::Dynamic) },
        );
        let picture = gpu.buffer([0; 64 * 64]);
        let info = vk::QueryPoolCreateInfo::default()
            .query_type(vk::QueryType::PIPELINE_STATISTICS)
            .pipeline_statistics(vk::QueryPipelineStatisticFlags::COMPUTE_SHADER_INVOCATIONS)
            .query_count(1);
        let pool = gpu.keep(gpu.device.create_query_pool(&info, None), ash::Device::destroy_query_pool);
        gpu.device.reset_query_pool(pool, 0, 1);
        let kernel = gpu.adder("add", 1);
        gpu.run(|commands| {
            gpu.device.cmd_begin_query(commands, pool, 0, vk::QueryControlFlags::empty());
            scene.record(commands, picture.raw, |commands| scene.draw_sky(commands));
            gpu.device.cmd_end_query(commands, pool, 0);
            gpu.bind(commands, &kernel, &[picture.whole()]);
            scene.record(commands, picture.raw, |commands| scene.draw_strip(commands));
            gpu.dispatch(commands);
        });
        let mut invocations = [1u32];
        gpu.device
            .get_query_pool_results(pool, 0, &mut invocations, vk::QueryResultFlags::WAIT)
            .unwrap();
        assert_eq!(invocations, [0]);
    }));
    let captured = capture("--lift all", &program, 0);
    for name in ["sky", "strip"] {
        assert!(
            captured.named("lifted", name)["reason"]
                .as_str()
                .unwrap()
                .contains("takes a dispatch")
        );
    }
}

#[test]
fn vkcubes_draw_verifies_against_its_swapchain_and_a_planted_change_is_caught() {
    let vkcube = Path::new(&std::env::var_os("CLIENT_BIN").unwrap()).join("vkcube");
    let mut cube = Command::new("xvfb-run");
    cube.arg("-a").arg(vkcube).args(["--c", "30"]);
    let captured = capture("--lift main --lift main#25", &validated(cube), 0);
    for lifted in captured.list("lifted") {
        captured.verifies(lifted);
    }
    let [early, late] =
        ["main", "main.call25"].map(|name| captured.words(&format!("captured/{name}/target.expect.bin")));
    assert!(early != late, "the cube turns");
    captured
        .then("bench --validate --iterations 3 captured/main/bench.toml")
        .exits(0);

    // The last component of the light's direction.
    let mut module = captured.words("captured/main/fragment.spv");
    *module.iter_mut().find(|word| **word == 0.707f32.to_bits()).unwrap() = 0.69f32.to_bits();
    std::fs::write(captured.path("captured/main/fragment.spv"), bytemuck::cast_slice(&module)).unwrap();
    let said = captured.then("verify captured/main/bench.toml").exits(1).stdout;
    assert!(said.contains("is wrong: target["), "{said}");
}

#[test]
fn a_bare_name_takes_the_draw_that_changes_the_most() {
    let program = validated(program(|| {
        let gpu = Gpu::open();
        let scene = Scene::new(&gpu, SceneOptions::new(PassStyle::Dynamic));
        // The largest draw comes after the first calls, which are copied whatever their sizes.
        for instances in [0, 1, 1, 1, 1, 1, 1, 1, 1, 2, 3, 1] {
            scene.render(|commands| scene.draw_mesh(commands, instances));
        }
    }));
    let captured = capture("--lift mesh --lift mesh#2 --lift mesh#1", &program, 2);
    let [largest, empty, second] = captured.list("lifted") else { panic!("{}", captured.said.stdout) };
    assert!(largest["call"] == 11 && largest["path"] == "captured/mesh/bench.toml", "{largest}");
    assert!(empty["reason"].as_str().unwrap().contains("no instances"), "{empty}");
    assert_eq!(second["path"], "captured/mesh.call2/bench.toml");
    captured.verifies(largest);

    let too_late = capture("--lift all#99", &program, 0);
    assert!(too_late.said.stdout.contains("its last call was number 12"), "{}", too_late.said.stdout);
}

/// The third shape does a thousand times the work of all the other calls, whatever the machine's load.
#[test]
fn a_bare_name_takes_a_dispatch_of_the_costliest_shape() {
    let program = validated(program(|| unsafe {
        let gpu = Gpu::open();
        let source = "layout(binding = 0) buffer Words { uint words[]; };
            void main() {
                uint hash = words[gl_GlobalInvocationID.x];
                for (uint i = 0; i < (gl_NumWorkGroups.x == 3 ? 400000 : 1); i++) hash = (hash ^ (hash >> 15)) * 2654435761u + i;
                words[gl_GlobalInvocationID.x] = hash;
            }";
        let kernel =
            gpu.kernel("hash", source, Recipe { sets: &[&[binding(0, STORAGE, 1)]], ..Recipe::default() });
        let words = gpu.buffer(0..512);
        gpu.run(|commands| {
            gpu.bind(commands, &kernel, &[words.whole()]);
            for groups in [1, 1, 1, 8, 8, 8, 3, 1, 3, 8, 3, 3, 3, 3] {
                gpu.device.cmd_dispatch(commands, groups, 1, 1);
                gpu.barrier(commands, &[]);
            }
        });
    }));
    let captured = capture("--lift hash", &program, 0);
    let lifted = captured.named("lifted", "hash");
    assert_eq!(lifted["call"], 7, "{lifted}");
    assert!(
        std::fs::read_to_string(captured.path("captured/hash/bench.toml"))
            .unwrap()
            .contains("groups = [3, 1, 1]")
    );
    captured.verifies(lifted);
}

#[test]
fn a_draw_that_cannot_be_lifted_is_named_with_the_reason_and_still_counts() {
    let program = validated(program(|| unsafe {
        let gpu = Gpu::open();
        let two_subpasses = Scene::new(&gpu, SceneOptions::new(PassStyle::TwoSubpasses));
        two_subpasses.render(|commands| two_subpasses.draw_sky(commands));

        let scene = Scene::new(&gpu, SceneOptions::new(PassStyle::Object));
        let info = vk::QueryPoolCreateInfo::default()
            .query_type(vk::QueryType::OCCLUSION)
            .query_count(1);
        let pool = gpu.keep(gpu.device.create_query_pool(&info, None), ash::Device::destroy_query_pool);
        gpu.device.reset_query_pool(pool, 0, 1);
        let two_draws = gpu.buffer([3, 1, 0, 0, 3, 1, 0, 0]);
        scene.render(|commands| {
            gpu.device.cmd_begin_query(commands, pool, 0, vk::QueryControlFlags::empty());
            scene.draw_mesh(commands, 3);
            gpu.device.cmd_end_query(commands, pool, 0);
            scene.draw_strip(commands);
            gpu.device.cmd_draw_indirect(commands, two_draws.raw, 0, 2, 16);
            scene.draw_mesh(commands, 2);
        });
    }));
    let captured = capture("--lift sky --lift mesh#1 --lift mesh#2 --lift strip#2", &program, 2);
    for expected in [
        "--lift sky: not lifted, since its render pass has several subpasses",
        "--lift mesh#1: not lifted, since a query is active",
        "--lift strip#2: not lifted, since its command makes several draws",
    ] {
        assert!(captured.said.stderr.contains(expected), "no `{expected}` in:\n{}", captured.said.stderr);
    }
    captured.verifies(
        captured
            .list("lifted")
            .iter()
            .find(|lifted| lifted["path"].is_string())
            .unwrap(),
    );
}
