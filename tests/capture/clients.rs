//! Three programs that are not ours, under the validation layer.

use std::path::{Path, PathBuf};
use std::process::Command;

use rspirv::spirv::Op;
use serde_json::{Value, json};

use crate::common::{Expect, vkarms};
use crate::{Captured, capture, validated};

fn own(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/capture/programs").join(name)
}

fn installed(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("CLIENT_BIN").unwrap()).join(name)
}

pub fn node_modules() -> PathBuf {
    let package: Value = serde_json::from_str(include_str!("../../tools/webgpu/package.json")).unwrap();
    let folder = format!("webgpu-{}/node_modules", package["dependencies"]["webgpu"].as_str().unwrap());
    PathBuf::from(std::env::var_os("VKARMS_CACHE").unwrap()).join(folder)
}

/// Captures a program, and asserts that it wrote to both streams what it writes alone.
fn as_alone(flags: &str, program: Command) -> Captured {
    let mut program = validated(program);
    let alone = program.exits(0);
    let captured = capture(flags, &program, 0);
    let title = if captured.record["frames"].is_null() {
        "Pipelines, costliest first"
    } else {
        "GPU time of a frame"
    };
    assert!(captured.said.stdout.starts_with(&(alone.stdout + title)), "{}", captured.said.stdout);
    assert_eq!(captured.said.stderr, alone.stderr);
    assert_eq!([&captured.record["exit_code"], &captured.record["warnings"]], [&json!(0), &json!([])]);
    captured
}

/// Turns each addition of floats into a subtraction, or with none each multiplication into a division.
pub fn plant_change(module: &Path) -> bool {
    let mut words: Vec<u32> = bytemuck::pod_collect_to_vec(&std::fs::read(module).unwrap());
    let starts: Vec<_> = std::iter::successors(Some(5), |&at| {
        Some(at + (words[at] >> 16) as usize).filter(|&next| next < words.len())
    })
    .collect();
    let with = |op: Op| {
        starts
            .iter()
            .copied()
            .filter(|&at| words[at] & 0xFFFF == op as u32)
            .collect::<Vec<_>>()
    };
    let changes = [(with(Op::FAdd), Op::FSub), (with(Op::FMul), Op::FDiv)];
    let Some((places, op)) = changes.into_iter().find(|(places, _)| !places.is_empty()) else { return false };
    for at in places {
        words[at] = (words[at] & !0xFFFF) | op as u32;
    }
    std::fs::write(module, bytemuck::cast_slice(&words)).is_ok()
}

#[track_caller]
fn catches_a_change(captured: &Captured, lifted: &Value) {
    let path = lifted["path"].as_str().unwrap();
    assert!(plant_change(&captured.path(path).with_file_name("kernel.spv")));
    let said = captured.then(&format!("verify {path}")).exits(1).stdout;
    assert!(said.contains(".expect.bin has"), "{said}");
}

#[test]
fn a_webgpu_script_is_profiled_saved_and_lifted() {
    let mut node = Command::new("node");
    node.arg(own("frames.js")).arg(node_modules().join("webgpu"));
    let captured = as_alone("--save out --lift all --lift blur#3", node);
    for name in ["paint", "blur", "count", "list"] {
        captured.ran(name, 3);
    }
    let times: Vec<_> = captured
        .list("pipelines")
        .iter()
        .filter_map(|row| row["share"].as_f64())
        .collect();
    assert!(times.is_sorted_by(|a, b| a >= b));

    // Two pipelines share a render pass, and each has its part of the time.
    let pass = captured.named("split_passes", "pass of shade");
    assert_eq!([&pass["pipelines"], &pass["timed_calls"]], [&json!(["shade", "tint"]), &json!(3)]);
    captured.ran("tint", 6);

    // Dawn has a kernel of its own, which checks indirect counts. Two of the lifts are draws.
    assert_eq!(captured.list("lifted").len(), 8);
    for lifted in captured.list("lifted") {
        let is_ordered = lifted["notices"].to_string().contains("order of threads");
        assert_eq!(is_ordered, lifted["name"] == "list", "{lifted}");
        (!is_ordered).then(|| captured.verifies(lifted));
    }
    assert_ne!(
        captured.words("out/blur/set0_1.expect.bin"),
        captured.words("out/blur.call3/set0_1.expect.bin")
    );
    for name in ["paint", "blur"] {
        catches_a_change(&captured, captured.named("lifted", name));
    }

    let saved = captured.then("stats out/variants.toml --target gfx1036 --json").exits(0).json();
    let source = vkarms("stats --compiler tint --spec threshold=0.6 --target gfx1036 --json")
        .arg(own("frames.wgsl"))
        .exits(0)
        .json();
    let figures = |record: &Value, key: &str, name: &str| {
        let row = record["pipelines"]
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row[key] == name)
            .unwrap();
        ["registers", "code_bytes"].map(|figure| row[figure].as_u64().unwrap())
    };
    for name in ["paint", "blur", "count", "list"] {
        assert_eq!(figures(&saved, "variant", name), figures(&source, "entry", name), "{name}");
    }
    let linked = saved["pipelines"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|row| row["variant"] == "shade");
    assert_eq!(linked.map(|row| row["stage"].as_str().unwrap()).collect::<Vec<_>>(), ["vertex", "fragment"]);
}

#[test]
fn every_dispatch_of_a_network_in_ncnn_is_lifted() {
    let mut python = Command::new(installed("python"));
    python.arg(own("network.py"));
    let captured = as_alone("--lift all", python);
    let ran: Vec<_> = captured.list("pipelines").iter().filter(|row| row["calls"] != 0).collect();
    assert!(ran.len() > 10 && ran.len() == captured.list("lifted").len());
    captured.list("lifted").iter().for_each(|lifted| captured.verifies(lifted));
    // Those that multiply cooperative matrices add no floats of their own.
    let is_convolution = |lifted: &&Value| {
        let module =
            std::fs::read(captured.path(lifted["path"].as_str().unwrap()).with_file_name("kernel.spv"))
                .unwrap();
        let text = String::from_utf8_lossy(&module);
        text.contains("weight_blob") && !text.contains("cooperative_matrix")
    };
    let convolutions: Vec<_> = captured.list("lifted").iter().filter(is_convolution).collect();
    assert!(!convolutions.is_empty());
    for lifted in convolutions {
        catches_a_change(&captured, lifted);
    }
}

#[test]
fn vkcube_gets_its_table_and_its_stages_are_saved_together() {
    let mut cube = Command::new("xvfb-run");
    cube.arg("-a").arg(installed("vkcube")).args(["--c", "20"]);
    let captured = as_alone("--save out", cube);
    captured.ran("main", 20);
    assert_eq!([&captured.record["frames"]["count"], &captured.record["frames"]["timed"]], [20, 20]);
    assert!(captured.said.stdout.contains("removes their overlap"));
    let saved = captured.then("stats out/variants.toml --target gfx1036 --json").exits(0).json();
    for (row, saved) in captured.list("pipelines").iter().zip(saved["pipelines"].as_array().unwrap()) {
        assert_eq!([&row["stage"], &row["module_hash"]], [&saved["stage"], &saved["module_hash"]]);
        assert!(saved["registers"].is_u64());
    }
    captured.then("report record.json -o page.html").exits(0);
    assert!(
        std::fs::read_to_string(captured.path("page.html"))
            .unwrap()
            .contains("A frame of xvfb-run vkcube")
    );
}

/// The program is `stats`, whose workers compile on a driver that has statistics.
#[test]
fn a_child_process_gets_the_drivers_figures_and_diff_gates_them() {
    let folder = tempfile::tempdir().unwrap();
    let run = |words: u32| {
        let shader = folder.path().join("a.wgsl");
        let own = folder.path().join("own.json");
        let source = format!(
            "@group(0) @binding(0) var<storage, read_write> data: array<u32>;
             @compute @workgroup_size(64) fn pick() {{
                 var list: array<u32, {words}>;
                 for (var i = 0u; i < {words}u; i++) {{ list[i] = data[i]; }}
                 data[0] = list[data[1]];
             }}"
        );
        std::fs::write(&shader, source).unwrap();
        let captured = capture("", vkarms("stats --target gfx1036 -o").args([&own, &shader]), 0);
        let own: Value = serde_json::from_slice(&std::fs::read(own).unwrap()).unwrap();
        for figure in ["registers", "scratch_bytes", "occupancy", "limiter", "code_bytes"] {
            let theirs = &own["pipelines"][0][figure];
            assert!(!theirs.is_null() && captured.named("pipelines", "pick")[figure] == *theirs, "{figure}");
        }
        captured
    };
    let [small, large] = [4, 400].map(run);
    small.then("diff record.json record.json").exits(0);
    let said = small.then("diff record.json").arg(large.path("record.json")).exits(1).stdout;
    assert!(said.contains("pick") && said.contains("scratch"), "{said}");
}

/// With a picture of 16 rows, and the arm as the manual has it.
#[test]
fn the_manuals_example_leads_to_a_rival_that_verifies() {
    let folder = tempfile::tempdir().unwrap();
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs");
    for file in std::fs::read_dir(docs.join("examples/capture")).unwrap().flatten() {
        std::fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    std::os::unix::fs::symlink(node_modules(), folder.path().join("node_modules")).unwrap();
    let captured = capture(
        "--lift measure",
        Command::new("node").arg(folder.path().join("exposure.js")).args(["16", "2"]),
        0,
    );
    for name in ["render", "measure", "expose"] {
        captured.ran(name, 2);
    }

    let manual = std::fs::read_to_string(docs.join("capture.md")).unwrap();
    let arm = manual
        .split("```toml\n")
        .find(|block| block.starts_with("[[arm]]"))
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let path = captured.path("captured/measure/bench.toml");
    std::fs::write(&path, std::fs::read_to_string(&path).unwrap() + &arm.replace("8192", "16")).unwrap();
    std::fs::copy(folder.path().join("gathered.wgsl"), captured.path("gathered.wgsl")).unwrap();
    let record = captured.then("verify captured/measure/bench.toml --json").exits(0).json();
    assert_eq!([&record["results"][1]["arm"], &record["results"][1]["verdict"]], ["gathered", "verified"]);
}
