//! Compilers that a pass or a variant names: two real versions of glslc, glslang, slangc, and a stand-in for dxc.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use vkarms::{Experiment, Kernel};

use crate::common::{Expect, Folder};
use crate::{column, list, only, tiny_spirv};

const ALLOW_PATHS: &str = "VKARMS_ALLOW_COMPILER_PATHS";

/// Reverses each 64 numbers and doubles them. With `RACE`, line 9 races with line 13.
const REVERSE: &str = r#"#version 450
#extension GL_GOOGLE_include_directive : require
#include "twice.glsl"
layout(local_size_x = 64) in;
layout(binding = 0) buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
shared float tile[64];
void main() {
    tile[gl_LocalInvocationIndex] = x[gl_GlobalInvocationID.x];
#ifndef RACE
    barrier();
#endif
    y[gl_GlobalInvocationID.x] = twice(tile[63 - gl_LocalInvocationIndex]);
}
"#;

const BENCH: &str = r#"
params = { cc = ["shaderc", "glslc", "glslc-2023", "glslangValidator"] }
buffers.x = { type = "f32", count = 128, fill = "random" }
buffers.y = { type = "f32", count = 128, output = true }
arm = [{ name = "a", pass = [{ shader = "a.comp", bind = ["x", "y"], threads = 128, compiler = "cc" }] }]
"#;

pub fn old_glslc() -> PathBuf {
    std::env::var_os("OLD_GLSLC").expect("tools/test sets OLD_GLSLC").into()
}

pub fn write_script(folder: &Folder, name: &str, body: &str) {
    folder.write(name, format!("#!/bin/sh\n{body}\n"));
    std::fs::set_permissions(folder.path().join(name), std::fs::Permissions::from_mode(0o755)).unwrap();
}

/// The program, with the folder's `bin` and Slang's on the PATH.
pub fn with_compilers(folder: &Folder, arguments: &str) -> Command {
    let slang = std::env::var("SLANG_BIN").expect("tools/test sets SLANG_BIN");
    let path = format!("{}/bin:{slang}:{}", folder.path().display(), std::env::var("PATH").unwrap());
    let mut command = folder.vkarms(arguments);
    command.env("PATH", path).env_remove(ALLOW_PATHS);
    command
}

/// A folder with the kernel, its bench file, and `bin/glslc-2023`.
fn project() -> Folder {
    let twice = "float twice(float v) { return 2 * v; }\n";
    let folder = Folder::with(&[("a.comp", REVERSE), ("twice.glsl", twice), ("bench.toml", BENCH)]);
    std::fs::create_dir(folder.path().join("bin")).unwrap();
    symlink(old_glslc(), folder.path().join("bin/glslc-2023")).unwrap();
    folder
}

fn stats_of_list(folder: &Folder, text: &str, code: i32) -> Value {
    folder.write("list.toml", text);
    with_compilers(folder, "stats list.toml --target gfx1201 --json")
        .exits(code)
        .json()
}

#[test]
fn two_versions_of_glslc_are_arms_of_one_run() {
    let folder = project();
    let record = with_compilers(&folder, "verify bench.toml --json").exits(0).json();
    let compilers = json!(["shaderc", "glslc", "glslc-2023", "glslangValidator"]);
    assert_eq!(column(&record, "results", "compiler"), compilers);
    assert_eq!(
        column(&record, "results", "verdict"),
        json!(["reference", "verified", "verified", "verified"])
    );

    let record = with_compilers(&folder, "stats bench.toml --target gfx1201 --json")
        .exits(0)
        .json();
    assert_eq!(column(&record, "pipelines", "variant"), compilers);
    let old = only(&record, "pipelines", &[("compiler_options", "glslc shaderc v2023.7")]);
    assert_eq!(old["compiler"], "glslc-2023");
    // The current glslc is the same release as the shaderc inside, and gets the same options.
    let hashes = column(&record, "pipelines", "module_hash");
    assert_eq!(hashes[0], hashes[1]);
    assert_ne!(hashes[1], hashes[2]);
}

#[test]
fn hazards_and_profiles_have_source_lines_with_every_compiler() {
    let folder = project();
    let record = with_compilers(&folder, "profile bench.toml --iterations 2 --json")
        .exits(0)
        .json();
    assert_eq!(list(&record, "results").len(), 4);
    for result in list(&record, "results") {
        let has_store = list(result, "lines")
            .iter()
            .any(|line| line["file"] == "a.comp" && line["line"] == 13);
        assert!(has_store, "{result:#}");
    }

    // The lines are the file's own, whatever a `#line` says.
    folder.write("a.comp", REVERSE.replace("shared float tile[64];", "shared float tile[64];\n#line 500"));
    folder.write("bench.toml", BENCH.replace("threads", "defines = { RACE = 1 }, threads"));
    for compiler in ["glslc-2023", "glslang"] {
        let record = with_compilers(&folder, &format!("verify bench.toml -p cc={compiler} --json"))
            .exits(1)
            .json();
        let race = only(&record["results"][0], "hazards", &[("kind", "race"), ("file", "a.comp")]);
        assert_eq!(race["file"], "a.comp");
        let mut lines = [&race["line"], &race["other"]["line"]].map(|line| line.as_u64().unwrap());
        lines.sort_unstable();
        assert_eq!(lines, [10, 14]);
    }
}

#[test]
fn the_target_and_the_optimiser_can_be_swept_for_each_compiler() {
    let folder = project();
    let swept = BENCH
        .replace("params = {", r#"params = { minor = [1, 3], opt = [true, false],"#)
        .replace("threads", r#"target_env = "vulkan1.{minor}", optimise = "opt", threads"#);
    folder.write("bench.toml", swept);
    let record = with_compilers(&folder, "stats bench.toml --target gfx1201 --json")
        .exits(0)
        .json();
    assert_eq!(list(&record, "pipelines").len(), 16);
    for compiler in ["shaderc", "glslc", "glslc-2023", "glslangValidator"] {
        let rows = list(&record, "pipelines").iter().filter(|row| row["compiler"] == compiler);
        let hashes: std::collections::HashSet<&Value> = rows.map(|row| &row["module_hash"]).collect();
        assert_eq!(hashes.len(), 4, "{compiler}");
    }
    let plain = only(&record, "pipelines", &[("variant", "shaderc vulkan1.3 unoptimised")]);
    assert!(plain["compiler_options"].as_str().unwrap().ends_with("--target-env=vulkan1.3"));
    assert_eq!(plain["notes"], json!([]));
}

#[test]
fn the_top_of_a_list_is_the_default_and_each_program_gets_its_own_flags() {
    let folder = project();
    folder.write("b.wgsl", "@compute @workgroup_size(1) fn main() {}");
    let hlsl = "RWStructuredBuffer<float> o : register(u0); StructuredBuffer<float> i : register(t0);
        [shader(\"compute\")] [numthreads(1, 1, 1)] void Go() { o[0] = i[0]; }";
    folder.write("c.hlsl", hlsl.replace("[shader(\"compute\")]", ""));
    folder.write("d.slang", hlsl);
    folder.write("module.bin", tiny_spirv());
    let dxc = r#"[ "$1" != --version ] || exec echo 'dxcompiler.dll: 1.7 - 1.7.2308'
        while [ "$1" != -Fo ]; do shift; done; cp module.bin "$2""#;
    write_script(&folder, "bin/dxc-1.7", dxc);

    let text = r#"compiler = "glslc-2023"
        target_env = "vulkan1.2"
        optimize = false
        variant = [{ file = "a.comp" }, { file = "b.wgsl" }, { file = "c.hlsl" },
            { file = "c.hlsl", compiler = "glslang" }, { file = "c.hlsl", compiler = "dxc-1.7" },
            { file = "d.slang", compiler = "slangc" }]"#;
    let record = stats_of_list(&folder, text, 0);
    let compilers = json!(["glslc-2023", "naga", "glslc-2023", "glslang", "dxc-1.7", "slangc"]);
    assert_eq!(column(&record, "pipelines", "compiler"), compilers);
    assert_eq!(
        column(&record, "pipelines", "variant"),
        json!([null, null, null, "glslang", "dxc-1.7", "slangc"])
    );
    for options in [
        "--target-env=vulkan1.2 -x glsl",
        "--target-env=vulkan1.2 -x hlsl",
        "--target-env vulkan1.2 -D",
        "dxc dxcompiler.dll: 1.7 1.7.2308 -spirv -fspv-target-env=vulkan1.2 -T cs_6_6 -O0",
        "-profile spirv_1_5 -O0",
    ] {
        assert_eq!(only(&record, "pipelines", &[("compiler_options", options)])["notes"], json!([]));
    }
}

#[test]
fn a_file_runs_a_program_by_its_path_only_with_leave() {
    let folder = project();
    write_script(&folder, "sub/tools/glslc", "touch ran; exec glslc \"$@\"");
    let variant =
        |compiler: &str| format!(r#"variant = [{{ file = "../a.comp", compiler = '{compiler}' }}]"#);
    let has_run = || folder.path().join("ran").exists();
    let stats = || with_compilers(&folder, "stats sub/list.toml --target gfx1201 --json");

    let absolute = folder.path().join("sub/tools/glslc");
    for compiler in [absolute.to_str().unwrap(), r"tools\glslc", "tools/glslc"] {
        folder.write("sub/list.toml", variant(compiler));
        only(&stats().exits(2).json(), "errors", &[("message", "sub/list.toml:1"), ("message", ALLOW_PATHS)]);
    }
    with_compilers(&folder, "stats . --target gfx1201")
        .env(ALLOW_PATHS, "1")
        .exits(0);
    assert!(!has_run());

    assert_eq!(stats().env(ALLOW_PATHS, "1").exits(0).json()["pipelines"][0]["compiler"], "tools/glslc");
    assert!(has_run());
}

#[test]
fn a_wrong_choice_names_the_file_and_the_remedy() {
    let folder = project();
    folder.write("b.wgsl", "@compute @workgroup_size(1) fn main() {}");
    folder.write("bad.comp", "#version 450\nvoid main() { int a = SIZE; }");
    write_script(&folder, "bin/glslc-crash", r#"case "$*" in *" -O "*) kill -9 $$ ;; esac; exec glslc "$@""#);
    write_script(&folder, "bin/glslc-idle", "true");
    for (keys, place, remedy) in [
        (r#"file = "a.comp", compiler = "sh""#, "list.toml:1", "starts with glslc"),
        (r#"file = "a.comp", compiler = ["glslc"]"#, "list.toml:1", "name a parameter"),
        (r#"file = "a.comp", target_env = "1.2""#, "list.toml:1", "vulkan1.0, vulkan1.1"),
        (r#"file = "a.comp", optimise = "yes""#, "list.toml:1", "true or false"),
        (r#"file = "a.comp", compiler = "glslc-1999""#, "a.comp", "not on the PATH"),
        (r#"file = "a.comp", compiler = "dxc""#, "a.comp", "name another `compiler`"),
        (r#"file = "a.comp", compiler = "glslc-crash""#, "a.comp", "try `optimise = false`"),
        (r#"file = "a.comp", compiler = "glslc-idle""#, "a.comp", "wrote no SPIR-V"),
        (r#"file = "b.wgsl", optimise = false"#, "b.wgsl", "are for GLSL, HLSL and Slang"),
        (r#"file = "bad.comp", compiler = "glslc""#, "bad.comp:2", "-D SIZE=VALUE"),
        (r#"file = "bad.comp", compiler = "glslang""#, "bad.comp:2", "-D SIZE=VALUE"),
    ] {
        let record = stats_of_list(&folder, &format!("variant = [{{ {keys} }}]"), 2);
        only(&record, "errors", &[("message", place), ("message", remedy)]);
    }
}

#[test]
fn rust_code_may_name_a_path_but_a_file_that_it_loads_may_not() {
    let source = "#version 450
        layout(local_size_x = 4) in;
        layout(binding = 0) buffer Y { uint y[]; };
        void main() { y[gl_LocalInvocationIndex] = gl_LocalInvocationIndex; }";
    let kernel = Kernel::glsl(source).bind(["y"]).threads(4);
    let kernel = kernel.compiler(old_glslc()).target_env("vulkan1.2").optimise(false);
    let results = Experiment::new("count")
        .expect("y", [0u32, 1, 2, 3])
        .arm("old", kernel)
        .verify()
        .unwrap();
    results.assert_verified();
    assert_eq!(Path::new(&results.record.results[0].compiler), old_glslc());

    let folder = project();
    folder.write("bench.toml", BENCH.replace("\"shaderc\"", "\"bin/glslc-2023\""));
    let loaded = Experiment::load(folder.path().join("bench.toml")).unwrap();
    let refusal = match loaded.verify() {
        Ok(results) => results.why_not_verified().concat(),
        Err(error) => error.to_string(),
    };
    assert!(refusal.contains(ALLOW_PATHS), "{refusal}");
}
