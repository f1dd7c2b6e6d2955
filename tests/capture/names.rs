//! Where pipelines get their names: from the files of `--names`, and from Dawn's labels.

use std::process::Command;

use crate::built::{PAINT, TRIANGLE, compile, dispatch, draw, kernel, running};
use crate::clients::node_modules;
use crate::common::{Expect, Folder};
use crate::gpu::{Gpu, Recipe, STORAGE, binding};
use crate::{Captured, capture, capturing, program};

const NO_NAMES: &str = "Most pipelines have no name";
const PAIR: &str = r#"StructuredBuffer<float> x; RWStructuredBuffer<float> y;
    [shader("compute")] [numthreads(1, 1, 1)] void first() { y[0] = x[0]; }
    [shader("compute")] [numthreads(1, 1, 1)] void second() { y[1] = x[1]; }"#;

/// The pipelines' names in alphabetical order, but for those that are only the entry point `main` or `second`.
fn given_names(captured: &Captured) -> Vec<&str> {
    let names = captured.list("pipelines").iter().map(|row| row["name"].as_str().unwrap());
    let mut names: Vec<_> = names
        .filter(|name| !name.starts_with("main") && !name.starts_with("second"))
        .collect();
    names.sort_unstable();
    names.dedup();
    names
}

#[test]
fn files_name_the_pipelines_in_time_for_a_lift() {
    let folder = Folder::with(&[
        ("scale.comp", &kernel("layout(constant_id = 0) const float BY = 2;", "v * BY")),
        ("shift.comp", &kernel("", "v + 1")),
        ("pair.slang", PAIR),
        ("cover.vert", TRIANGLE),
        ("paint.frag", PAINT),
        ("build/sky/broken.spv", "half written"),
    ]);
    for command in [
        "glslc scale.comp -o build/scale.comp.spv",
        "glslc scale.comp -o build/scale_again.spv",
        "glslc -g shift.comp -o build/shift.spv",
        "spirv-opt --strip-debug build/shift.spv -o stripped.spv",
        "slangc pair.slang -target spirv -O0 -fvk-use-entrypoint-name -o build/pair.spv",
        "glslc cover.vert -o build/cover.vert.spv",
        "glslc -DRED=0.5 paint.frag -o build/water.frag.spv",
        "glslc -DRED=1.0 paint.frag -o build/sky/frag.spv",
    ] {
        compile(&folder, command);
    }
    let program = running(
        &folder,
        &[
            &dispatch("build/scale.comp.spv"),
            &dispatch("build/scale.comp.spv").replace("groups", "constants = { BY = 3 }, groups"),
            &dispatch("stripped.spv"),
            &dispatch("build/pair.spv").replace("groups", "entry = \"second\", groups"),
            &draw("build/cover.vert.spv", "build/water.frag.spv"),
            &draw("build/cover.vert.spv", "build/sky/frag.spv"),
        ],
    );

    let named = capture(&format!("--names {}/build --lift shift", folder.path().display()), &program, 0);
    assert_eq!(given_names(&named), ["pair.second", "scale", "scale-2", "shift", "sky", "water"]);
    named.verifies(named.named("lifted", "shift"));
    assert!(named.said.stdout.contains("scale (also scale_again)") && !named.said.stdout.contains(NO_NAMES));

    let unnamed = capture("", &program, 0);
    assert!(given_names(&unnamed).is_empty());
    assert!(unnamed.said.stdout.contains(NO_NAMES) && unnamed.said.stdout.contains("--names DIR"));
}

#[test]
fn a_debug_name_wins_and_a_folder_that_names_nothing_is_reported() {
    let program = program(|| {
        let source = "layout(binding = 0) buffer Y { uint y; }; void main() { y = 1; }";
        Gpu::open().kernel(
            "given",
            source,
            Recipe { sets: &[&[binding(0, STORAGE, 1)]], ..Recipe::default() },
        );
    });
    let saved = capture("--save out", &program, 0);
    let folder = Folder::with(&[("other/a.comp", &kernel("", "v")), ("empty/a.txt", "")]);
    compile(&folder, "glslc other/a.comp -o other/a.spv");
    let module = std::fs::read_dir(saved.path("out/modules")).unwrap().flatten();
    let module = module
        .map(|entry| entry.path())
        .find(|path| path.extension() == Some("spv".as_ref()))
        .unwrap();
    folder.write("same/from_file.spv", std::fs::read(module).unwrap());

    let path = folder.path().display();
    let captured = capture(&format!("--names {path}/same --names {path}/other"), &program, 0);
    assert_eq!(given_names(&captured), ["given"]);
    let [warning] = captured.list("warnings") else { panic!("{}", captured.said.stdout) };
    assert!(warning.to_string().contains("other: no pipeline matches its 1 SPIR-V file"), "{warning}");

    for (name, problem) in [("empty", "no SPIR-V file"), ("missing", "No such file")] {
        let mut refused = capturing(folder.path(), &format!("--names {name}"), &program);
        refused.exits(2).complains_of(&[&format!("--names {name}"), problem]);
    }
}

#[test]
fn dawns_labels_and_entry_points_name_pipelines_together() {
    let script = "import { create } from 'webgpu';
        globalThis.gpu = create(['backend=vulkan', `enable-dawn-features=${process.argv[2]}`]);
        const device = await (await gpu.requestAdapter()).requestDevice();
        const pass = (globalThis.encoder = device.createCommandEncoder()).beginComputePass();
        let size = 0;
        for (const [label, entries] of [['post', ['blur', 'main']], ['sum', ['sum']], ['', ['scan']]]) {
            const code = entries.map((entry) => `@compute @workgroup_size(${++size}) fn ${entry}() {}`).join('');
            const module = device.createShaderModule({ label, code });
            for (const entryPoint of entries) {
                pass.setPipeline(device.createComputePipeline({ layout: 'auto', compute: { module, entryPoint } }));
                pass.dispatchWorkgroups(1);
            }
        }
        pass.end();
        device.queue.submit([encoder.finish()]);
        await device.queue.onSubmittedWorkDone();
        process.exit(0);";
    let folder = Folder::with(&[("labels.mjs", script)]);
    std::os::unix::fs::symlink(node_modules(), folder.path().join("node_modules")).unwrap();
    let run = |toggles: &str| {
        capture("", Command::new("node").arg(folder.path().join("labels.mjs")).arg(toggles), 0)
    };

    let both = run("use_user_defined_labels_in_backend,disable_symbol_renaming");
    assert_eq!(given_names(&both), ["post", "post.blur", "scan", "sum"]);
    let labels = run("use_user_defined_labels_in_backend");
    assert_eq!(given_names(&labels), ["dawn_entry_point-4", "post", "post-2", "sum"]);
    let neither = run("").said.stdout;
    assert!(neither.contains(NO_NAMES) && neither.contains("disable_symbol_renaming"), "{neither}");
}
