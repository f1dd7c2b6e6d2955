//! `bench` and `verify` at several places on this machine.

use serde_json::{Value, json};

use crate::common::{Expect, old_mesa_manifest, subgroup_sizes};
use crate::{assert_has, project, rows, run_on};

#[test]
fn two_lavapipes_are_timed_in_one_run() {
    let folder = project();
    let shown = folder
        .vkarms("bench bench.toml --device 0,lavapipe --iterations 9 -o r.json -o r.html -o r.csv")
        .exits(0);
    let record: Value = serde_json::from_str(&folder.read("r.json")).unwrap();
    let results = &record["results"];
    assert_eq!(
        rows(results, &["arm", "on", "verdict", "checked_against"]),
        [
            "any device0 reference -",
            "any lavapipe verified any on device0",
            "assumed device0 verified any",
            "assumed lavapipe verified any on device0",
        ]
    );
    let versions = rows(&record["devices"], &["driver_version"]);
    assert!(versions.len() == 2 && versions[0] != versions[1], "{versions:?}");

    for (index, result) in results.as_array().unwrap().iter().enumerate() {
        assert_eq!(result["device_index"], index % 2);
        assert_eq!(result["samples_us"].as_array().unwrap().len(), 9);
        assert_eq!(result["ratio"]["interval"].is_array(), index > 0);
        assert_eq!(result["place_ratio"]["interval"].is_array(), index % 2 == 1);
        assert_eq!(
            record["pipelines"][result["pipelines"][0].as_u64().unwrap() as usize]["on"],
            result["on"]
        );
    }
    assert_eq!(
        [&results[3]["ratio"]["baseline"], &results[3]["place_ratio"]["baseline"]],
        ["any on device0", "device0"]
    );

    for text in [shown.stdout, folder.read("r.html"), folder.read("r.csv")] {
        assert_has(&text, &["against itself on device0", "lavapipe"]);
    }
}

#[test]
fn a_place_chooses_its_driver_by_either_variable_and_by_a_path_from_home() {
    let folder = project();
    let cache = std::env::var("VKARMS_CACHE").unwrap();
    let old = format!("old=VK_ICD_FILENAMES='{}'", old_mesa_manifest("lvp").display());
    let installed = "installed=VK_DRIVER_FILES=~/mesa/usr/share/vulkan/icd.d/lvp_icd.json";
    let mut command =
        run_on(&folder, "verify sort --count 64 --arms bitonic --json", &["here=", &old, installed]);
    let record = command.env("HOME", cache).exits(0).json();
    let mut versions = rows(&record["devices"], &["driver_version"]);
    assert!(versions[1].contains("22.3"), "{versions:?}");
    versions.sort();
    versions.dedup();
    assert_eq!(versions.len(), 3);
}

#[test]
fn a_kernel_that_assumes_a_subgroup_size_is_caught_even_alone() {
    let folder = project();
    folder.write(
        "alone.toml",
        folder
            .read("bench.toml")
            .replace("[params]", "reference = \"assumed\"\n[params]"),
    );
    let verify = "verify alone.toml --arms assumed --save-outputs out --json";
    let record = folder.vkarms(&format!("{verify} --wave 8,4")).exits(1).json();
    assert_eq!(rows(&record["results"], &["on", "verdict"]), ["wave8 reference", "wave4 wrong"]);
    let wrong = &record["results"][1];
    assert_has(wrong["failure"].as_str().unwrap(), &["arm `assumed` on wave8"]);

    let saved = |path: &str| std::fs::read(folder.path().join("out/n=1024/assumed").join(path)).unwrap();
    assert_ne!(saved("sums.npy"), saved("on-wave4/sums.npy"));
    let again = shlex::split(wrong["reproduce"].as_str().unwrap()).unwrap();
    assert_has(&folder.vkarms("").args(&again[1..]).exits(1).stdout, &["assumed on wave4 is WRONG"]);
}

#[test]
fn lavapipe_has_three_subgroup_sizes_and_no_other() {
    let folder = project();
    let record = folder.vkarms("verify bench.toml --arms any --wave all --json").exits(0).json();
    let sizes: Vec<&Value> = record["devices"]
        .as_array()
        .unwrap()
        .iter()
        .map(|device| &device["limits"]["subgroup_size"])
        .collect();
    assert_eq!(json!(sizes), json!([8, 4, 16]));

    for size in subgroup_sizes() {
        let mut command = folder.vkarms(&format!("verify bench.toml --json --wave {size}"));
        let record = command.env("LP_NATIVE_VECTOR_WIDTH", "128").exits(i32::from(size == 4)).json();
        assert_eq!(
            (&record["device"]["limits"]["subgroup_size"], &record["results"][0]["on"]),
            (&json!(size), &Value::Null)
        );
    }
    let mut too_wide = folder.vkarms("verify bench.toml --wave 32");
    too_wide
        .env("LP_NATIVE_VECTOR_WIDTH", "1024")
        .exits(2)
        .complains_of(&["4, 8 or 16"]);
}

#[test]
fn a_drivers_variables_are_recorded_and_nothing_else_is() {
    let folder = project();
    let mut command =
        run_on(&folder, "verify bench.toml -o r.json", &["a=", "b=LP_NUM_THREADS=1 TOKEN=hush"]);
    let shown = command.env("GALLIVM_PERF", "nopt").env("LP_PASSWORD", "hush").exits(0);
    assert_has(&shown.stdout, &["with GALLIVM_PERF=nopt LP_NUM_THREADS=1."]);

    let text = folder.read("r.json");
    assert!(!text.contains("hush"));
    let record: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(record["devices"][0]["variables"], json!({"GALLIVM_PERF": "nopt"}));
    assert_eq!(record["devices"][1]["variables"], json!({"GALLIVM_PERF": "nopt", "LP_NUM_THREADS": "1"}));
}

#[test]
fn a_place_that_does_not_open_costs_only_its_own_rows() {
    let folder = project();
    let places = ["typo=VK_DRIVER_FILES=build/lvp.json", "here=", "odd=no-such-command x"];
    let finished = run_on(&folder, "bench bench.toml --iterations 6 --json", &places).exits(2);
    finished.complains_of(&[
        "on typo: build/lvp.json: no such driver manifest",
        "on odd: cannot start `no-such-command x`",
    ]);
    let record = finished.json();
    assert_eq!(rows(&record["results"], &["arm", "on"]), ["any here", "assumed here"]);
    assert_eq!(
        rows(&record["errors"], &["arm", "on"]),
        ["any typo", "any odd", "assumed typo", "assumed odd"]
    );

    run_on(&folder, "bench bench.toml", &[places[0], places[2]])
        .exits(2)
        .complains_of(&["typo: build", "odd: cannot"]);
}

#[test]
fn mistakes_in_the_places_are_refused_before_anything_runs() {
    let folder = project();
    for (command, places, cause) in [
        ("bench bench.toml", &["ssh deck"][..], "start with a name"),
        ("bench bench.toml", &["a=", "A=X=1"], "two places are called"),
        ("bench bench.toml --wave 8,8", &[], "two places are called `wave8`"),
        ("bench bench.toml --wave wide", &[], "or `all`"),
        ("profile bench.toml", &["a=", "b="], "`profile` works at one place"),
        ("explain sum.comp --wave all", &[], "`explain` works at one place"),
    ] {
        run_on(&folder, command, places).exits(2).complains_of(&[cause]);
    }
}
