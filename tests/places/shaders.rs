//! `stats` at several places.

use serde_json::{Value, json};

use crate::common::{Expect, old_mesa_manifest};
use crate::{project, rows, run_on};

fn column<'a>(list: &'a Value, pointer: &str) -> Vec<&'a Value> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|element| element.pointer(pointer).unwrap())
        .collect()
}

#[test]
fn each_place_compiles_with_its_own_variables_and_driver() {
    let folder = project();
    folder.write("plain.comp", "#version 450\nlayout(local_size_x = 64) in;\nlayout(binding = 0) buffer B { uint b[]; };\nvoid main() { b[gl_GlobalInvocationID.x] *= 3; }");
    let manifest = old_mesa_manifest("radeon");
    let old = format!("old=VKARMS_RADV_ICD='{}'", manifest.display());
    let loader = format!("loader=VK_DRIVER_FILES='{}'", manifest.display());
    let places = ["base=", "w32=RADV_PERFTEST=cswave32 RADV_DEBUG=nodcc nice", &old, &loader];
    let record = run_on(&folder, "stats plain.comp --target navi21 --isa isa --json", &places)
        .exits(0)
        .json();

    let pipelines = &record["pipelines"];
    assert_eq!(
        rows(pipelines, &["target", "on"]),
        ["navi21 base", "navi21 w32", "navi21 old", "navi21 loader"]
    );
    assert_eq!(json!(column(pipelines, "/subgroup_size")), json!([64, 32, 64, 64]));
    let is_old: Vec<bool> = rows(pipelines, &["driver"])
        .iter()
        .map(|driver| driver.contains("22.3"))
        .collect();
    assert_eq!(is_old, [false, false, true, true]);
    // What vkarms itself adds to `RADV_DEBUG` is not the user's setting.
    let set = json!({"RADV_DEBUG": "nodcc", "RADV_PERFTEST": "cswave32"});
    assert_eq!(json!(column(&record["targets"], "/device/variables")), json!([{}, set, {}, {}]));
    for place in ["base", "w32", "old", "loader"] {
        assert!(folder.path().join("isa").join(place).join("navi21").is_dir(), "{place}");
    }
}

#[test]
fn no_other_driver_stands_in_for_the_one_that_a_place_names() {
    let folder = project();
    let wrong_kind = format!("b=VK_DRIVER_FILES='{}'", old_mesa_manifest("lvp").display());
    let places = ["a=", &wrong_kind, "c=VKARMS_RADV_ICD=missing.json"];
    let finished = run_on(&folder, "stats sum.comp --target navi21 --json", &places).exits(2);
    finished.complains_of(&["(place b)", "missing.json: no such driver manifest", "(place c)"]);
    assert_eq!(rows(&finished.json()["pipelines"], &["on"]), ["a"]);
}

#[test]
fn all_waves_are_those_of_each_target() {
    let record = project()
        .vkarms("stats sum.comp --target navi21,vega10,nvk-ampere --wave all --json")
        .exits(0)
        .json();
    let expected = ["navi21 wave64", "navi21 wave32", "vega10 wave64", "nvk-ampere wave32"];
    assert_eq!(rows(&record["pipelines"], &["target", "on"]), expected);
    assert_eq!(json!(column(&record["pipelines"], "/subgroup_size")), json!([64, 32, 64, 32]));
}

/// While the file `stalls` exists, swallows each request to compile a pipeline, as a driver that hangs would.
const STALLING_DRIVER: &str = r#"
[ -e stalls ] || exec "$@"
grep -a --line-buffered -v '{"Inspect' | "$@"
"#;

#[test]
fn a_timeout_in_the_base_is_tried_again_only_with_more_time() {
    let folder = project();
    folder.write("driver.sh", STALLING_DRIVER);
    let stats = |flags: &str| {
        run_on(&folder, &format!("stats sum.comp --target navi21 --json {flags}"), &["a=sh driver.sh"])
    };
    folder.write("stalls", "");
    stats("--timeout 3 -o base.json")
        .exits(2)
        .complains_of(&["the driver timed out after 3 s"]);

    std::fs::remove_file(folder.path().join("stalls")).unwrap();
    stats("--timeout 3 --base base.json -o next.json")
        .exits(2)
        .complains_of(&["after 3 s in an earlier run"]);
    stats("--timeout 3 --base next.json")
        .exits(2)
        .complains_of(&["after 3 s in an earlier run"]);
    assert!(stats("--base next.json").exits(0).json()["pipelines"][0]["registers"].is_u64());
}
