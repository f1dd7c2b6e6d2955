//! Draws: over a whole target, and of a pass's own vertices.

use crate::common::{Expect, vkarms};
use crate::{Project, each};

#[test]
fn uv_runs_from_the_top_left_in_every_language() {
    let glsl = "#version 450
        layout(location = 0) in vec2 uv; layout(location = 0) out vec4 c;
        void main() { c = vec4(uv, gl_FrontFacing, 1); }";
    let hlsl = "float4 main(float4 at : SV_Position, float2 uv : TEXCOORD0, bool front : SV_IsFrontFace) : SV_Target { return float4(uv, front, 1); }";
    let wgsl = "@fragment fn main(@location(0) uv: vec4f, @builtin(front_facing) front: bool) -> @location(0) vec4f {
            return uv + vec4(0, 0, f32(front), 0);
        }";
    let file = r#"params.file = ["a.wgsl", "a.frag", "a.hlsl"]
        images.out = { format = "rgba32float", size = [2, 2], output = true, tolerance = 1e-6, expect = [
            0.25, 0.25, 1, 1, 0.75, 0.25, 1, 1, 0.25, 0.75, 1, 1, 0.75, 0.75, 1, 1] }
        arm = [{ name = "a", pass = [{ shader = "{file}", target = "out" }] }]"#;
    let project = Project::new(&[("bench.toml", file), ("a.frag", glsl), ("a.hlsl", hlsl), ("a.wgsl", wgsl)]);
    assert_eq!(each(&project.passes("verify --compiler naga,tint"), "verdict"), ["verified"; 4]);
    assert_eq!(each(&project.passes("cross -p file=a.wgsl --iterations 2"), "agree"), ["true"]);
    project
        .edit("a.frag", "location = 0) in", "location = 1) in")
        .edit("bench.toml", r#"["a.wgsl", "a.frag", "a.hlsl"]"#, "'a.frag'")
        .fails(&[
            ("name", "name", 2, "reads 2 of f32 at location 1, but only `uv`"),
            (", target = \"out\"", "", 2, "or to draw a `target`"),
            ("target = \"out\"", "target = \"out\", threads = 4", 2, "takes its size from its target"),
            ("target = \"out\"", "target = \"out\", vertices = 3", 2, "name the other with `vertex_shader`"),
        ]);
}

/// Two instances of a quad over the top half of a 2x2 target. The second lies behind the first, and over its left texel only.
fn scene() -> Project {
    let shader = "struct Between { @builtin(position) at: vec4f, @location(0) colour: vec4f, @location(1) @interpolate(flat) id: u32 }
        struct Targets { @location(0) colour: vec4f, @location(1) id: u32 }
        override FIRST_ID: u32;
        override GAIN: f32;
        @group(0) @binding(0) var<uniform> stretch: f32;
        @group(0) @binding(1) var<storage> tint: array<f32>;
        @vertex fn place(@location(0) corner: vec2f, @location(1) width: f32, @location(2) depth: f32, @location(3) colour: vec4f,
                @builtin(instance_index) instance: u32) -> Between {
            return Between(vec4(corner.x * width * stretch - 1, corner.y, depth, 1), colour, FIRST_ID + instance);
        }
        @fragment fn paint(given: Between) -> Targets { return Targets(given.colour * tint[0] * GAIN, given.id); }";
    let file = r#"[buffers]
        corners = { type = "f32", count = 8, fill = [0, 0, 1, 0, 1, 1, 0, 1] }
        quad = { type = "u16", count = 6, fill = [0, 1, 2, 0, 2, 3] }
        places = { type = "f32", count = 4, fill = [1, 0.25, 0.5, 0.5] }
        colours = { format = "rgba8unorm", count = 2, fill = [1, 0, 0, 1, 0, 1, 0, 1] }
        tint = { type = "f32", count = 1, fill = 0.25 }
        counts = { type = "u32", count = 5, fill = [6, 2, 0, 0, 0] }
        [images]
        colour = { format = "rg16float", size = [2, 2], output = true, expect = [1.5, 1, 1.5, 1, 1, 1, 1, 1] }
        ids = { format = "r32uint", size = [2, 2], output = true, expect = [7, 7, 9, 9] }
        z = { format = "depth32float", size = [2, 2], output = true, expect = [0.25, 0.25, 1, 1] }
        [uniforms]
        view = { stretch = 2 }
        [[arm]]
        name = "a"
        [[arm.pass]]
        shader = "scene.wgsl"
        constants = { FIRST_ID = 7, GAIN = 2 }
        bind = { stretch = "view", tint = "tint" }
        vertex_buffers = ["corners", { buffer = "places", per_instance = true, attributes = [1, 2] }, { buffer = "colours", per_instance = true }]
        indices = "quad"
        cull = "back"
        target = ["colour", "ids"]
        clear = [[1, 1, 0, 0], 9]
        blend = ["add", false]
        depth = "z"
        "#;
    Project::new(&[("bench.toml", file), ("scene.wgsl", shader)])
}

#[test]
fn a_scene_is_drawn_alike_by_each_compiler_and_by_dawn() {
    let record = scene().passes("bench --iterations 8 --compiler naga,tint");
    assert_eq!(each(&record, "verdict"), ["verified"; 2]);
    assert_eq!(each(&scene().passes("cross --iterations 2"), "agree"), ["true"]);
    let indirect = scene().edit("bench.toml", "cull = ", "indirect = 'counts'\ncull = ");
    assert_eq!(each(&indirect.passes("cross --untimed"), "agree"), ["true"]);
    let factors =
        "{ color = ['constant', 'one'], alpha = ['one', 'zero', 'max'] }, false]\nblend_constant = 1";
    assert_eq!(
        each(&scene().edit("bench.toml", "\"add\", false]", factors).passes("cross --untimed"), "agree"),
        ["true"]
    );
}

#[test]
fn each_part_of_a_draws_state_tells() {
    scene().fails(&[
        ("cull = \"back\"", "cull = \"front\"", 1, "colour[x=0, y=0].r is 1.0"),
        ("cull = \"back\"", "cull = \"back\"\nfront_face = 'cw'", 1, "colour[x=0, y=0].r is 1.0"),
        ("cull = \"back\"", "y_up = false", 1, "colour[x=0, y=0].r is 1.0"),
        ("cull = \"back\"", "depth_compare = 'always'", 1, "colour[x=0, y=0].g is 1.5"),
        ("cull = \"back\"", "depth_write = false", 1, "colour[x=0, y=0].g is 1.5"),
        ("cull = \"back\"", "depth_clear = 0.125", 1, "colour[x=0, y=0].r is 1.0"),
        ("cull = \"back\"", "vertices = 3", 1, "colour[x=0, y=0].r is 1.0"),
        ("\"add\"", "\"max\"", 1, "colour[x=0, y=0].r is 1.0"),
    ]);
}

#[test]
fn a_mismatch_between_a_draw_and_its_shaders_names_its_remedy() {
    scene().fails(&[
        ("0, 2, 3] }", "0, 2, 4] }", 2, "has the index 4, but there are 4 vertices"),
        ("cull = \"back\"", "instances = 3", 2, "it draws 3, but its buffers hold 2"),
        ("type = \"u16\"", "type = \"u8\"", 2, "make it u16 or u32"),
        (
            "corners = { type = \"f32\"",
            "corners = { type = \"u32\"",
            2,
            "location 0 takes 2 of f32, which `corners` does not hold",
        ),
        ("[\"corners\", ", "[{ buffer = 'corners', stride = 6 }, ", 2, "location 0 is not aligned"),
        ("[1, 2]", "[1, 2, 4]", 2, "location 4 takes nothing"),
        ("[\"colour\", \"ids\"]", "[\"ids\", \"colour\"]", 2, "writes f32 to \"ids\", which is r32uint"),
        ("[\"add\", false]", "\"add\"", 2, "has integers, which cannot blend"),
        ("[\"add\", false]", "[{ color = ['one', 'alpha'] }, false]", 2, "unknown variant `alpha`"),
        ("clear = [[1, 1, 0, 0], 9]", "", 2, "add `clear = 0`"),
        ("0, 0], 9]", "0, 0], -1]", 2, "r32uint cannot hold -1"),
        ("depth = \"z\"", "depth = \"colour\"", 2, "give it `format = \"depth32float\"`"),
        ("size = [2, 2], output = true, expect = [7, 7, 9, 9]", "size = [4, 2]", 2, "of one size"),
        ("GAIN = 2", "GAIN = 2, GIAN = 1", 2, "neither shader has a constant or override `GIAN`"),
    ]);
}

#[test]
fn draws_get_statistics_and_lowering() {
    let project = scene();
    let run = |arguments: &str| {
        vkarms(&format!("{arguments} --json"))
            .current_dir(project.path(""))
            .exits(0)
            .json()
    };
    for command in ["stats bench.toml --target navi21", "bench bench.toml --target navi21 --iterations 2"] {
        let record = run(command);
        let rows = record["pipelines"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|row| row["registers"].is_u64());
        assert_eq!(rows.map(|row| &row["stage"]).collect::<Vec<_>>(), ["fragment", "vertex"], "{command}");
    }
    let record = run("lowering bench.toml --iterations 2 --validate");
    assert_eq!(record["kernels"].as_array().unwrap().len(), 2);
    for build in record["kernels"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|kernel| kernel["builds"].as_array().unwrap())
    {
        assert!(build["verdict"] == "verified" && build["p10_us"].is_f64(), "{build}");
    }
}

/// A dispatch makes the vertices, a draw with no fragment shader their depth, and a full-screen one reads and rewrites it.
#[test]
fn draws_and_dispatches_feed_one_another() {
    let shader = "@group(0) @binding(0) var<storage, read_write> corners: array<vec4f, 4>;
        @group(0) @binding(0) var shadow: texture_depth_2d_array;
        @compute @workgroup_size(1) fn make() {
            corners = array(vec4(-1, -1, 0.25, 1), vec4(0, -1, 0.25, 1), vec4(-1, 1, 0.25, 1), vec4(0, 1, 0.25, 1));
        }
        @vertex fn place(@location(0) corner: vec4f) -> @builtin(position) vec4f { return corner; }
        @fragment fn halve(@builtin(position) at: vec4f) -> @builtin(frag_depth) f32 { return textureLoad(shadow, vec2i(at.xy), 0, 0) / 2; }";
    let file = r#"buffers.corners = { type = "f32", count = 16 }
        images.shadow = { format = "depth16unorm", size = [2, 1], layers = 2 }
        images.out = { format = "depth32float", size = [2, 1], output = true, expect = [0.125, 0.5], tolerance = 1e-4 }
        [[arm]]
        name = "a"
        pass = [
            { shader = "a.wgsl", bind = ["corners"], groups = 1 },
            { shader = "a.wgsl", vertex_buffers = "corners", topology = "triangle-strip", depth = "shadow[0, 1]" },
            { shader = "a.wgsl", bind = ["shadow[0, 1]"], depth = "out" },
        ]"#;
    let project = Project::new(&[("bench.toml", file), ("a.wgsl", shader)]);
    assert_eq!(each(&project.passes("cross --iterations 2 --compiler naga,tint"), "agree"), ["true"; 2]);
}

#[test]
fn glsl_stages_share_push_constants_and_may_leave_things_unused() {
    let vertex = "#version 450
        layout(push_constant) uniform Push { float size; };
        layout(location = 0) in vec2 at; layout(location = 1) in vec3 unused; layout(location = 2) in float shade;
        layout(location = 0) out float ours; layout(location = 1) out vec2 unread;
        void main() { gl_Position = vec4(at, 0, 1); gl_PointSize = size; ours = shade; unread = at; }";
    let fragment = "#version 450
        layout(push_constant) uniform Push { layout(offset = 16) float gain; };
        layout(location = 0) in float ours; layout(location = 0) out vec4 dropped; layout(location = 1) out float colour;
        void main() { dropped = vec4(1); colour = ours * gain; }";
    let file = r#"buffers.points = { type = "f32", count = 12, fill = [-0.5, -0.5, 0, 0, 0, 1, 0.5, 0.5, 0, 0, 0, 2] }
        images.out = { format = "rg32float", size = [2, 2], fill = 9, output = true, expect = [3, 9, 9, 9, 9, 9, 6, 9] }
        [[arm]]
        name = "a"
        pass = [{ shader = "a.frag", vertex_shader = "a.vert", push = { size = 1, gain = 3 }, vertex_buffers = "points", topology = "point-list", target = ["", "out"] }]"#;
    let project = Project::new(&[("bench.toml", file), ("a.vert", vertex), ("a.frag", fragment)]);
    project.passes("bench --iterations 2");
    project.edit("a.vert", "location = 0) out", "location = 2) out").fails(&[(
        "name",
        "name",
        2,
        "which its vertex shader does not write",
    )]);
}

#[test]
fn the_padding_of_a_buffer_is_no_instance_and_tested_depth_may_be_sampled() {
    let shader = "@group(0) @binding(0) var z: texture_depth_2d;
        @vertex fn cover(@builtin(vertex_index) corner: u32, @location(0) unused: u32) -> @builtin(position) vec4f {
            return vec4(4 * vec2f(vec2(corner) == vec2u(2, 1)) - 1, 0.25, 1);
        }
        @fragment fn soften() -> @location(0) f32 { return textureLoad(z, vec2i(0), 0); }";
    let file = r#"buffers.five = { type = "u8", count = 5, fill = 1 }
        images.z = { format = "depth24plus", size = [1, 1], layers = 2 }
        images.out = { format = "r16float", size = [1, 1], output = true, expect = 1.25 }
        [[arm]]
        name = "a"
        pass = [
            { shader = "a.wgsl", vertices = 3, vertex_buffers = { buffer = "five", per_instance = true }, depth = "z[0, 0]" },
            { shader = "a.wgsl", vertices = 3, vertex_buffers = { buffer = "five", per_instance = true }, bind = ["z[0, 0]"], target = "out", clear = 0, blend = "add", depth = "z[0, 0]", depth_write = false, depth_compare = "equal" },
        ]"#;
    let project = Project::new(&[("bench.toml", file), ("a.wgsl", shader)]);
    project.passes("bench --iterations 2");
    project
        .run("cross bench.toml")
        .exits(2)
        .complains_of(&["has vertices with a stride of 1"]);
    project.fails(&[
        ("depth_write = false, ", "", 2, "writes `z` in the pass that reads it"),
        ("layers = 2", "layers = 2, output = true", 2, "never draws into z[0, 1]"),
    ]);
    assert_eq!(
        each(&project.edit("bench.toml", "\"u8\"", "\"u32\"").passes("cross --untimed"), "agree"),
        ["true"]
    );
}
