//! `vkarms kernels`, and a user's kernels as an arm.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::common::{Expect, validated, vkarms};
use crate::{cells, results};

const SMALL: &str = "--resolution 200x130 --lights 300";

/// A folder called `mine`, as `vkarms kernels` wrote it.
struct Copy {
    folder: PathBuf,
    _parent: TempDir,
}

impl Copy {
    fn new(flags: &str) -> Self {
        let parent = tempfile::tempdir().unwrap();
        let folder = parent.path().join("mine");
        vkarms(format!("kernels {flags}").trim()).arg(&folder).exits(0);
        Self { folder, _parent: parent }
    }

    fn edit(self, file: &str, from: &str, to: &str) -> Self {
        let text = std::fs::read_to_string(self.folder.join(file)).unwrap();
        assert!(text.contains(from), "{file} lacks {from}");
        std::fs::write(self.folder.join(file), text.replace(from, to)).unwrap();
        self
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = vkarms(arguments);
        command.arg("--kernels").arg(&self.folder);
        command
    }
}

fn verdicts(document: &Value) -> Vec<(&str, bool)> {
    results(document)
        .iter()
        .map(|result| (result["arm"].as_str().unwrap(), result["verdict"] == "verified"))
        .collect()
}

#[test]
fn a_copy_stands_alone_and_lists_what_its_original_does() {
    for (arm, language, case) in [
        ("M1", "glsl", "--decals 50"),
        ("M1", "wgsl", "--tile 16"),
        ("Z3", "glsl", "--slices 9"),
        ("Z3", "wgsl", "--visible bits"),
    ] {
        let copy = Copy::new(&format!("--arm {arm} --language {language}"));
        for file in std::fs::read_dir(&copy.folder).unwrap() {
            let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
            assert!(!text.contains("#include") && !text.contains("#import"));
        }
        let run = format!("run lights {SMALL} {case}");
        assert!(
            cells(&mut copy.command(&run)) == cells(&mut vkarms(&format!("{run} --arm {arm}"))),
            "{arm} in {language}"
        );
    }
}

#[test]
fn a_port_that_assumes_24_slices_is_caught_on_30_and_shown_again() {
    let copy = Copy::new("").edit("mask_lines.comp", "band.axis == 2 ? grid.size.z", "band.axis == 2 ? 24");
    let scene = crate::SceneFile::awkward();
    let verify = |slices, code| {
        let mut command = copy.command(&format!("verify lights --arms M1 --slices {slices} --json"));
        command.arg("--input").arg(&scene.path).exits(code).json()
    };
    assert_eq!(verdicts(&verify(24, 0)), [("M1", true), ("mine", true)]);
    let document = verify(30, 1);
    assert_eq!(verdicts(&document), [("M1", true), ("mine", false)]);
    let wrong = &results(&document)[1];
    assert!(wrong["failure"].as_str().unwrap().contains("slice 24) lacks"), "{wrong}");
    let again = shlex::split(wrong["reproduce"].as_str().unwrap()).unwrap();
    let again = vkarms("").args(&again[1..]).arg("--json").exits(1).json();
    assert_eq!((results(&again).len(), &results(&again)[0]["failure"]), (1, &wrong["failure"]));
}

#[test]
fn ten_ports_with_one_mistake_each_are_wrong_with_no_flags() {
    let lines = "mask_lines.comp";
    let mistakes = [
        ("no-eye", lines, "world - grid.eye", "world"),
        (
            "no-turn",
            lines,
            "dot(world, grid.right), dot(world, grid.up), dot(world, grid.forward)",
            "world.xy, -world.z",
        ),
        (
            "unturned-spots",
            lines,
            "view_direction(VECTOR(spots[id].direction))",
            "VECTOR(spots[id].direction) * vec3(1, 1, -1)",
        ),
        ("no-visible-mask", lines, "((visible[slot / 32] >> (slot % 32)) & 1) != 0", "(visible[0] | 1) != 0"),
        ("no-point-radius", lines, "points[id].source_radius", "0.0"),
        ("no-spot-radius", lines, "spots[id].source_radius", "0.0"),
        ("only-narrow-spots", lines, "if (cosine >= NARROW_COSINE)", "if (true)"),
        (
            "spots-hidden-as-points",
            lines,
            "uvec3(0, grid.point_count, grid.light_count)",
            "uvec3(0, 0, grid.light_count)",
        ),
        ("small-cap", "mask_cells.comp", "uint CAP = 128", "uint CAP = 120"),
        (
            "unturned-decals",
            lines,
            "transpose(mat3(grid.right, grid.up, grid.forward))",
            "mat3(1, 0, 0, 0, 1, 0, 0, 0, -1)",
        ),
    ];
    let mut command = vkarms("verify lights --json");
    let right = Copy::new("");
    command.arg("--kernels").arg(&right.folder);
    for (name, file, from, to) in mistakes {
        let folder = right.folder.with_file_name(name);
        std::fs::rename(&Copy::new("").edit(file, from, to).folder, &folder).unwrap();
        command.arg("--kernels").arg(folder);
    }
    let document = command.exits(1).json();
    let wrong = results(&document).iter().filter(|result| result["verdict"] == "wrong");
    let wrong: std::collections::BTreeSet<_> = wrong.map(|result| result["arm"].as_str().unwrap()).collect();
    assert_eq!(wrong, mistakes.map(|(name, ..)| name).into());
}

#[test]
fn a_port_that_keeps_the_smallest_decals_is_caught() {
    let copy = Copy::new("").edit("mask_lines.comp", "grid.decal_count - 1 - bit", "bit");
    let copy = copy.edit("mask_cells.comp", "grid.decal_count - 1 - bit", "bit");
    let copy = copy.edit("mask_cells.comp", "anchor - rank", "anchor + rank").edit(
        "mask_cells.comp",
        "sizes - 1;",
        "sizes - decals;",
    );
    copy.command(&format!("verify lights --arms mine {SMALL} --decals 20 --scene clump"))
        .exits(0);
    let document = copy
        .command(&format!("verify lights --arms mine {SMALL} --decals 400 --scene clump --json"))
        .exits(1)
        .json();
    assert!(results(&document)[0]["failure"].as_str().unwrap().contains("lacks decal"));
}

#[test]
fn a_port_with_a_test_of_its_own_need_only_lose_nothing() {
    let copy = Copy::new("").edit("mask_cells.comp", "kind == SPOT && slice != last_slice()", "false");
    let verify =
        |copy: &Copy, code| copy.command(&format!("verify lights --arms mine {SMALL}")).exits(code).stdout;
    assert!(verify(&copy, 1).contains("test rejects"));
    let copy = copy.edit("kernels.toml", "decals = true", r#"test = "any""#);
    verify(&copy, 0);
    assert!(
        verify(&copy.edit("mask_lines.comp", "sphere.w * sqrt", "0.9 * sphere.w * sqrt"), 1)
            .contains("which reaches it")
    );
}

/// No driver here has subgroups wider than a team, so this narrows the team instead.
#[test]
fn m1_is_right_with_several_teams_in_a_subgroup() {
    let narrowed = |copy: Copy, file| copy.edit(file, "WIDEST_TEAM = 32", "WIDEST_TEAM = 4");
    let copy = narrowed(narrowed(Copy::new(""), "mask_lines.comp"), "mask_cells.comp");
    let arguments =
        "verify lights --arms mine --resolution 330x170 --lights 3000 --decals 0,1500 --scene clump,street";
    validated(arguments, 8).arg("--kernels").arg(&copy.folder).exits(0);
}

/// Nor wider than a deep squad, of which NVIDIA's hold two. Each layer takes 16 slices.
#[test]
fn m1_is_right_with_several_squads_in_a_team() {
    let copy = (Copy::new("").edit("mask_cells.comp", "DEEP_SQUAD = 16", "DEEP_SQUAD = 4"))
        .edit("mask_cells.comp", "OWN_SLICES = THREADS / WIDEST_SQUAD", "OWN_SLICES = 16")
        .edit("kernels.toml", "# defines = { CONE_PLANE = 1,", "defines = {")
        .edit("kernels.toml", "max(ceil(slices / 8), 528 //", "max(ceil(slices / 16), 0 //");
    let arguments =
        "verify lights --arms mine --resolution 200x130 --slices 61 --lights 100,3000 --scene clump,street";
    validated(arguments, 8).arg("--kernels").arg(&copy.folder).exits(0);
}

/// One layer takes eight slices, which in a clump go through the pool in turns, around a crowded one.
#[test]
fn m1_is_right_with_the_fewest_workgroups() {
    let copy = Copy::new("").edit("kernels.toml", "528 //", "0 //");
    let arguments = "verify lights --arms mine --resolution 200x130 --slices 8,61 --lights 6000 --scene clump,street,huge";
    copy.command(arguments).exits(0);
}

#[test]
fn kernels_of_ones_own_need_only_their_list() {
    let folder = crate::common::input("port");
    let document =
        vkarms(&format!("bench lights --arms A2 {SMALL} --slices 7 --iterations 2 --json --kernels"))
            .arg(&folder)
            .exits(0)
            .json();
    assert_eq!(verdicts(&document), [("A2", true), ("port", true)]);
    assert!(results(&document)[1]["p10_us"].is_f64());
    let document = vkarms(&format!("verify lights --arms M1 {SMALL} --decals 3 --json --kernels"))
        .arg(&folder)
        .exits(0)
        .json();
    assert!(
        document["skipped"][0]["message"]
            .as_str()
            .unwrap()
            .contains("set `decals = true`")
    );
}

#[test]
fn the_projects_own_folders_serve_as_copies() {
    let arguments =
        format!("verify lights --arms M1 {SMALL} --kernels glsl --kernels tools/webgpu/lights --json");
    let document = vkarms(&arguments).current_dir(env!("CARGO_MANIFEST_DIR")).exits(0).json();
    assert_eq!(verdicts(&document), [("M1", true), ("glsl", true), ("lights", true)]);
}

#[test]
fn a_mistake_in_a_port_is_refused_with_its_file_and_remedy() {
    for (file, from, to, phrases) in [
        (
            "kernels.toml",
            r#""cones", "cells""#,
            r#""cone", "cells""#,
            ["kernels.toml:", "did you mean `cones`?"],
        ),
        (
            "kernels.toml",
            r#""cones", "cells""#,
            r#""cells""#,
            ["mask_cells.comp", "nothing is bound to `cones`"],
        ),
        ("kernels.toml", "ceil(columns / 4)", "columns / 4", ["kernels.toml:", "a whole number is needed"]),
        ("kernels.toml", "ceil(rows / 4)", "ceil(row / 4)", ["kernels.toml:", "did you mean `rows`?"]),
        ("kernels.toml", "cones =", "list =", ["kernels.toml:", "a buffer `list` already"]),
        (
            "kernels.toml",
            "groups = [\"words\"",
            "group = [\"words\"",
            ["kernels.toml:", "unknown key `group`"],
        ),
        ("mask_lines.comp", "RECONVERGES {", "RECONVERGES { oops;", ["mask_lines.comp:", "oops"]),
    ] {
        let copy = Copy::new("").edit(file, from, to);
        copy.command(&format!("verify lights --arms mine {SMALL}"))
            .exits(2)
            .complains_of(&phrases);
    }
    let copy = Copy::new("");
    vkarms("kernels")
        .arg(&copy.folder)
        .exits(2)
        .complains_of(&["kernels.toml exists already"]);
    copy.command(&format!("run lights --arm M1 {SMALL}"))
        .exits(2)
        .complains_of(&["leave out --arm or --kernels"]);
    vkarms("verify lights --kernels absent")
        .exits(2)
        .complains_of(&["absent", "`vkarms kernels FOLDER` writes one"]);
}

#[test]
fn a_port_in_wgsl_goes_through_dawn_and_lowering() {
    let case = "--kernels tests/inputs/port --resolution 100x60 --lights 50";
    let crossed = vkarms(&format!("cross lights --arms port {case} --untimed")).exits(0).stdout;
    assert!(crossed.contains("agree natively and in Dawn for 1 of 1 "), "{crossed}");
    let lowered = vkarms(&format!("lowering {case} --iterations 1 --json")).exits(0).json();
    let kernels = lowered["kernels"].as_array().unwrap();
    let names: Vec<_> = kernels.iter().map(|kernel| kernel["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["clear", "assign"].map(|entry| format!("tests/inputs/port/assign.wgsl {entry}")));
    assert!(kernels.iter().all(|kernel| kernel["timed_in"]["arm"] == "port"));
}
