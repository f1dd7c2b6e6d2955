//! Mips, layers, volumes, cubes, formats and samplers.

use crate::common::Expect;
use crate::{Project, each, glsl, saved};

/// Each value is worked out by hand from fills that count up.
#[test]
fn every_shape_and_sampler_gives_the_same_natively_and_in_dawn() {
    let shader = "@group(0) @binding(0) var<storage, read_write> o: array<f32, 7>;
        @group(0) @binding(1) var chain: texture_2d<f32>;
        @group(0) @binding(2) var part: texture_2d<f32>;
        @group(0) @binding(3) var stack: texture_2d_array<f32>;
        @group(0) @binding(4) var sky: texture_cube<f32>;
        @group(0) @binding(5) var volume: texture_3d<u32>;
        @group(0) @binding(6) var line: texture_1d<i32>;
        @group(0) @binding(7) var fine: sampler;
        @compute @workgroup_size(1) fn main() {
            o[0] = textureSampleLevel(chain, fine, vec2(0.5), 0.5).x;
            o[1] = textureSampleLevel(chain, fine, vec2(1.75, 0.25), 0).x;
            o[2] = textureLoad(part, vec2(0), 0).x;
            o[3] = textureLoad(stack, vec2(1, 0), 1, 0).x;
            o[4] = textureSampleLevel(sky, fine, vec3(0, -1, 0), 0).x;
            o[5] = f32(textureLoad(volume, vec3(0, 0, 1), 1).x);
            o[6] = f32(textureLoad(line, 2, 0).y);
        }";
    let file = r#"buffers.out = { type = "f32", count = 7, output = true, expect = [2.75, 0, 26, 9, 21, 47, 5], tolerance = 0.02 }
        samplers.fine = { filter = "linear", mip_filter = "linear", address = "mirror" }
        [images]
        chain = { format = "r16float", size = [2, 2], mips = true, fill = "sequence" }
        layered = { format = "r16float", size = [2, 2], layers = 6, mips = 2, fill = "sequence" }
        sky = { format = "r16float", size = [1, 1], layers = 6, fill = [18, 19, 20, 21, 22, 23] }
        volume = { format = "r8uint", size = [3, 3, 5], mips = 2, fill = "sequence", range = [1, 99] }
        line = { format = "rg16sint", size = [3], fill = "sequence" }
        [[arm]]
        name = "a"
        pass = [{ shader = "a.wgsl", bind = ["out", "chain", "layered[1, 2]", "layered[:, 1:3]", "sky", "volume", "line", "fine"], groups = 1 }]"#;
    let project = Project::new(&[("bench.toml", file), ("a.wgsl", shader)]);
    assert_eq!(each(&project.passes("cross --iterations 2"), "agree"), ["true"]);
    project.fails(&[
        ("mip_filter = \"linear\"", "mip_filter = \"nearest\"", 1, "out[0] is"),
        ("mirror", "repeat", 1, "out[1] is"),
        ("layered[1, 2]", "layered[1]", 2, "is not layered, but `layered` has 6 layers"),
        ("layered[1, 2]", "layered[2, 2]", 2, "2:3 is no part of the 2 levels of `layered`"),
        ("\"sky\", \"volume\"", "\"chain\", \"volume\"", 2, "is a cube, but `chain` is 2x2 with 1 layer"),
        ("size = [3],", "size = [3, 1],", 2, "has 1 dimensions, but `line` is 3x1"),
        ("mips = true", "mips = 3", 2, "has at most 2 levels"),
        ("r8uint", "bc8-rgba-unorm", 2, "is no format"),
    ]);
    project
        .edit("bench.toml", "r8uint", "rgb64uint")
        .cannot_run("this device cannot make images of rgb64uint");
}

#[test]
fn samplers_compare_reduce_and_have_borders() {
    let shader = glsl(
        "layout(binding = 0) writeonly buffer O { float o[5]; };
        layout(binding = 1) uniform sampler2DShadow shadow;
        layout(binding = 2) uniform sampler2D ways[4];
        void main() {
            o[0] = textureLod(shadow, vec3(0.5, 0.5, 0.3), 0);
            for (int i = 0; i < 4; i++) o[1 + i] = textureLod(ways[i], vec2(i == 2 ? 3 : 0.5), 0).x;
        }",
    );
    let file = r#"buffers.out = { type = "f32", count = 5, output = true, expect = [0.75, 0.25, 1, 1, 0.625], tolerance = 0.01 }
        images.depth = { format = "depth32float", size = [2, 2], fill = [0.25, 0.5, 0.75, 1] }
        [samplers]
        nearer = { filter = "linear", compare = "less" }
        least = { filter = "linear", reduction = "min" }
        most = { filter = "linear", reduction = "max" }
        framed = { address = "white-border" }
        wide = { filter = "linear", anisotropy = 4 }
        [[arm]]
        name = "a"
        pass = [{ shader = "a.comp", bind = ["out", "depth + nearer", ["depth + least", "depth + most", "depth + framed", "depth + wide"]], groups = 1 }]"#;
    let project = Project::new(&[("bench.toml", file), ("a.comp", &shader)]);
    project.passes("verify");
    project.fails(&[
        ("\"less\"", "\"greater\"", 1, "out[0] is 0.25"),
        ("white-border", "border", 1, "out[3] is 0.0"),
        (", compare = \"less\"", "", 2, "is a shadow sampler"),
        ("0.75, 1] }", "0.75, 2] }", 2, "keep its contents from 0 to 1"),
    ]);
    project
        .edit("bench.toml", "anisotropy = 4", "anisotropy = 64")
        .cannot_run("an anisotropy of 64");
}

/// The driver decodes what we encode as it samples, and encodes what we decode as it draws.
#[test]
fn packed_formats_agree_with_the_driver() {
    let shader = "#version 450
        layout(binding = 0) uniform sampler2D t; layout(location = 0) out vec4 c;
        void main() { c = texelFetch(t, ivec2(gl_FragCoord.xy), 0); }";
    let file = |from: &str, to: &str, [given, wanted]: [&str; 2]| {
        format!(
            r#"images.a = {{ format = "{from}", size = [3, 1], fill = {given} }}
            images.out = {{ format = "{to}", size = [3, 1], output = true, expect = {wanted}, tolerance = 0.02 }}
            samplers.s = {{}}
            arm = [{{ name = "a", pass = [{{ shader = "a.frag", bind = ["a + s"], target = "out" }}] }}]"#
        )
    };
    let three = "[0.25, 0.5, 0.75]";
    let four = "[0.25, 0.5, 0.75, 1]";
    for (format, values) in [
        ("bgra8unorm", four),
        ("rgb10a2unorm", four),
        ("rg11b10ufloat", three),
        ("R5G6B5_UNORM_PACK16", three),
        ("rgba16unorm", four),
    ] {
        let project =
            Project::new(&[("bench.toml", &file(format, "rgba32float", [values, four])), ("a.frag", shader)]);
        project.passes("verify");
        project.write("bench.toml", file("rgba32float", format, [four, values]));
        project.passes("verify");
        project.fails(&[("0.25, 0.5", "0.5, 0.25", 1, "out[x=0, y=0].r is")]);
    }
    for (format, values, wanted) in
        [("rgb9e5ufloat", three, four), ("rgba8unorm-srgb", four, "[0.05, 0.214, 0.52, 1]")]
    {
        Project::new(&[("bench.toml", &file(format, "rgba32float", [values, wanted])), ("a.frag", shader)])
            .passes("verify");
    }
}

#[test]
fn a_chain_is_built_down_and_added_back_up() {
    let shader = "@group(0) @binding(0) var source: texture_2d<f32>;
        @group(0) @binding(1) var<uniform> weight: f32;
        @fragment fn main() -> @location(0) vec4f { return weight * textureLoad(source, vec2(0), 0); }";
    let file = r#"images.first = { format = "r16float", size = [1, 1], fill = 1 }
        images.chain = { format = "r16float", size = [5, 3], mips = true, output = true }
        uniforms.scale = { weight = "level + 1" }
        [[arm]]
        name = "a"
        pass = [
            { repeat = { level = 1 }, shader = "a.wgsl", bind = ["first", "scale"], target = "chain" },
            { repeat = { level = [1, 3] }, shader = "a.wgsl", bind = ["chain[level - 1]", "scale"], target = "chain[level]" },
            { repeat = { level = [1, -1, -1] }, shader = "a.wgsl", bind = ["chain[level + 1]", "scale"], target = "chain[level]", blend = "add" },
        ]"#;
    let project = Project::new(&[("bench.toml", file), ("a.wgsl", shader)]);
    let record = project.passes("bench --iterations 8 --steps --save-outputs out");
    assert_eq!(record["results"][0]["steps"].as_array().unwrap().len(), 5);
    let texels: Vec<_> = saved::<half::f16>(&project, "out/a/chain.npy")
        .into_iter()
        .map(f32::from)
        .collect();
    assert_eq!(texels, [&[15.0; 15][..], &[14.0; 2], &[6.0]].concat());
    assert_eq!(each(&project.passes("cross --iterations 2"), "agree"), ["true"]);
    project.fails(&[
        ("level = [1, 3]", "level = [1, 2]", 2, "reads a part of `chain`, which no earlier pass writes"),
        ("chain[level - 1]", "chain", 2, "writes `chain` in the pass that reads it"),
    ]);
    let printed = project
        .edit("bench.toml", "output = true", "output = true, expect = 15")
        .run("verify bench.toml")
        .exits(1)
        .stdout;
    assert!(printed.contains("chain[x=0, y=0, mip=1].r is 14.0"), "{printed}");
}

#[test]
fn a_file_gives_the_first_level_and_a_pass_may_sample_the_chain_that_it_stores_to() {
    let shader = glsl(
        "layout(binding = 0) uniform sampler2D chain; layout(binding = 1, r32f) writeonly uniform image2D level;
        void main() { ivec2 at = ivec2(gl_WorkGroupID.xy); imageStore(level, at, texelFetch(chain, ivec2(0), 1) + at.x); }",
    );
    let file = r#"images.chain = { format = "r32float", size = [2, 1], mips = true, file = "first.bin", output = true, expect = [3, 4, 3] }
        samplers.s = {}
        arm = [{ name = "a", pass = [{ shader = "a.comp", bind = ["chain + s", "chain[0]"], threads = "chain" }] }]"#;
    let project = Project::new(&[("bench.toml", file), ("a.comp", &shader)]);
    project.write("first.bin", bytemuck::cast_slice(&[1f32, 5.0]));
    project.passes("bench --iterations 2");
}

#[test]
fn a_lone_sampler_compares_exactly_when_its_shader_does() {
    let shader = "@group(0) @binding(0) var<storage, read_write> o: f32;
        @group(0) @binding(1) var z: texture_depth_2d;
        @group(0) @binding(2) var nearer: sampler_comparison;
        @group(0) @binding(2) var plain: sampler;
        @compute @workgroup_size(1) fn test() { o = textureSampleCompareLevel(z, nearer, vec2(0.5), 0.25); }
        @compute @workgroup_size(1) fn look() { o = textureSampleLevel(z, plain, vec2(0.5), 0); }";
    let file = r#"buffers.out = { type = "f32", count = 1, output = true, expect = 1 }
        images.z = { format = "depth16unorm", size = [1, 1], fill = "sequence", range = [0.5, 1] }
        samplers.s = { compare = "less" }
        arm = [{ name = "a", pass = [{ shader = "a.wgsl", entry = "test", bind = ["out", "z", "s"], groups = 1 }] }]"#;
    let project = Project::new(&[("bench.toml", file), ("a.wgsl", shader)]);
    project.passes("verify");
    project.fails(&[
        ("compare = \"less\"", "", 2, "its sampler a `compare`"),
        ("depth16unorm", "r16unorm", 2, "give its image a depth format"),
        ("\"test\"", "\"look\"", 2, "a sampler without `compare`"),
        (
            "type = \"f32\", count = 1, output = true, expect = 1",
            "format = 'rgb10a2uint', count = 1, output = true, expect = 4",
            2,
            "cannot hold 4",
        ),
    ]);
}

#[test]
fn a_first_image_filters_mistakes_each_get_their_own_remedy() {
    let shader = "@group(0) @binding(0) var photo: texture_2d<f32>;
        @group(0) @binding(1) var linear: sampler;
        @fragment fn main(@location(0) uv: vec2f) -> @location(0) vec4f { return textureSample(photo, linear, uv); }";
    let file = r#"images.photo = { size = [8, 8], fill = "random" }
        images.out = { size = [4, 4], output = true }
        samplers.smooth = {}
        arm = [{ name = "a", pass = [{ shader = "a.wgsl", bind = ["photo", "smooth"], target = "out" }] }]"#;
    Project::new(&[("bench.toml", file), ("a.wgsl", shader)]).fails(&[
        ("[4, 4]", "'photo'", 2, "cannot take its size from the image `photo`"),
        (r#""photo", "smooth""#, "'photo + smooth'", 2, "cannot be joined to an image with `+`"),
        ("samplers.", "buffers.x = { file = 'x.npy', output = true }\nsamplers.", 2, "`x` needs a `type`"),
    ]);
}
