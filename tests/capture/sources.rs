//! The arm `source` of a lift, from modules that each compiler made with debug information.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::built::{PAINT, TRIANGLE, compile, dispatch, draw, kernel, running};
use crate::common::{Expect, Folder};
use crate::{Captured, capture};

/// Puts slangc on a command's `PATH`.
fn with_slangc(command: &mut Command) -> &mut Command {
    let path = std::env::var_os("PATH").unwrap();
    let slang = PathBuf::from(std::env::var_os("SLANG_BIN").unwrap());
    command.env("PATH", std::env::join_paths(std::env::split_paths(&path).chain([slang])).unwrap())
}

/// Runs the passes under `capture`, and lifts the pipelines that are named after these files of the folder.
fn lift(folder: &Folder, passes: &[&str], names: &[&str]) -> Captured {
    let flags = format!("--names {} --lift {}", folder.path().display(), names.join(" --lift "));
    capture(&flags, with_slangc(&mut running(folder, passes)), 0)
}

/// The verdicts of a lift's arms.
#[track_caller]
fn verdicts(captured: &Captured, name: &str, code: i32) -> Vec<String> {
    let mut verify = captured.then(&format!("verify --json captured/{name}/bench.toml"));
    let record = with_slangc(&mut verify).exits(code).json();
    let verdict = |result: &Value| format!("{} {}", result["arm"], result["verdict"]).replace('"', "");
    record["results"].as_array().unwrap().iter().map(verdict).collect()
}

#[track_caller]
fn both_arms_verify(captured: &Captured, name: &str) {
    let notices = &captured.named("lifted", name)["notices"];
    assert_eq!(verdicts(captured, name, 0), ["captured verified", "source verified"], "{name}: {notices}");
}

#[track_caller]
fn edit(captured: &Captured, file: &str, old: &str, new: &str) {
    let text = std::fs::read_to_string(captured.path(file)).unwrap();
    assert!(text.contains(old), "{text}");
    std::fs::write(captured.path(file), text.replace(old, new)).unwrap();
}

/// Compiles one entry point of WGSL as wgpu does when it is debugging: with the source, and with its bindings renumbered.
fn compile_as_wgpu(text: &str, stage: naga::ShaderStage, entry: &str) -> Vec<u8> {
    use naga::back::spv;

    let module = naga::front::wgsl::parse_str(text).unwrap();
    let mut validator =
        naga::valid::Validator::new(naga::valid::ValidationFlags::all(), naga::valid::Capabilities::all());
    let info = validator.validate(&module).unwrap();
    let debug_info =
        spv::DebugInfo { source_code: text, file_name: "../label", language: spv::SourceLanguage::WGSL };
    let mut options = spv::Options {
        flags: spv::WriterFlags::DEBUG,
        debug_info: Some(debug_info),
        ..spv::Options::default()
    };
    let bindings = module.global_variables.iter().filter_map(|(_, variable)| variable.binding);
    for (binding, declared) in (0..).zip(bindings) {
        options.binding_map.insert(
            declared,
            spv::BindingInfo {
                descriptor_set: 0,
                binding,
                binding_array_size: None,
                external_texture: false,
            },
        );
    }
    let pipeline = spv::PipelineOptions { shader_stage: stage, entry_point: entry.into() };
    bytemuck::pod_collect_to_vec(&spv::write_vec(&module, &info, &options, Some(&pipeline)).unwrap())
}

#[test]
fn each_compilers_source_verifies_and_an_edit_to_it_runs() {
    let head = "#extension GL_GOOGLE_include_directive : require\n#include \"../lib/twice.glsl\"";
    let body = "void Scale(uint i : SV_GroupIndex) { y[i] = twice(x[i]) * BY; }";
    let buffers =
        "[[vk::binding(0)]] StructuredBuffer<float> x; [[vk::binding(1)]] RWStructuredBuffer<float> y;";
    let folder = Folder::with(&[
        ("src/a.comp", &kernel(head, "twice(v) * BY")),
        ("src/b.comp", &kernel(&format!("{head}\n#ifndef BY\n#define BY 5\n#endif"), "twice(v) * BY")),
        ("lib/twice.glsl", "#include \"two.h\"\nfloat twice(float v) { return v * TWO; }\n"),
        ("lib/two.h", "#define TWO 2\n"),
        (
            "c.hlsl",
            &format!("#define BY 6\n#define twice(v) (v * 2)\n{buffers}\n[numthreads(64, 1, 1)] {body}"),
        ),
        (
            "d.slang",
            &format!("import lib.twice;\n{buffers}\n[shader(\"compute\")] [numthreads(64, 1, 1)] {body}"),
        ),
        ("lib/twice.slang", "public float twice(float v) { return v * 2; }\n"),
    ]);
    for command in [
        "glslang -V -g '-DBY=(1 + 1)' src/a.comp -o commented.spv",
        "glslang -V -gVS --target-env vulkan1.2 -DBY=3 -e other --source-entrypoint main src/a.comp -o extended.spv",
        "glslc -g src/b.comp -o shaderc.spv",
        "glslc -g -O --target-env=vulkan1.2 src/b.comp -o optimised.spv",
        "glslc -g -fshader-stage=compute -fentry-point=Scale c.hlsl -o hlsl_module.spv",
        "slangc d.slang -target spirv -g -O0 -DBY=7 -o slang_module.spv",
    ] {
        compile(&folder, command);
    }
    let wgsl = "@group(0) @binding(4) var<storage> x: array<f32>;
        @group(0) @binding(0) var<storage, read_write> y: array<f32>;
        @compute @workgroup_size(64) fn scale(@builtin(local_invocation_index) i: u32) { y[i] = x[i] * 32; }
        @compute @workgroup_size(64) fn other() {}";
    folder.write("naga.spv", compile_as_wgpu(wgsl, naga::ShaderStage::Compute, "scale"));

    let names = ["commented", "extended", "shaderc", "hlsl_module", "optimised", "slang_module", "naga"];
    let passes = names.map(|name| dispatch(&format!("{name}.spv")));
    let captured = lift(&folder, &passes.each_ref().map(String::as_str), &names);
    drop(folder);
    for name in names {
        both_arms_verify(&captured, name);
    }

    edit(&captured, "captured/commented/two.h", "TWO 2", "TWO 3");
    assert_eq!(verdicts(&captured, "commented", 1), ["captured verified", "source wrong"]);
}

#[test]
fn a_source_that_cannot_stand_in_for_its_module_is_written_but_commented_out() {
    let folder = Folder::with(&[
        ("needs.comp", &kernel("", "v * BY")),
        ("default.comp", &kernel("#ifndef BY\n#define BY 5\n#endif", "v * BY")),
        ("layout.comp", &kernel("", "v + 1")),
    ]);
    compile(&folder, "glslc -g -DBY=2 needs.comp -o needs.spv");
    compile(&folder, "glslc -g -DBY=3 default.comp -o default.spv");
    compile(&folder, "glslc -g -Dlocal_size_x=local_size_y layout.comp -o layout.spv");
    compile(&folder, "glslc -DBY=4 needs.comp -o bare.spv");
    let names = ["needs", "default", "layout", "bare"];
    let passes = names.map(|name| dispatch(&format!("{name}.spv")));
    let captured = lift(&folder, &passes.each_ref().map(String::as_str), &names);

    let reasons = [
        ("needs", "does not compile: source.comp:"),
        ("default", "tests BY"),
        ("layout", "other workgroups"),
    ];
    for (name, reason) in reasons {
        let notices = captured.named("lifted", name)["notices"].to_string();
        assert!(notices.contains(reason), "{notices}");
        assert!(captured.path(format!("captured/{name}/source.comp")).is_file());
        assert_eq!(verdicts(&captured, name, 0), ["captured verified"]);
    }
    assert!(
        !std::fs::read_to_string(captured.path("captured/bare/bench.toml"))
            .unwrap()
            .contains("source")
    );

    // The arm works once it is uncommented and has the missing define.
    let path = captured.path("captured/default/bench.toml");
    let text = std::fs::read_to_string(&path).unwrap();
    let (live, commented) = text.split_at(text.find("# [[arm]]").unwrap());
    let uncommented = format!("\n{commented}").replace("\n# ", "\n");
    std::fs::write(path, format!("{live}{uncommented}defines = {{ BY = 3 }}\n")).unwrap();
    both_arms_verify(&captured, "default");
}

#[test]
fn a_draw_takes_the_source_of_whichever_stages_have_one() {
    let shared = format!("#version 450\n#ifdef PLACE\n{}#else\n{}#endif\n", &TRIANGLE[12..], &PAINT[12..]);
    let folder = Folder::with(&[("place.vert", TRIANGLE), ("paint.frag", PAINT), ("shared.glsl", &shared)]);
    for command in [
        "glslc place.vert -o bare.vert.spv",
        "glslc -g place.vert -o full.vert.spv",
        "glslang -V -g -DRED=0.25 paint.frag -o fragment_only.spv",
        "glslc -DRED=0.5 paint.frag -o vertex_only.spv",
        "glslang -V -g -S vert -DPLACE -DRED=1.0 shared.glsl -o shared.vert.spv",
        "glslang -V -g -S frag -DRED=1.0 shared.glsl -o shared.frag.spv",
    ] {
        compile(&folder, command);
    }
    let wgsl = "@vertex fn place(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {
            return vec4f(select(-1.0, 1.0, i == 1), select(-1.0, 0.5, i == 2), 0, 1);
        }
        @fragment fn paint() -> @location(0) vec4f { return vec4f(0.75); }";
    folder.write("naga.vert.spv", compile_as_wgpu(wgsl, naga::ShaderStage::Vertex, "place"));
    folder.write("naga.frag.spv", compile_as_wgpu(wgsl, naga::ShaderStage::Fragment, "paint"));

    let passes = [
        draw("bare.vert.spv", "fragment_only.spv"),
        draw("full.vert.spv", "vertex_only.spv"),
        draw("shared.vert.spv", "shared.frag.spv"),
        draw("naga.vert.spv", "naga.frag.spv"),
    ];
    let names = ["fragment_only", "vertex_only", "shared", "naga"];
    let captured = lift(&folder, &passes.each_ref().map(String::as_str), &names);
    for name in names {
        both_arms_verify(&captured, name);
    }
    edit(&captured, "captured/naga/source.wgsl", "0.75", "0.5");
    assert_eq!(verdicts(&captured, "naga", 1), ["captured verified", "source wrong"]);
}
