//! Members and bindings go by the source's names, in every language.

use crate::common::Expect;
use crate::{Project, each, glsl};

#[test]
fn files_that_use_the_sources_names_pass() {
    let project = Project::copy_of("tests/inputs/names");
    let mut slangc = std::process::Command::new("slangc");
    slangc.args("mat_slang.slang -target spirv -O0 -o mat_slang.spv".split(' '));
    slangc
        .env("PATH", std::env::var_os("SLANG_BIN").unwrap())
        .current_dir(project.path(""))
        .exits(0);
    for name in ["mat_hlsl", "mat_wgsl", "mat_slang", "registers", "push_small"] {
        let record = project.run(&format!("verify {name}.toml --json")).exits(0).json();
        assert_eq!(each(&record, "verdict"), ["verified"], "{name}");
    }
}

#[test]
fn the_compilers_names_still_work() {
    let project = Project::copy_of("tests/inputs/names")
        .edit("mat_wgsl.toml", "m=[[1,2],[3,4]]", "m_col0=[1,2],m_col1=[3,4]")
        .edit("registers.toml", "C=", "add=");
    project.run("verify mat_wgsl.toml").exits(0);
    project.run("verify registers.toml").exits(0);
}

/// Each reads row 0 of column 2 and row 1 of column 0, from a matrix of two rows, alone and in arrays.
#[test]
fn one_block_suits_every_language() {
    let hlsl = "struct Light { float power; float2x3 turn; };
        [[vk::binding(0)]] RWStructuredBuffer<float> o;
        [[vk::binding(1)]] cbuffer View { row_major float2x3 m; float2x3 pair[2]; Light lights[2]; };
        [shader(\"compute\")] [numthreads(1, 1, 1)] void main() {
            o[0] = m[0][2]; o[1] = m[1][0]; o[2] = pair[1][0][2]; o[3] = lights[1].turn[1][0]; o[4] = lights[0].power;
        }";
    let wgsl = "struct Light { power: f32, @align(16) turn: mat3x2f, @align(16) pad: vec4f }
        struct Block { m: mat3x2f, @align(16) pair: array<mat4x2f, 2>, lights: array<Light, 2> }
        @group(0) @binding(0) var<storage, read_write> o: array<f32>;
        @group(0) @binding(1) var<uniform> View: Block;
        @compute @workgroup_size(1) fn main() {
            o[0] = View.m[2][0]; o[1] = View.m[0][1]; o[2] = View.pair[1][2][0];
            o[3] = View.lights[1].turn[0][1]; o[4] = View.lights[0].power;
        }";
    let text = glsl(
        "struct Light { float power; mat3x2 turn; };
        layout(binding = 0) writeonly buffer O { float o[5]; };
        layout(binding = 1) uniform View { layout(row_major) mat3x2 m; mat3x2 pair[2]; Light lights[2]; };
        void main() { o = float[](m[2][0], m[0][1], pair[1][2][0], lights[1].turn[0][1], lights[0].power); }",
    );
    let file = r#"params.file = ["a.comp", "a.hlsl", "a.slang"]
        buffers.out = { type = "f32", count = 5, output = true, expect = [5, 2, 15, 22, 9] }
        [uniforms.u]
        m = [[1, 2], [3, 4], [5, 6]]
        pair = [[[0, 0], [0, 0], [0, 0]], [[11, 12], [13, 14], [15, 16]]]
        lights = [{ power = 9 }, { turn = [[21, 22], [23, 24], [25, 26]] }]
        default = 0
        [[arm]]
        name = "a"
        pass = [{ shader = "{file}", bind = { o = "out", View = "u" }, groups = 1 }]"#;
    let project = Project::new(&[
        ("bench.toml", file),
        ("a.comp", &text),
        ("a.hlsl", hlsl),
        ("a.slang", hlsl),
        ("a.wgsl", wgsl),
    ]);
    let record = project
        .run("verify bench.toml --json")
        .env("PATH", std::env::var_os("SLANG_BIN").unwrap())
        .exits(0)
        .json();
    assert_eq!(each(&record, "compiler"), ["shaderc", "shaderc", "slangc"]);

    // A uniform array's stride must be a multiple of 16 in WGSL, so its matrices have a fourth column.
    let project = project.edit("bench.toml", "[0, 0]], [[11", "[0, 0], [0, 0]], [[11").edit(
        "bench.toml",
        "[15, 16]",
        "[15, 16], [0, 0]",
    );
    assert_eq!(
        each(&project.passes("verify -p file=a.wgsl --compiler naga,tint"), "verdict"),
        ["verified"; 2]
    );
    let project = project.edit("bench.toml", r#"["a.comp", "a.hlsl", "a.slang"]"#, r#""a.wgsl""#);
    project.fails(&[
        ("default = 0", "", 2, "members `lights[1].power`, `lights[0].turn`, `lights[0].pad` of `View`"),
        ("default = 0", "default = 1", 2, "the only `default` is 0"),
        ("power = 9", "powre = 9", 2, "did you mean `lights[].power`?"),
    ]);
}

#[test]
fn a_member_takes_only_what_fits_it() {
    let project = Project::copy_of("tests/inputs/names");
    project.write("bench.toml", std::fs::read(project.path("push_small.toml")).unwrap());
    project.fails(&[
        ("9007199254740993", "\"2 ** 64 - 1\"", 1, "out[0] is 4294967295"),
        ("9007199254740993", "\"2 ** 64\"", 2, "`big` is u64, which cannot hold 18446744073709551616"),
        ("9007199254740993", "9007199254740993.0", 2, "`big` is u64, which cannot hold"),
        ("c=200", "c=256", 2, "`c` is u8, which cannot hold 256"),
        ("s=-7", "s=0.5", 2, "`s` is i16, which cannot hold 0.5"),
    ]);
}

#[test]
fn a_lone_struct_goes_with_or_without_its_name() {
    let project = Project::copy_of("tests/inputs/names")
        .edit(
            "mat_hlsl.hlsl",
            "[[vk::binding(1)]] cbuffer U { float2x2 m; };",
            "struct S { float2x2 m; }; [[vk::binding(1)]] cbuffer U { S s; };",
        )
        .edit("mat_hlsl.hlsl", "mul(m", "mul(s.m");
    project.run("verify mat_hlsl.toml").exits(0);
    project
        .edit("mat_hlsl.toml", "{m=", "{s.m=")
        .run("verify mat_hlsl.toml")
        .exits(0);
}
