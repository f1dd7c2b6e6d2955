//! Shaders as engines keep them: folders, constants, variants and dialects.

use serde_json::json;

use crate::common::{Expect, vkarms};
use crate::{Folder, column, list, only, sample, tiny_spirv};

const TILED: &str = "@id(7) override width: u32 = 8; override rows: u32;
var<workgroup> tile: array<f32, width * rows>;
@group(0) @binding(0) var<storage, read_write> data: array<f32>;
@compute @workgroup_size(width * 2) fn main(@builtin(local_invocation_index) i: u32) {
    tile[i] = data[i]; workgroupBarrier(); data[i] = tile[i ^ 1];
}";

const NAMED: &str = "#version 450
layout(constant_id = 1) const uint TILE = 3;
layout(constant_id = 2) const bool WIDE = false;
layout(constant_id = 3) const float UNUSED = 0.5;
layout(local_size_x_id = 0) in;
layout(binding = 0) buffer Data { float data[]; };
shared float tile[(WIDE ? TILE << 2 : TILE) + gl_WorkGroupSize.x / 2];
void main() { tile[gl_LocalInvocationIndex] = data[0]; barrier(); data[1] = tile[uint(data[2])]; }";

#[test]
fn constants_are_set_by_id_or_name_wherever_they_are_declared() {
    let folder = Folder::with(&[("named.comp", NAMED), ("tiled.wgsl", TILED)]);
    let record = folder.vkarms("stats . --json").exits(2).json();
    let row = only(&record, "pipelines", &[]);
    assert_eq!([&row["threads"], &row["default_workgroup_size"]], [&json!(1), &json!(true)]);
    assert_eq!(row["default_constants"], json!({"0": "1", "TILE": "3", "UNUSED": "0.5", "WIDE": "false"}));
    only(&record, "errors", &[("message", "add --spec rows=VALUE")]);

    let record = folder
        .vkarms("stats . --json --spec 0=64,TILE=0x10 --spec WIDE=true,UNUSED=2,rows=4u")
        .exits(0)
        .json();
    assert_eq!(column(&record, "pipelines", "threads"), json!([64, 16]));
    assert_eq!(column(&record, "pipelines", "declared_shared_bytes"), json!([4 * (64 + 32), 4 * 32]));
    assert_eq!(column(&record, "pipelines", "default_workgroup_size"), json!([false, true]));
    assert_eq!(record["pipelines"][1]["constants"], json!({"rows": "4u"}));

    folder
        .vkarms("stats named.comp --spec TIEL=4")
        .exits(2)
        .complains_of(&["--spec TIEL", "TILE"]);
    folder.vkarms("stats named.comp --spec TILE=-4").exits(2).complains_of(&[
        "named.comp",
        "TILE (id 1)",
        "u32",
    ]);
    folder
        .vkarms("stats tiled.wgsl --spec rows=1.5")
        .exits(2)
        .complains_of(&["tiled.wgsl", "whole number"]);
}

#[test]
fn a_list_gives_a_row_for_each_variant() {
    let list = r#"
        includes = ["../lib"]
        [[variant]]
        name = "small"
        file = "sized.comp"
        constants = { 0 = 64 }
        subgroup_size = 32
        [[variant]]
        name = "large"
        file = "sized.comp"
        constants = { 0 = 512 }
        [[variant]]
        file = "imports.wgsl"
        entry = "scale"
        defines = { BOTH = true, OFF = false }
        [[variant]]
        name = "typo"
        file = "sized.comp"
        constants = { 9 = 1 }"#;
    let folder = Folder::with(&[
        ("gpu/list.toml", list),
        ("gpu/sized.comp", &sample("specialised_size.comp")),
        ("gpu/imports.wgsl", "#ifdef BOTH\n#import entries\n#endif\n#ifdef OFF\nbroken\n#endif"),
        ("lib/entries.wgsl", &sample("two_entries.wgsl")),
    ]);
    let record = folder.vkarms("stats gpu/list.toml --target gfx1036 --json").exits(2).json();
    assert_eq!(column(&record, "pipelines", "variant"), json!(["small", "large", "BOTH=1"]));
    assert_eq!(column(&record, "pipelines", "shared_bytes"), json!([1024, 8192, 0]));
    assert_eq!(column(&record, "pipelines", "subgroup_size"), json!([32, 64, 64]));
    assert_eq!(
        column(&record, "pipelines", "relative_path"),
        json!(["sized.comp", "sized.comp", "imports.wgsl"])
    );
    only(&record, "errors", &[("variant", "typo"), ("message", "`9`")]);

    folder.write("gpu/list.toml", list.replace("subgroup_size", "subgroup"));
    folder.vkarms("stats gpu/list.toml").exits(2).complains_of(&[
        "list.toml",
        "list.toml:7",
        "subgroup_size",
    ]);
}

#[test]
fn built_in_kernels_are_chosen_by_suite_source_or_variant() {
    let names =
        |paths: &str| column(&vkarms(&format!("stats {paths} --json")).exits(0).json(), "pipelines", "name");
    assert_eq!(
        names("harness/stream harness/stream.evict"),
        json!(["harness/stream", "harness/stream.evict"])
    );
    assert_eq!(
        names("harness --exclude stream*"),
        json!(["harness/ballast", "harness/lanes", "harness/touch"])
    );
}

#[test]
fn an_entry_point_selects_among_a_folders_shaders() {
    let record = vkarms("stats tests/inputs/shaders --entry clear --json").exits(0).json();
    assert_eq!(column(&record, "pipelines", "entry"), json!(["clear"]));
}

#[test]
fn a_bench_file_gives_its_kernels() {
    let record = vkarms("stats tests/inputs/block_sum/bench.toml --json").exits(0).json();
    assert_eq!(column(&record, "pipelines", "relative_path"), json!(["serial.wgsl", "tree.comp"]));
}

#[test]
fn a_folder_gives_its_shaders_however_they_were_saved() {
    let main = "#version 450\n#include \"lib/size.glsl\"\n#include <far.h>\nvoid main() {}\n";
    let folder = Folder::with(&[
        ("s/windows.comp", &format!("\u{feff}{}", main.replace('\n', "\r\n"))),
        ("s/unnamed.glsl", "#version 450\nlayout(local_size_x = 2) in;\nvoid main() {}"),
        ("s/lib/size.glsl", "\u{feff}layout(local_size_x = SIZE) in;\r\n"),
        ("s/lib/body.glsl", "#include \"types.comp\"\nvoid main() { needs_its_includer(); }"),
        ("s/lib/types.comp", "#version 450\nstruct Shared { int a; };"),
        ("s/lib/util.wgsl", "fn helper() -> Elsewhere {}"),
        ("s/old/broken.comp", "#version 450\nvoid main() { broken }"),
        ("s/.git/hidden.comp", "broken"),
        ("s/teapot.mesh", "\0\0binary"),
        ("s/README.md", "# Shaders"),
        ("elsewhere/far.h", ""),
    ]);
    let swapped: Vec<u8> = tiny_spirv().chunks(4).flat_map(|word| word.iter().rev().copied()).collect();
    folder.write("s/big_endian.spv", swapped);
    let record = folder
        .vkarms("stats s --exclude old -I elsewhere -DSIZE=48 --json")
        .exits(0)
        .json();
    assert_eq!(
        column(&record, "pipelines", "relative_path"),
        json!(["big_endian.spv", "unnamed.glsl", "windows.comp"])
    );
    assert_eq!(column(&record, "pipelines", "threads"), json!([1, 2, 48]));
    assert!(list(&record, "skipped").is_empty());
    folder
        .vkarms("stats s/lib/size.glsl")
        .exits(2)
        .complains_of(&["no entry point"]);
}

#[test]
fn spirv_1_6_takes_its_workgroup_size_from_ids() {
    let folder = Folder::with(&[("named.comp", NAMED)]);
    let mut glslc = std::process::Command::new("glslc");
    glslc
        .current_dir(folder.path())
        .args(["--target-env=vulkan1.3", "-g", "named.comp", "-o", "module.bin"])
        .exits(0);
    let record = folder
        .vkarms("stats module.bin --spec 0=96 --target navi21 --json")
        .exits(0)
        .json();
    assert_eq!(record["pipelines"][0]["threads"], 96);
}

#[test]
fn clashing_bindings_are_moved_apart() {
    let heap = "#version 450
        layout(binding = 0) uniform samplerBuffer texels;
        layout(binding = 0) buffer Out { vec4 result; };
        void main() { result = texelFetch(texels, 0); }";
    let record = Folder::with(&[("heap.comp", heap)])
        .vkarms("stats . --json --validate")
        .exits(0)
        .json();
    assert!(record["pipelines"][0]["notes"].to_string().contains("moved apart"));
}

#[cfg(unix)]
#[test]
fn other_dialects_go_through_the_users_tool() {
    let folder = Folder::with(&[("a b.wgsl", "@compute @workgroup_size({{N}}) fn main() {}")]);
    let run =
        |command: &str, code| folder.vkarms("stats . --json --preprocess").arg(command).exits(code).json();
    let record = run("sed 's/{{N}}/24/'", 0);
    assert_eq!(
        [&record["pipelines"][0]["name"], &record["pipelines"][0]["threads"]],
        [&json!("a b.wgsl"), &json!(24)]
    );
    only(&run("cat {}", 2), "errors", &[("message", "a b.wgsl (preprocessed):1")]);
    only(&run("false", 2), "errors", &[("message", "`false` failed")]);
}

/// A stand-in for dxc, which keeps its arguments and writes a known module.
#[cfg(unix)]
#[test]
fn hlsl_goes_through_dxc_where_it_is_installed() {
    use std::os::unix::fs::PermissionsExt;
    let script = "#!/bin/sh\n[ \"$1\" != --version ] || exit 1\necho \"$@\" >arguments\nwhile [ \"$1\" != -Fo ]; do shift; done\n/bin/cp module.bin \"$2\"\n";
    let folder = Folder::with(&[("bin/dxc", script), ("blur.hlsl", "[numthreads(1, 1, 1)] void Blur() {}")]);
    folder.write("module.bin", tiny_spirv());
    std::fs::set_permissions(folder.path().join("bin/dxc"), std::fs::Permissions::from_mode(0o755)).unwrap();
    let record = folder
        .vkarms("stats blur.hlsl -D A=1 --json")
        .env("PATH", folder.path().join("bin"))
        .exits(0)
        .json();
    assert_eq!(record["pipelines"][0]["compiler"], "dxc");
    assert!(
        ["-spirv", "-T cs_6_6", "-E Blur", "-DA=1"]
            .iter()
            .all(|flag| folder.read("arguments").contains(flag))
    );

    let file = r#"buffers.count = { type = "u32", count = 1, fill = "zero", output = true }
        arm = [{ name = "a", pass = [{ shader = "blur.hlsl", bind = ["count"], groups = 1 }] }]"#;
    folder.write("bench.toml", file);
    let record = folder
        .vkarms("verify bench.toml --json")
        .env("PATH", folder.path().join("bin"))
        .exits(0)
        .json();
    assert_eq!(column(&record, "results", "compiler"), json!(["dxc"]));
}
