//! Each thing that a bench file can say, checked against values worked out by hand.

use crate::common::Expect;
use crate::{Project, each, glsl, saved};

const DOUBLE: &str = "@group(0) @binding(0) var<storage, read_write> data: array<u32>;
    @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) { data[id.x] *= 2; }";

#[test]
fn members_land_at_their_reflected_offsets() {
    let shader = glsl(
        "struct Inner { int k; };
        layout(set = 1, binding = 2) uniform Block { float a; vec3 v; float list[2]; mat2 m; Inner inner; } block;
        layout(push_constant) uniform Push { uint n; vec2 w; };
        layout(constant_id = 0) const int BIAS = 0;
        layout(binding = 0) writeonly buffer Out { float o[8]; };
        void main() {
            o = float[](block.a, block.v.z, block.list[1], block.m[1][0], block.inner.k, n, w.y, BIAS + SHIFT);
        }",
    );
    let file = r#"params.n = 6
        buffers.out = { type = "f32", count = 8, output = true, expect = [0.5, 3, 5, 8, -9, 12, 1.5, 13] }
        uniforms.u = { a = 0.5, v = [1, 2, 3], list = [4, 5], m = [[6, 7], [8, 9]], inner.k = -9 }
        [[arm]]
        name = "a"
        [[arm.pass]]
        shader = "a.comp"
        bind = { o = "out", "1.2" = "u" }
        push = { n = "2 * n", w = [0, "n / 4"] }
        constants.BIAS = "n"
        defines.SHIFT = "n + 1"
        groups = 1"#;
    let project = Project::new(&[("bench.toml", file), ("a.comp", &shader)]);
    project.run("verify bench.toml").exits(0);
    let printed = project.run("verify bench.toml --param n=8").exits(1).stdout;
    assert!(printed.contains("out[5] is 16.0, but `expect` has 12.0"), "{printed}");
}

#[test]
fn a_buffer_changed_in_place_is_restored_and_can_be_saved_and_read_again() {
    let file = r#"buffers.data = { type = "u32", count = 4, fill = "sequence", output = true, expect = "twice.bin" }
        arm = [{ name = "a", pass = [{ shader = "a.wgsl", bind = ["data"], threads = 4 }] }]"#;
    let project = Project::new(&[("bench.toml", file), ("a.wgsl", DOUBLE)]);
    project.write("twice.bin", bytemuck::cast_slice(&[0u32, 2, 4, 6]));
    project.run("bench bench.toml --iterations 3 --save-outputs first").exits(0);
    assert_eq!(saved::<u32>(&project, "first/a/data.npy"), [0, 2, 4, 6]);

    let project =
        project.edit("bench.toml", r#"count = 4, fill = "sequence""#, r#"file = "first/a/data.npy""#);
    project.run("verify bench.toml --save-outputs second").exits(1);
    assert_eq!(saved::<u32>(&project, "second/a/data.npy"), [0, 4, 8, 12]);
}

#[test]
fn random_data_follows_the_seed_and_the_range() {
    let file = r#"buffers.data = { type = "i32", count = 64, fill = "random", range = [-8, 8], output = true }
        arm = [{ name = "a", pass = [{ shader = "a.wgsl", bind = ["data"], threads = 64 }] }]"#;
    let project = Project::new(&[("bench.toml", file), ("a.wgsl", DOUBLE)]);
    let [first, again, other] = [1, 1, 2].map(|seed| {
        project
            .run(&format!("verify bench.toml --seed {seed} --save-outputs out"))
            .exits(0);
        saved::<i32>(&project, "out/a/data.npy")
    });
    assert!(first == again && first != other);
    assert!(first.iter().all(|value| (-16..16).contains(value)) && first.iter().any(|value| *value < 0));
}

#[test]
fn a_pass_can_size_the_next_and_order_can_be_ignored() {
    let count = glsl(
        "layout(binding = 0) writeonly buffer A { uint a[4]; }; void main() { a = uint[](9, 3, 1, 1); }",
    );
    let write = glsl(
        "layout(binding = 0) writeonly buffer O { uint o[]; };
        void main() { o[gl_WorkGroupID.x] = packHalf2x16(vec2(7, gl_WorkGroupID.x)); }",
    );
    let file = r#"[buffers]
        arguments = { type = "u32", count = 4 }
        out = { type = "f16", count = 6, output = true, expect = [7, 2, 7, 0, 7, 1], ignore_order = 2 }
        [[arm]]
        name = "a"
        pass = [
            { shader = "count.comp", bind = ["arguments"], groups = 1 },
            { shader = "write.comp", bind = ["out"], indirect = "arguments", indirect_offset = 4 },
        ]"#;
    let project = Project::new(&[("bench.toml", file), ("count.comp", &count), ("write.comp", &write)]);
    project.run("verify bench.toml").exits(0);
    project
        .edit("bench.toml", "ignore_order = 2", "ignore_order = false")
        .run("verify bench.toml")
        .exits(1);
}

#[test]
fn arms_that_write_nothing_do_not_agree() {
    let shader = glsl(
        "layout(binding = 0) writeonly buffer O { uint o[]; }; void main() { if (gl_WorkGroupID.x > 5) o[0] = 1; }",
    );
    let file = r#"buffers.out = { type = "u32", count = 4, output = true }
        arm = [
            { name = "a", pass = [{ shader = "a.comp", bind = ["out"], groups = 1 }] },
            { name = "b", pass = [{ shader = "a.comp", bind = ["out"], groups = 2 }] },
        ]"#;
    let project = Project::new(&[("bench.toml", file), ("a.comp", &shader)]);
    let record = project.run("bench bench.toml --json").exits(1).json();
    assert_eq!(each(&record, "verdict"), ["wrong"; 2]);
    assert!(each(&record, "failure")[0].starts_with("out[0] was never written"));
}

#[test]
fn a_png_goes_through_a_sampler_and_comes_back() {
    let shader = "@group(0) @binding(0) var source: texture_2d<f32>;
        @group(0) @binding(1) var wrap: sampler;
        @group(0) @binding(2) var shifted: texture_storage_2d<rgba8unorm, write>;
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
            textureStore(shifted, id.xy, textureSampleLevel(source, wrap, vec2((f32(id.x) + 1.5) / 2, 0.5), 0));
        }";
    let file = r#"images.source = { file = "in.png" }
        images.shifted = { size = [2, 1], output = true, expect = "shifted.raw" }
        samplers.wrap = { address = "repeat" }
        arm = [{ name = "a", pass = [{ shader = "a.wgsl", bind = ["source", "wrap", "shifted"], threads = 2 }] }]"#;
    let project = Project::new(&[("bench.toml", file), ("a.wgsl", shader)]);
    let mut encoder = png::Encoder::new(std::fs::File::create(project.path("in.png")).unwrap(), 2, 1);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header().unwrap().write_image_data(&[1, 2, 3, 4, 5, 6]).unwrap();
    project.write("shifted.raw", [4, 5, 6, 255, 1, 2, 3, 255]);
    project.run("verify bench.toml --save-outputs out").exits(0);

    let project =
        project
            .edit("bench.toml", "shifted.raw", "out/a/shifted.png")
            .edit("bench.toml", "repeat", "clamp");
    let printed = project.run("verify bench.toml").exits(1).stdout;
    assert!(printed.contains("shifted[x=1, y=0].r is 4/255, but out/a/shifted.png has 1/255"), "{printed}");
}

#[test]
fn spirv_runs_and_an_impossible_subgroup_size_is_skipped() {
    let shader = glsl("layout(binding = 0) writeonly buffer O { uint o; }; void main() { o = 7; }");
    let file = r#"params.wave = [8, 128]
        buffers.out = { type = "u32", count = 1, output = true, expect = 7 }
        arm = [{ name = "a", pass = [{ shader = "a.spv", bind = ["out"], groups = 1, subgroup_size = "wave" }] }]"#;
    let project = Project::new(&[("bench.toml", file), ("a.comp", &shader.replace("x = 1", "x = 8"))]);
    std::process::Command::new("glslc")
        .args(["-O", "a.comp"])
        .current_dir(project.path(""))
        .exits(0);
    let record = project.run("verify bench.toml --json --arms a").exits(0).json();
    assert_eq!(each(&record, "arm"), ["a:wave=8"]);
    assert_eq!(record["skipped"][0]["arm"], "a:wave=128");
}

#[test]
fn wgsl_may_use_one_type_in_a_buffer_and_in_workgroup_memory() {
    let shader = "struct Pair { a: u32, b: array<u32, 2> }
        @group(0) @binding(0) var<storage, read_write> data: array<Pair, 2>;
        var<workgroup> staged: array<Pair, 2>;
        @compute @workgroup_size(1) fn main() {
            staged = data;
            staged[1].b[0] += 10;
            data[0] = workgroupUniformLoad(&staged[1]);
            data[1] = staged[0];
        }";
    let file = r#"buffers.data = { type = "u32", count = 6, fill = "sequence", output = true, expect = [3, 14, 5, 0, 1, 2] }
        arm = [{ name = "a", pass = [{ shader = "a.wgsl", bind = ["data"], groups = 1 }] }]"#;
    Project::new(&[("bench.toml", file), ("a.wgsl", shader)])
        .run("verify bench.toml")
        .exits(0);
}

#[test]
fn a_workgroup_size_that_was_left_at_one_thread_gets_a_warning() {
    let shader = "#version 450
        layout(local_size_x_id = 0) in;
        layout(binding = 0) writeonly buffer Out { uint words[]; };
        void main() { words[gl_GlobalInvocationID.x] = 7; }";
    let file = r#"buffers.out = { type = "u32", count = 64, output = true, expect = 7 }
        arm = [{ name = "a", pass = [{ shader = "a.comp", bind = ["out"], threads = 64 }] }]"#;
    let project = Project::new(&[("bench.toml", file), ("a.comp", shader)]);
    let is_warned =
        |project: &Project| project.passes("verify").to_string().contains("workgroups of 1 thread");
    assert!(is_warned(&project));
    assert!(!is_warned(&project.edit("bench.toml", "threads", "constants = { 0 = 32 }, threads")));
}
