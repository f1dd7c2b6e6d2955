//! Our own kernels, each with one barrier taken out.

use std::path::Path;

use serde_json::Value;

use super::Project;
use crate::common::{Expect, vkarms};

const BARRIER: &str = " barrier();";

fn own(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

/// Takes each barrier of a file out in turn, and returns the lines of those whose loss `command` finds no race in.
fn survivors(project: &Project, file: &str, command: &str) -> Vec<String> {
    let source = std::fs::read_to_string(project.path(file)).unwrap();
    let mut survivors = Vec::new();
    assert!(source.contains(BARRIER), "{file}");
    for (at, _) in source.match_indices(BARRIER) {
        project.write(file, format!("{} ;{}", &source[..at], &source[at + BARRIER.len()..]));
        let output = vkarms(&format!("{command} --json"))
            .current_dir(project.path(""))
            .output()
            .unwrap();
        let record: Value = serde_json::from_slice(&output.stdout).unwrap();
        let mut hazards = record["results"]
            .as_array()
            .unwrap()
            .iter()
            .flat_map(|result| result["hazards"].as_array().unwrap());
        if !hazards.any(|hazard| hazard["kind"] == "race") {
            survivors.push(format!("{file}:{}", source[..=at].lines().count()));
        }
    }
    project.write(file, source);
    vkarms(command).current_dir(project.path("")).exits(0);
    survivors
}

#[test]
fn every_barrier_of_m1_is_missed() {
    let project = Project::new(&[]);
    vkarms("kernels mine").current_dir(project.path("")).exits(0);
    // As in a large grid, each workgroup takes eight slices.
    let project = project.edit("mine/kernels.toml", "528 //", "1 //");
    // Some slices of these scenes share a batch, some need another, and some are crowded.
    let command =
        "verify lights --kernels mine --arms mine --scene clump,street --resolution 128x128 --lights 3000";
    assert_eq!(survivors(&project, "mine/mask_cells.comp", command), [""; 0]);
}

#[test]
fn every_barrier_of_onesweep_is_missed() {
    let project = Project::copy_of("glsl/sort");
    project.write("team.glsl", own("glsl/lights/team.glsl"));
    // With some tiles' counts withheld, the others fall back on counting for themselves.
    let bench = own("docs/examples/sort/bench.toml").replace("../../../glsl/sort/", "");
    project.write("bench.toml", bench.replace("PAIRS = 1,", "PAIRS = 1, WITHHOLD = 1,"));
    let project = project.edit("onesweep.glsl", "../lights/team.glsl", "team.glsl");
    let command = "verify bench.toml -p n=2000 -p threads=256 -p per_thread=2 -p window=1 -p patience=2";
    let files = ["starts.comp", "sweep.comp", "onesweep.glsl", "look_back.glsl"];
    assert_eq!(files.map(|file| survivors(&project, file, command)).concat(), [""; 0]);
}

#[test]
fn every_barrier_of_the_matmul_example_is_missed() {
    let project = Project::copy_of("docs/examples/matmul");
    let shape = "n=64 BM=32 BN=32 BK=8 TM=4 TN=4 lanes=8 buffers=1 prefetch=false pad=0";
    let command = format!("verify bench.toml -p {}", shape.replace(' ', " -p "));
    assert_eq!(survivors(&project, "tiled.comp", &command), [""; 0]);
}
