//! Every stage, alone and linked.

use serde_json::{Value, json};

use crate::common::{Expect, vkarms};
use crate::{Folder, column, list, only, stats};

const STAGES: &str = "tests/inputs/stats/stages";

#[test]
fn each_lone_stage_makes_a_valid_pipeline_and_keeps_its_work() {
    let light = stats(&format!("{STAGES} --target gfx1201,live --validate"));
    let heavy = stats(&format!("{STAGES} --target gfx1201 -DWAVES=9"));
    let stages = list(&heavy, "pipelines")
        .iter()
        .map(|row| row["stage"].as_str())
        .collect::<std::collections::BTreeSet<_>>();
    assert_eq!((stages.len(), list(&light, "pipelines").len()), (13, 2 * 14));
    for row in list(&heavy, "pipelines") {
        let before =
            only(&light, "pipelines", &[("name", row["name"].as_str().unwrap()), ("target", "gfx1201")]);
        // Each further wave is at least three sines.
        assert!(
            row["instructions"].as_u64().unwrap() >= before["instructions"].as_u64().unwrap() + 24,
            "{before:#} {row:#}"
        );
    }
    assert_eq!(only(&heavy, "pipelines", &[("stage", "task")])["threads"], 32);
    assert!(
        only(&heavy, "pipelines", &[("stage", "geometry")])["notes"][0]
            .as_str()
            .unwrap()
            .contains("a generated vertex shader")
    );
    assert_eq!(heavy["includes"], json!([format!("{STAGES}/waves.glsl")]));
}

#[test]
fn a_target_without_a_stage_says_so_and_compiles_the_others() {
    let record = vkarms(&format!("stats {STAGES} --target nvk-ampere,adreno750,apple-m1 --json --validate"))
        .exits(2)
        .json();
    for target in ["nvk-ampere", "adreno750", "apple-m1"] {
        for stage in ["geometry", "tessellation_control", "tessellation_evaluation"] {
            assert!(
                only(&record, "pipelines", &[("stage", stage), ("target", target)])["registers"].is_u64()
            );
        }
    }
    only(&record, "errors", &[("target", "apple-m1"), ("message", "it needs closest hit shaders")]);
    assert!(
        list(&record, "errors")
            .iter()
            .all(|error| error["message"].as_str().unwrap().ends_with("which this device lacks"))
    );
}

#[test]
fn real_partners_change_the_figures() {
    let record =
        stats(&format!("{STAGES}/linked.toml {STAGES}/surface.vert -DWAVES=9 --target gfx1201 --validate"));
    assert_eq!(list(&record, "pipelines").len(), 2 + 4 + 3 + 6 + 1);
    let linked = only(&record, "pipelines", &[("variant", "surface"), ("stage", "vertex")]);
    let alone = list(&record, "pipelines").last().unwrap();
    assert!(linked["instructions"].as_u64().unwrap() + 32 <= alone["instructions"].as_u64().unwrap());
    assert_eq!(linked["relative_path"], "surface.vert");
    assert!(only(&record, "pipelines", &[("stage", "miss")])["registers"].is_u64());
}

#[test]
fn every_executable_gets_a_row_and_its_own_listing() {
    let folder = Folder::with(&[(
        "both.vert",
        "#version 450\nlayout(location = 0) in vec4 a; layout(location = 0) out vec4 b; void main() { gl_Position = a; b = sin(a); }",
    )]);
    let shown = folder
        .vkarms("stats both.vert --target adreno750 --isa isa -o a.json")
        .exits(0)
        .stdout;
    let record: Value = serde_json::from_str(&folder.read("a.json")).unwrap();
    assert_eq!(column(&record, "pipelines", "executable"), json!(["VS", "Binning VS"]));
    assert!(shown.contains("Binning VS"));
    let listings = ["main", "main.vertex"]
        .map(|name| folder.read(&format!("isa/adreno750/both.vert.{name}.shaderc.ir3_assembly.txt")));
    assert_eq!(listings.map(|text| text.contains("sin")), [true, false]);
    assert_eq!(folder.vkarms("diff a.json a.json --json").exits(0).json()["compared"], 2);
}

#[test]
fn a_list_of_partners_is_checked() {
    let shader = "override scale = 1.0;
        @vertex fn near() -> @builtin(position) vec4f { return vec4f(scale); }
        @vertex fn far() -> @builtin(position) vec4f { return vec4f(2); }";
    let folder = Folder::with(&[
        ("v.wgsl", shader),
        ("f.wgsl", "@fragment fn paint() -> @location(0) vec4f { return vec4f(1); }"),
    ]);
    let run = |keys: &str, code| {
        folder.write("list.toml", format!("[[variant]]\n{keys}"));
        folder.vkarms("stats list.toml --json").exits(code)
    };
    let files = "files = ['v.wgsl', 'f.wgsl']";
    let record = run(&format!("{files}\nentries = ['near', 'paint']\nconstants.scale = 3"), 0).json();
    assert_eq!(column(&record, "pipelines", "constants"), json!([{"scale": "3"}, {}]));
    run(files, 2).complains_of(&["`near`", "`far`", "`entries`"]);
    run(&format!("{files}\nentries = ['near', 'pant']"), 2).complains_of(&["`pant`"]);
    run(&format!("{files}\nentries = ['near']\nconstants.size = 1"), 2).complains_of(&["`size`"]);
    run("files = ['f.wgsl', 'gone.wgsl']", 2).complains_of(&["gone.wgsl"]);
    for keys in ["name = 'empty'", "files = []", "file = 'f.wgsl'\nfiles = ['v.wgsl']"] {
        run(keys, 2).complains_of(&["list.toml:1", "either a `file`"]);
    }
}
