//! Every arm against the oracle, and against each other.

use std::process::Command;

use serde_json::{Value, json};

use crate::common::{Expect, input, subgroup_sizes, validated, vkarms};
use crate::{SceneFile, cells, metric, results};

/// The arms that must give A1's set in A1's order.
const LIKE_A1: [&str; 7] = ["A2", "A3", "A2-lazy", "A2-atomic", "M1", "M1-blocks", "M1-spread"];

/// Verifies every arm, and checks that the arms of each family list as many pairs as each other.
fn verify_all(command: &mut Command, cases: usize) -> Value {
    let document = command.args(["--all", "--json"]).exits(0).json();
    crate::common::assert_checked_inside(&document);
    let all = results(&document);
    assert!(all.iter().all(|result| result["verdict"] == "verified"));
    let pairs = |arm: &str, name| -> Vec<_> {
        all.iter()
            .filter(|result| result["arm"] == arm)
            .map(|result| metric(result, name))
            .collect()
    };
    for arm in LIKE_A1.into_iter().chain(["L1", "L1-atomicload", "L1-nofix"]) {
        assert_eq!(pairs(arm, "pairs"), pairs("A1", "pairs"), "{arm}");
    }
    assert_eq!(pairs("M1-cone", "pairs"), pairs("A2-cone", "pairs"));
    for arm in ["Z2", "Z3"] {
        assert_eq!(pairs(arm, "tile_bits"), pairs("Z1", "tile_bits"), "{arm}");
    }
    for arm in ["A0", "A0fix", "A0-atomic", "A1", "A2-cone", "UE", "Z1"] {
        assert_eq!(pairs(arm, "pairs").len(), cases, "{arm}");
    }
    document
}

#[test]
fn every_arm_is_right_around_a_chunk_of_lights_at_every_subgroup_size() {
    for size in subgroup_sizes() {
        let arguments = "verify lights --resolution 150x70 --lights 0,1,63,64,65 --visible list,bits";
        let document = verify_all(&mut validated(arguments, size), 10);
        let ran = results(&document).iter().filter(|result| result["arm"] == "floor");
        assert_eq!(ran.map(|result| &result["case"]["lights"]).collect::<Vec<_>>(), [0, 0]);
        let mut skipped = document["skipped"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|skip| skip["arm"] == "floor");
        assert!(
            skipped.next().unwrap()["message"]
                .as_str()
                .unwrap()
                .contains("only at zero lights")
        );
    }
}

#[test]
fn every_arm_is_right_in_an_awkward_scene_at_every_subgroup_size() {
    let scene = SceneFile::awkward();
    for size in subgroup_sizes() {
        let document = verify_all(
            validated("verify lights --visible list,bits", size)
                .arg("--input")
                .arg(&scene.path),
            2,
        );
        let a1 = results(&document).iter().find(|result| result["arm"] == "A1").unwrap();
        assert!(metric(a1, "full_cells") > 0.0);
    }
}

#[test]
fn every_arm_takes_the_greatest_number_of_lights() {
    verify_all(&mut vkarms("verify lights --resolution 70x40 --lights 4097,16384"), 2);
}

/// Blocks whose slices fit the pool together, in turns, or not even alone, and cells that fill up part of the way through.
#[test]
fn the_mask_arms_are_right_in_every_kind_of_scene() {
    let cases = "--resolution 530x270 --lights 290,3000 --scene proposal,clump,huge,street --visible bits";
    for size in subgroup_sizes() {
        let document =
            validated(&format!("verify lights --arms M1,M1-blocks,M1-cone,Z3 {cases} --json"), size)
                .exits(0)
                .json();
        let all = results(&document);
        assert_eq!(all.iter().filter(|result| result["verdict"] == "verified").count(), 32);
        let clump = all
            .iter()
            .rfind(|result| result["arm"] == "M1" && result["case"]["scene"] == "clump");
        assert!(metric(clump.unwrap(), "full_cells") > 0.0);
    }
}

#[test]
fn m1_is_deep_only_for_short_tables() {
    let cases = "--resolution 200x100 --lights 1024,1025 --scene clump --visible bits";
    let document = vkarms(&format!("verify lights --arms M1,M1-cone {cases} --json"))
        .exits(0)
        .json();
    let last_kernel = |result: &Value| {
        let index = result["pipelines"].as_array().unwrap().last().unwrap().as_u64().unwrap();
        document["pipelines"][index as usize]["name"]
            .as_str()
            .unwrap()
            .trim_start_matches("lights/mask_")
    };
    let ran: Vec<_> = results(&document).iter().map(last_kernel).collect();
    assert_eq!(ran, ["cells.deep", "cells.cone_deep", "cells", "cells.cone"]);
}

#[test]
fn arms_of_one_test_print_the_same_cells() {
    let scene = SceneFile::awkward();
    for size in subgroup_sizes() {
        let run = |arm: &str| {
            let mut command = vkarms(&format!("run lights --arm {arm} --input"));
            cells(command.arg(&scene.path).env("LP_NATIVE_VECTOR_WIDTH", (size * 32).to_string()))
        };
        let expected = run("A1");
        for kind in ["points", "spots"] {
            assert!(
                expected.iter().any(|cell| cell[kind].as_array().unwrap().len() == 128),
                "no cell is full of {kind}"
            );
        }
        for arm in LIKE_A1 {
            assert!(run(arm) == expected, "{arm} at subgroup size {size}");
        }
        let mut unordered = run("L1");
        for cell in &mut unordered {
            for kind in ["points", "spots"] {
                cell[kind].as_array_mut().unwrap().sort_by_key(Value::as_u64);
            }
        }
        assert!(unordered == expected, "L1 at subgroup size {size}");
        for (arm, like) in [("Z2", "Z1"), ("Z3", "Z1"), ("M1-cone", "A2-cone")] {
            assert!(run(arm) == run(like), "{arm} at subgroup size {size}");
        }
    }
}

#[test]
fn a0_differs_from_its_fix_by_every_spot_in_every_tile_of_the_last_slice() {
    const TILES: u64 = 5 * 3;
    for (lights, kept) in [(16, 8), (400, 128)] {
        let run = |arm| {
            cells(&mut vkarms(&format!("run lights --arm {arm} --resolution 150x70 --lights {lights}")))
        };
        let (last, others): (Vec<_>, Vec<_>) = run("A0")
            .into_iter()
            .partition(|cell| cell["index"].as_u64() >= Some(23 * TILES));
        assert!(others == run("A0fix"));
        assert_eq!(last.len() as u64, TILES);
        assert!(
            last.iter()
                .all(|cell| cell["spots"].as_array().unwrap().len() == kept && cell["points"] == json!([]))
        );
    }
}

#[test]
fn one_small_light_lands_in_the_cell_worked_out_by_hand() {
    // At 90 degrees and 128 pixels a tile spans a slope of 0.5, and 10 m is in slice 1.
    let scene = SceneFile::new(json!({
        "resolution": [128, 128],
        "camera": { "fov_y_degrees": 90 },
        "lights": [
            { "type": "point", "position": [0, 0, -10], "range": 5, "visible": false },
            { "type": "point", "position": [7.5, -2.5, -10], "range": 0.5 },
        ],
    }));
    for arm in ["A0fix", "A2", "UE", "Z1"] {
        let document = vkarms(&format!("run lights --json --arm {arm} --input"))
            .arg(&scene.path)
            .exits(0)
            .json();
        assert_eq!(document["grid"], json!([4, 4, 24]));
        let cell = json!({ "index": 3 + 4 * (1 + 4), "points": [1], "spots": [] });
        let listed = document["cells"].as_array().unwrap();
        // UE's boxes overlap their neighbours, and Z1's last bin runs on through every farther slice.
        assert!(
            listed.contains(&cell) && (listed.len() == 1 || ["UE", "Z1"].contains(&arm)),
            "{arm}: {listed:?}"
        );
    }
}

#[test]
fn the_sample_scene_passes_every_arm() {
    verify_all(vkarms("verify lights --input").arg(input("scene.json")), 1);
}

#[test]
fn a_broken_kernel_is_named_with_its_cell_its_light_and_a_command_that_shows_it_again() {
    let document = vkarms("verify lights --arms A1-lossy,Z1-lossy --resolution 640x360 --lights 64 --json")
        .exits(1)
        .json();
    assert_eq!(results(&document).len(), 2);
    for result in results(&document) {
        let failure = result["failure"].as_str().unwrap();
        assert!(
            failure.contains("cell ") && (failure.contains("point ") || failure.contains("spot ")),
            "{failure}"
        );
        let again = result["reproduce"].as_str().unwrap().strip_prefix("vkarms ").unwrap();
        let again = vkarms("").args(shlex::split(again).unwrap()).arg("--json").exits(1).json();
        assert_eq!(results(&again)[0]["failure"], failure);
    }
}

/// Mesa 22's lavapipe half fills its subgroups, and silently ends long loops.
#[test]
fn an_old_driver_gets_times_only_for_what_it_computes_rightly() {
    let old = |arguments: &str| {
        let mut command = vkarms(arguments);
        command.env("VK_DRIVER_FILES", crate::common::old_mesa_manifest("lvp"));
        command
    };
    old("verify lights --arms A0,A1,A2,L1,Z1,Z2 --resolution 100x70 --lights 17,257").exits(0);
    let document = old("bench lights --arms A0,A2 --resolution 100x70 --lights 16384 --iterations 2 --json")
        .exits(1)
        .json();
    let outcomes: Vec<_> = results(&document)
        .iter()
        .map(|result| (result["verdict"] == "verified", result["p10_us"].is_number()))
        .collect();
    assert_eq!(outcomes, [(false, false), (true, true)]);
}
