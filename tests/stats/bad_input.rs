//! One bad shader or target costs its own rows, and nothing else.

use serde_json::json;

use crate::common::{Expect, old_mesa_manifest, vkarms};
use crate::{Folder, column, list, only, sample, tiny_spirv};

/// Well formed but invalid: it reaches for member -1 of a struct.
fn poisonous_spirv() -> Vec<u8> {
    const OP_CONSTANT: u32 = 4 << 16 | 43;
    let mut words: Vec<u32> = bytemuck::pod_collect_to_vec(&tiny_spirv());
    let zero = words
        .windows(4)
        .position(|words| matches!(words, [OP_CONSTANT, _, _, 0]))
        .unwrap();
    words[zero + 3] = u32::MAX;
    bytemuck::pod_collect_to_vec(&words)
}

#[test]
fn every_other_row_is_still_printed() {
    let nvidia_only = "#version 450
        #extension GL_NV_shader_sm_builtins : require
        layout(binding = 0) buffer Out { uint sm; };
        void main() { sm = gl_SMIDNV; }";
    let folder = Folder::with(&[
        ("a_syntax.comp", "#version 450\n#include \"part.glsl\"\nvoid main() {}"),
        ("part.glsl", "\n\nint a = nothing;"),
        ("b_syntax.wgsl", "// one\n#define A 1\n@compute @workgroup_size(1) fn main() { nothing(); }"),
        ("c_capability.comp", nvidia_only),
        ("d_empty.spv", ""),
        ("z_good.comp", &sample("linked_list.comp")),
    ]);
    folder.write("e_truncated.spv", &tiny_spirv()[..200]);
    folder.write("f_crash.spv", poisonous_spirv());
    for target in ["gfx1036", "live"] {
        let finished = folder
            .vkarms(&format!("stats . missing.comp --target {target} --jobs 1 --json"))
            .exits(2);
        let record = finished.json();
        assert_eq!(column(&record, "pipelines", "name"), json!(["z_good.comp"]));
        for (path, message) in [
            ("a_syntax.comp", "part.glsl:3"),
            ("b_syntax.wgsl", "b_syntax.wgsl:3"),
            ("c_capability.comp", "SPV_NV_shader_sm_builtins"),
            ("d_empty.spv", "not valid SPIR-V"),
            ("e_truncated.spv", "truncated"),
            ("f_crash.spv", "the driver crashed"),
            ("missing.comp", "missing.comp"),
        ] {
            only(&record, "errors", &[("path", path), ("message", message)]);
            finished.complains_of(&[message]);
        }
    }
}

#[test]
fn a_missing_define_is_named_with_the_flag_that_gives_it() {
    let glsl = |code: &str| format!("#version 450\n{code}");
    let folder = Folder::with(&[
        ("size.comp", &glsl("layout(local_size_x = TILE) in; void main() {}")),
        ("type.comp", &glsl("layout(binding = 0) buffer A { A_TYPE a[]; }; void main() { a[0] = 1; }")),
        ("size.hlsl", "[numthreads(TILE, 1, 1)] void main() {}"),
        ("size.wgsl", "@compute @workgroup_size(TILE) fn main() {}"),
        ("typo.comp", &glsl("void main() { uint count = cuont; }")),
    ]);
    for (file, name, value) in [
        ("size.comp", "TILE", "64"),
        ("type.comp", "A_TYPE", "uint"),
        ("size.hlsl", "TILE", "64"),
        ("size.wgsl", "TILE", "64"),
    ] {
        let refused = folder.vkarms(&format!("stats {file}")).exits(2);
        refused.complains_of(&[file, &format!("-D {name}=VALUE")]);
        folder.vkarms(&format!("stats {file} -D {name}={value}")).exits(0);
    }
    let misspelt = folder.vkarms("stats typo.comp").exits(2).stderr;
    assert!(misspelt.contains("cuont") && !misspelt.contains("-D"), "{misspelt}");
}

#[test]
fn a_bench_file_with_a_module_that_crashes_the_driver_is_refused() {
    let file = r#"buffers.count = { type = "u32", count = 1, fill = "zero", output = true, expect = 1 }
        arm = [{ name = "a", pass = [{ shader = "crash.spv", bind = ["count"], groups = 1 }] }]"#;
    let folder = Folder::with(&[("bench.toml", file)]);
    folder.write("crash.spv", poisonous_spirv());
    for command in ["bench", "verify", "cross"] {
        folder
            .vkarms(command)
            .arg("bench.toml")
            .exits(2)
            .complains_of(&["crash.spv: the driver crashed"]);
    }
    let rival = r#"}, { name = "b", pass = [{ shader = "one.wgsl", bind = ["count"], groups = 1 }] }]"#;
    folder.write("bench.toml", file.replace(", expect = 1", "").replace("] }]", &format!("] {rival}")));
    folder.write("one.wgsl", "@group(0) @binding(0) var<storage, read_write> n: u32; @compute @workgroup_size(1) fn main() { n = 1; }");
    folder
        .vkarms("lowering bench.toml --iterations 2")
        .exits(2)
        .complains_of(&["crash.spv: the driver crashed"]);
}

#[cfg(unix)]
#[test]
fn a_module_that_hangs_is_given_up() {
    let good = sample("linked_list.comp");
    let hang = "case $1 in *slow*) exec sleep 20;; *) cat $1;; esac";
    let folder = Folder::with(&[("a_slow.comp", &good), ("hang.sh", hang)]);
    folder.write("b.spv", tiny_spirv());
    let record = folder
        .vkarms("stats . --jobs 1 --timeout 2 --json --preprocess")
        .arg("sh hang.sh")
        .exits(2)
        .json();
    only(&record, "errors", &[("path", "a_slow.comp"), ("message", "raise --timeout")]);
    assert_eq!(column(&record, "pipelines", "name"), json!(["b.spv"]));
}

#[test]
fn a_target_that_cannot_be_had_names_the_remedy() {
    let shader = "stats tests/inputs/shaders/linked_list.comp --json";
    let record = vkarms(&format!("{shader} --target gfx9999,gfx1201,gfx1030 --icd"))
        .arg(old_mesa_manifest("radeon"))
        .exits(2)
        .json();
    assert_eq!(column(&record, "pipelines", "target"), json!(["gfx1030"]));
    only(&record, "errors", &[("path", "gfx9999"), ("message", "the targets are polaris10")]);
    only(&record, "errors", &[("path", "gfx1201"), ("message", "--icd")]);

    let absent = vkarms(&format!("{shader} --target navi21 --icd nowhere.json")).exits(2);
    absent.complains_of(&["nowhere.json", "vkarms drivers install"]);
    let lavapipe = old_mesa_manifest("lvp");
    let wrong = vkarms(&format!("{shader} --target navi21 --icd")).arg(lavapipe).exits(2);
    assert!(list(&wrong.json(), "pipelines").is_empty());
    wrong.complains_of(&["it opened llvmpipe"]);
    vkarms(&format!("{shader} --target vega10 --wave 32"))
        .exits(2)
        .complains_of(&["only 64"]);
}

#[test]
fn flags_that_make_no_sense_are_refused() {
    for (arguments, complaint) in [
        ("--spec 5", "NAME=VALUE"),
        ("--timeout 0", "positive"),
        ("-D A", "give a file or folder"),
        ("--exclude [", "--exclude"),
        ("docs/statistics.md", "--language"),
        ("src/commands", "no shader was found"),
        ("sort/radi", "sort/radi: No such file"),
        ("tests/inputs/shaders/linked_list.comp --entry nope", "main"),
        ("tests/inputs/shaders/two_entries.wgsl --entry nope", "clear, scale"),
    ] {
        vkarms(&format!("stats {arguments}")).exits(2).complains_of(&[complaint]);
    }
}
