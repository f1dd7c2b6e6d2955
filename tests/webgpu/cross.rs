//! `vkarms cross`.

use std::collections::BTreeSet;

use crate::common::{Expect, input, vkarms};
use crate::{SMALL_LIGHTS, bench_file, checkout, column, list, serial_sum, write};

/// Every arm of a suite must agree, unless it is a control or WebGPU cannot express it.
fn every_arm_agrees(suite: &str, cases: &[&str]) {
    let crossed = |case| vkarms(&format!("cross {suite} {case} --all --untimed --json")).exits(0).json();
    let records: Vec<_> = cases.iter().map(crossed).collect();
    let mut covered = BTreeSet::new();
    for record in &records {
        assert!(list(&record["results"]).iter().all(|result| result["agree"] == true));
        assert_eq!(record["dawn"]["same_device"], true);
        let exempt = list(&record["skipped"])
            .iter()
            .filter(|skip| skip["message"].as_str().unwrap().contains("WebGPU"));
        covered.extend(column(&record["results"], "arm"));
        covered.extend(exempt.map(|skip| skip["arm"].as_str().unwrap()));
    }
    let arms = vkarms("arms --json").arg(suite).exits(0).json();
    let wanted = list(&arms["arms"]).iter().filter(|arm| arm["set"] != "control");
    assert_eq!(covered, wanted.map(|arm| arm["name"].as_str().unwrap()).collect());
}

#[test]
fn every_light_arm_agrees() {
    // Some ablations are right only with no lights.
    every_arm_agrees("lights", &["--resolution 160x96 --lights 0,48"]);
}

#[test]
fn every_sort_arm_agrees() {
    every_arm_agrees(
        "sort",
        &[
            "--count 1000",
            "--values --count 20000 --arms fast,onesweep",
            "--values --count 1000,5000,16385,65537 --distribution low-entropy",
            "--values --count 1048577 --distribution random --arms fast",
        ],
    );
}

#[test]
fn every_lbvh_arm_agrees() {
    every_arm_agrees("lbvh", &["--count 300", "--count 65537 --distribution random"]);
}

#[test]
fn a_planted_bug_in_a_twin_is_caught_and_named() {
    let twins = tempfile::tempdir().unwrap();
    let sound = std::fs::read_to_string(checkout("tools/webgpu/lights/assign_cooperative.wgsl")).unwrap();
    let broken = sound.replacen("var start = 0u", "var start = 7u", 1);
    assert_ne!(sound, broken);
    write(twins.path().join("lights/assign_cooperative.wgsl"), broken);

    let arguments = format!("cross {SMALL_LIGHTS} --arms A0,A2 --iterations 2 --json --twins");
    let record = vkarms(&arguments).arg(twins.path()).exits(1).json();
    let [fine, caught] = list(&record["results"]) else { panic!("{record}") };
    assert_eq!((&fine["agree"], &caught["agree"]), (&true.into(), &false.into()));
    assert!(caught["difference"].as_str().unwrap().contains("cell"), "{caught}");
    assert!(caught["native"]["p10_us"].is_f64() && caught["dawn"]["p10_us"].is_null());

    let command = shlex::split(caught["reproduce"].as_str().unwrap()).unwrap();
    assert!(
        vkarms("")
            .args(&command[1..])
            .exits(1)
            .stdout
            .contains("Dawn's output is wrong")
    );
}

#[test]
fn a_bench_files_wgsl_is_timed_on_both_paths_and_its_glsl_is_exempt() {
    let record = vkarms("cross -p n=16384 --iterations 8 --json")
        .arg(input("block_sum/bench.toml"))
        .exits(0)
        .json();
    let [serial] = list(&record["results"]) else { panic!("{record}") };
    for path in ["native", "dawn"] {
        assert!(serial[path]["p10_us"].is_f64() && serial[path]["floor_us"].is_f64(), "{serial}");
        assert_eq!(
            serial[path]["subgroup_size"],
            record["device"]["limits"]["subgroup_size"].as_u64().unwrap()
        );
    }
    // Quantized times would all be multiples of 65.536 µs.
    let off_grid = |sample: &serde_json::Value| {
        !((sample.as_f64().unwrap() * 1e3).round() as u64).is_multiple_of(65_536)
    };
    assert!(list(&serial["dawn"]["samples_us"]).iter().any(off_grid));
    assert_eq!(column(&record["skipped"], "arm"), ["tree"]);
    assert!(column(&record["skipped"], "message")[0].contains("not WGSL"));
}

#[test]
fn a_wgsl_error_gives_its_line_and_keeps_the_native_result() {
    let folder = tempfile::tempdir().unwrap();
    // naga lets a barrier stand in non-uniform control flow, and Tint does not.
    let wgsl = serial_sum().replace("var sum = 0u;", "var sum = 0u; if id.x < 64u { workgroupBarrier(); }");
    let finished = vkarms("cross --untimed --json").arg(bench_file(folder.path(), &wgsl)).exits(2);
    finished.complains_of(&["shader.wgsl:6", "uniform control flow"]);
    let result = &finished.json()["results"][0];
    assert!(result["native"]["verdict"] == "unchecked" && result["agree"].is_null());
    let error = &finished.json()["errors"][0];
    assert!(
        error["backend"] == "dawn" && error["arm"] == result["arm"] && error["device_index"] == 1,
        "{error}"
    );
}

#[test]
fn a_missing_feature_is_named() {
    let twins = tempfile::tempdir().unwrap();
    let sound = std::fs::read_to_string(checkout("tools/webgpu/lights/assign_private.wgsl")).unwrap();
    write(
        twins.path().join("lights/assign_private.wgsl"),
        format!("enable chromium_experimental_subgroup_matrix;\n{sound}"),
    );
    let finished = vkarms(&format!("cross {SMALL_LIGHTS} --arms A0 --untimed --twins"))
        .arg(twins.path())
        .exits(2);
    finished.complains_of(&["lacks a WebGPU feature", "subgroup_matrix", "assign_private.wgsl:1"]);
    assert!(finished.stdout.contains("native verified"));
}

#[test]
fn toggles_are_checked_and_recorded() {
    let cross = |flags: &str| vkarms(&format!("cross {SMALL_LIGHTS} --arms A0 --untimed --json {flags}"));
    cross("--enable-toggle disable_robustnes")
        .exits(2)
        .complains_of(&["no toggle `disable_robustnes`"]);
    cross("--twins docs").exits(2).complains_of(&["docs: holds no twin"]);
    let record = cross("--enable-toggle disable_robustness").exits(0).json();
    assert_eq!(
        record["dawn"]["toggles"],
        serde_json::json!(["+disable_robustness", "-timestamp_quantization"])
    );
}

#[test]
fn images_samplers_overrides_and_immediates_give_the_same_on_both_paths() {
    // Rows of 64 texels can be copied together in WebGPU, and rows of 37 cannot.
    let record = vkarms("cross --iterations 2 --json")
        .arg(checkout("tests/webgpu/images.toml"))
        .exits(0)
        .json();
    assert_eq!(
        list(&record["results"])
            .iter()
            .map(|result| &result["agree"])
            .collect::<Vec<_>>(),
        [true, true]
    );
}

/// A misplaced timestamp gives about 10 µs. A busy machine only adds to a time, so it cannot fail this test.
#[test]
fn a_dispatch_and_a_draw_in_one_submit_each_lie_between_their_timestamps() {
    let record = vkarms("cross --iterations 8 --json")
        .arg(input("after_draw/bench.toml"))
        .env("LP_NUM_THREADS", "1")
        .exits(0)
        .json();
    assert_eq!(column(&record["results"], "arm"), ["draw", "dispatch"]);
    for result in list(&record["results"]) {
        for path in ["native", "dawn"] {
            for sample in list(&result[path]["samples_us"]) {
                assert!(sample.as_f64().unwrap() > 300.0, "{} on {path}: {sample} µs", result["arm"]);
            }
        }
    }
}

#[test]
fn each_compiler_and_dawn_save_their_own_outputs() {
    let folder = tempfile::tempdir().unwrap();
    let file = bench_file(folder.path(), &serial_sum());
    let cross = || {
        let mut command = vkarms("cross --untimed --compiler naga,tint --save-outputs out");
        command.arg(&file).current_dir(folder.path());
        command
    };
    cross().exits(0);
    let saved = |name: &str| std::fs::read(folder.path().join("out/only").join(name)).unwrap();
    assert_eq!(saved("tint/sums.npy"), saved("sums.npy"));
    assert_eq!(saved("dawn/sums.npy"), saved("sums.npy"));

    let text = std::fs::read_to_string(&file).unwrap();
    write(file.clone(), text.replace("output = true", "output = true, expect = 'out/only/dawn/sums.npy'"));
    cross().exits(2).complains_of(&["this command reads it"]);
}
