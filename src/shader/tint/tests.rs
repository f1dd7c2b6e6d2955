//! Tests that run Dawn, and check its output with the SPIR-V tools.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use rspirv::dr::Operand;
use rspirv::spirv::GlslStd450Op;

use super::*;
use crate::shader::added::ModuleIndex;
use crate::shader::compile::preprocess;

const GUARDED: &str = include_str!("../../../tests/webgpu/guarded.wgsl");

/// Unusual operands: images, halves, subnormal and negative numbers, a switch and subgroups.
const VARIED: &str = "
    enable f16;
    enable subgroups;
    diagnostic(off, subgroup_uniformity);
    @group(0) @binding(0) var smooth_sampler: sampler;
    @group(0) @binding(1) var picture: texture_2d<f32>;
    @group(0) @binding(2) var painted: texture_storage_2d<rgba8unorm, write>;
    @group(0) @binding(3) var<storage, read_write> data: array<mat2x2f>;
    @compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) id: vec3u) {
        var x = data[id.x][1].x * 1e-40 + f32(f16(id.y) * -1.5h) + f32(dot4U8Packed(id.x, id.y));
        switch i32(id.x) - 9 { case -3: { x = subgroupAdd(x); } default: { x = fma(x, 0.1, -2.0); } }
        textureStore(painted, id.xy, textureSampleLevel(picture, smooth_sampler, vec2(x), 0, vec2(1, -1)));
    }";

fn expanded(wgsl: &str) -> Expanded {
    preprocess(Path::new("test.wgsl"), wgsl, &BTreeMap::new(), &|_, _| unreachable!()).unwrap()
}

fn compiled(wgsl: &str, entry: Option<&str>, toolchain: &str) -> Result<Module> {
    compile(&expanded(wgsl), entry, &Constants::new(), &toolchain.parse()?, &())
}

/// Runs a SPIR-V tool on `input`, and returns the file that it may have written.
fn run_tool(command: &str, input: &[u8]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in"), input).unwrap();
    let mut words = command.split(' ');
    let output = Command::new(words.next().unwrap())
        .args(words)
        .arg("in")
        .current_dir(&folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    std::fs::read(folder.path().join("out.spv")).unwrap_or_default()
}

#[test]
fn the_assembler_gives_what_spirv_as_gives() {
    let mut runner = NodeRunner::start(&()).unwrap();
    let device = runner.open(None, &Toggles::default()).unwrap().device;
    for wgsl in [GUARDED, VARIED] {
        let request =
            json!({ "op": "compile", "device": device, "code": wgsl, "entry": "main", "constants": {} });
        let log = runner.call(request, NO_DATA, "testing").unwrap().log;
        let text = find_disassembly(&log, Stage::Compute).unwrap();
        let theirs = run_tool("spirv-as --preserve-numeric-ids --target-env spv1.4", text.as_bytes());
        let mut ours = assemble::assemble(text).unwrap();
        let theirs = bytemuck::pod_collect_to_vec::<_, u32>(&theirs);
        // Each assembler writes its own number as the generator.
        ours[2] = theirs[2];
        assert_eq!(ours, theirs);
    }
}

#[test]
fn each_switch_removes_its_guard_and_no_other() {
    // Minimums, loop counters, whether workgroup memory is zeroed, and checked divisions. One
    // minimum is the author's.
    for (toolchain, wanted) in [
        ("tint", (4, 1, true, 1)),
        ("tint-no-bounds", (1, 1, true, 1)),
        ("tint-no-loops", (4, 0, true, 1)),
        ("tint-no-zeroing", (4, 1, false, 1)),
        ("tint-no-division", (4, 1, true, 0)),
        ("tint-unguarded", (1, 0, false, 0)),
        ("tint-clamped", (9, 1, true, 1)),
    ] {
        let module = compiled(GUARDED, None, toolchain).unwrap();
        run_tool("spirv-val --target-env vulkan1.3", bytemuck::cast_slice(&module.words));
        let parsed = added::load(&module.words).unwrap();
        let index = ModuleIndex::new(&parsed);
        let minimum = Operand::LiteralExtInstInteger(GlslStd450Op::UMin as u32);
        let minimums = index
            .code()
            .filter(|instruction| instruction.operands.contains(&minimum))
            .count();
        let zeroed = module.reflection.zeroes_shared_memory;
        assert_eq!(
            (minimums, index.loop_counters().len(), zeroed, index.count_checked_divisions()),
            wanted,
            "{toolchain}"
        );
    }
}

#[test]
fn bindings_are_followed_through_the_renumbering() {
    let placed = |wgsl: &str| {
        let placements = compiled(wgsl, None, "tint").unwrap().placements;
        placements
            .into_iter()
            .map(|placement| (placement.name.unwrap(), placement.declared, placement.actual))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        placed(GUARDED),
        [
            ("sums".into(), [0, 2], Some([0, 0])),
            ("unused".into(), [0, 4], None),
            ("values".into(), [0, 7], Some([0, 1])),
            ("table".into(), [1, 5], Some([1, 0])),
        ]
    );
    let images = placed(VARIED);
    let bindings: Vec<u32> = images.iter().map(|(_, _, actual)| actual.unwrap()[1]).collect();
    assert_eq!(bindings, [3, 1, 2, 0]);
}

#[test]
fn render_shaders_compile_alone() {
    let wgsl = "
        struct Out { @builtin(position) at: vec4f, @location(1) uv: vec2f, @location(3) @interpolate(flat) id: i32 }
        @vertex fn corner(@location(0) at: vec3f, @location(2) id: i32) -> Out { return Out(vec4(at, 1), at.xy, id); }
        @fragment fn paint(in: Out) -> @location(1) vec3u { return vec3u(vec3(in.uv, f32(in.id))); }";
    for (entry, stage) in [("corner", Stage::Vertex), ("paint", Stage::Fragment)] {
        assert_eq!(compiled(wgsl, Some(entry), "tint").unwrap().reflection.stage, stage);
    }
}
