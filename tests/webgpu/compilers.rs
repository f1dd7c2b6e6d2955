//! The committed SPIR-V, and each compiler's module as a native arm.

use std::path::Path;

use crate::common::{Expect, input, validated, vkarms};
use crate::{SMALL_LIGHTS, checkout, column, list, write};

const NO_NODE: (&str, &str) = ("VKARMS_NODE", "no-such-node");

/// Copies what `generate` reads and writes for the harness's kernels.
fn small_checkout() -> tempfile::TempDir {
    let copy = tempfile::tempdir().unwrap();
    for folder in [
        "glsl/harness",
        "glsl/include",
        "tools/webgpu/harness",
        "spirv/shaderc/harness",
        "spirv/tint/harness",
    ] {
        for entry in std::fs::read_dir(checkout(folder)).unwrap().map(Result::unwrap) {
            write(copy.path().join(folder).join(entry.file_name()), std::fs::read(entry.path()).unwrap());
        }
    }
    copy
}

fn append(path: &Path, text: &str) {
    write(path.into(), std::fs::read_to_string(path).unwrap() + text);
}

#[test]
fn no_committed_spirv_is_stale() {
    assert_eq!(vkarms("generate --tint --check").envs([NO_NODE]).exits(0).stdout, "");
}

#[test]
fn a_changed_source_is_stale_until_it_is_regenerated() {
    let copy = small_checkout();
    let generate =
        |flags: &str, code| vkarms(&format!("generate --tint {flags}")).current_dir(&copy).exits(code);
    let twin = copy.path().join("tools/webgpu/harness/touch.wgsl");
    append(&twin, "// A comment changes no code.\n");
    generate("--check", 0);

    append(&twin, "const MORE = 1;\n");
    append(&copy.path().join("glsl/harness/ballast.comp"), "// @variant more MORE=1\n");
    write(copy.path().join("spirv/tint/harness/gone.spv"), "");
    let stale = generate("--check", 1).stdout;
    for file in ["tint/harness/touch.json", "shaderc/harness/ballast.json", "gone.spv"] {
        assert!(stale.contains(file), "{stale}");
    }
    generate("", 0);
    generate("--check", 0);
    assert!(copy.path().join("spirv/tint/harness/ballast.more.spv").is_file());

    std::fs::remove_file(twin).unwrap();
    write(copy.path().join("glsl/harness/new.comp"), "#version 450\nvoid main() {}\n");
    generate("", 2).complains_of(&["harness/new has no twin"]);
}

#[test]
fn the_committed_tint_spirv_is_what_dawn_makes() {
    let copy = small_checkout();
    std::fs::remove_dir_all(copy.path().join("spirv/tint")).unwrap();
    vkarms("generate --tint").current_dir(&copy).exits(0);
    for kernel in ["ballast", "stream", "stream.evict", "touch"] {
        let path = format!("spirv/tint/harness/{kernel}.spv");
        assert!(
            std::fs::read(copy.path().join(&path)).unwrap() == std::fs::read(checkout(&path)).unwrap(),
            "{path}"
        );
    }
}

#[test]
fn built_in_kernels_run_under_every_compiler_without_node() {
    let arguments =
        format!("bench {SMALL_LIGHTS} --arms A2 --compiler shaderc,tint,naga --iterations 2 --json");
    let record = validated(&arguments, 8).envs([NO_NODE]).exits(0).json();
    assert_eq!(column(&record["results"], "compiler"), ["shaderc", "tint", "naga"]);
    assert!(
        list(&record["results"])
            .iter()
            .all(|result| result["verdict"] == "verified" && result["p10_us"].is_f64())
    );
    for pipeline in list(&record["pipelines"]) {
        let from_dawn = pipeline["compiler_options"].as_str().unwrap().contains("Dawn");
        assert_eq!(from_dawn, pipeline["compiler"] == "tint", "{pipeline}");
    }
}

/// `lowering` switches each guard off, so no twin may lean on one, such as zeroed workgroup memory.
#[test]
fn every_twin_is_right_with_no_guards() {
    let cases = "--resolution 100x70 --lights 300 --count 1025 --distribution random";
    let record = vkarms(&format!("verify --all {cases} --compiler naga-unguarded --json"))
        .exits(0)
        .json();
    crate::common::assert_checked_inside(&record);
    assert!(list(&record["results"]).len() > 25);
}

#[test]
fn guards_can_be_switched_for_a_users_wgsl() {
    let compilers = ["tint", "tint-no-bounds", "tint-no-loops", "tint-unguarded", "naga-no-loops-no-zeroing"];
    let arguments = format!("verify -p n=16384 --json --compiler {}", compilers.join(","));
    let record = validated(&arguments, 8).arg(input("block_sum/bench.toml")).exits(0).json();
    assert_eq!(column(&record["results"], "compiler"), [&compilers[..], &["shaderc"]].concat());
}

#[test]
fn tint_is_skipped_without_the_robustness_that_it_relies_on() {
    let arguments =
        format!("verify {SMALL_LIGHTS} --arms A0 --compiler tint,tint-clamped --no-robust --json");
    let record = vkarms(&arguments).exits(0).json();
    assert_eq!(column(&record["skipped"], "compiler"), ["tint"]);
    assert_eq!(column(&record["results"], "compiler"), ["tint-clamped"]);
}
