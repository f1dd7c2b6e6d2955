//! Any tile, any number of slices, and both projections.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::common::{Expect, subgroup_sizes, validated, vkarms};
use crate::{SceneFile, cells, metric, results};

fn vector(random: &mut ChaCha8Rng, limit: f64) -> [f64; 3] {
    [(); 3].map(|()| random.random_range(-limit..limit))
}

/// Lights on every side of a camera that faces any way, from tiny to larger than their distance, and past `far`.
/// Odd seeds are orthographic. The scene has its own tile and slices.
fn random_scene(seed: u64, decals: u32) -> SceneFile {
    let random = &mut ChaCha8Rng::seed_from_u64(seed);
    let mut camera = json!({ "forward": vector(random, 1.0), "up": vector(random, 1.0), "far": 40 });
    match seed % 2 {
        0 => camera["fov_y_degrees"] = random.random_range(30.0..120.0).into(),
        _ => camera["orthographic_height"] = random.random_range(5.0..60.0).into(),
    }
    let entry = |index: u32| {
        let scale = random.random_range(0.0..6f64).exp2();
        let position = vector(random, scale);
        let size = scale * random.random_range(0.02..0.9);
        let mut entry = json!({ "position": position, "visible": index % 9 != 4 });
        if index < decals {
            entry["type"] = "decal".into();
            entry["half_extents"] = json!(vector(random, size).map(f64::abs));
            entry["rotation"] = json!([(); 4].map(|()| random.random_range(-1.0..1.0)));
            return entry;
        }
        entry["type"] = ["point", "spot"][index as usize % 2].into();
        entry["range"] = size.into();
        entry["source_radius"] = [0.0, 0.0, 0.4][index as usize % 3].into();
        if index % 2 == 1 {
            entry["direction"] = json!(vector(random, 1.0));
            entry["half_angle_degrees"] = random.random_range(1.0..90.0).into();
        }
        entry
    };
    let lights: Vec<_> = (0..decals + 200).map(entry).collect();
    SceneFile::new(json!({
        "resolution": [random.random_range(1..200), random.random_range(1..150)],
        "tile": 16 << (seed % 3),
        "slices": random.random_range(2..=64),
        "camera": camera,
        "lights": lights,
    }))
}

fn assert_all_list_something(document: &Value, count: usize) {
    assert_eq!(results(document).len(), count);
    assert!(
        results(document)
            .iter()
            .all(|result| result["verdict"] == "verified" && metric(result, "pairs") > 0.0)
    );
}

#[test]
fn random_scenes_pass_the_oracle_on_random_grids() {
    for (seed, size) in (0..12).zip(subgroup_sizes().into_iter().flat_map(|size| [size; 2]).cycle()) {
        let scene = random_scene(seed, 0);
        let mut command = validated("verify lights --arms A2,M1,M1-cone,Z3 --shade --json", size);
        assert_all_list_something(&command.arg("--input").arg(&scene.path).exits(0).json(), 4);
    }
}

#[test]
fn so_do_random_decals_among_them() {
    for (seed, size) in (20..26).zip(subgroup_sizes().into_iter().flat_map(|size| [size; 2]).cycle()) {
        let scene = random_scene(seed, 300);
        let mut command = validated("verify lights --arms A0fix,M1,M1-cone --json", size);
        let document = command.arg("--input").arg(&scene.path).exits(0).json();
        assert_all_list_something(&document, if seed % 2 == 0 { 3 } else { 2 });
        assert!(results(&document).iter().all(|result| metric(result, "decal_pairs") > 0.0));
    }
}

#[test]
fn every_arm_takes_the_extremes_of_both_projections_or_says_why_not() {
    for (seed, skipped) in [(30, &[][..]), (31, &["A0", "A0fix", "A0-atomic"][..])] {
        let scene = random_scene(seed, 0);
        let arguments = "verify lights --all --resolution 90x70 --tile 16,64 --slices 2,64 --json --input";
        let document = vkarms(arguments).arg(&scene.path).exits(0).json();
        assert_all_list_something(&document, 4 * (20 - skipped.len()));
        let skips = document["skipped"].as_array().unwrap();
        for arm in skipped {
            let skip = skips.iter().find(|skip| skip["arm"] == *arm).unwrap();
            assert!(skip["message"].as_str().unwrap().contains("needs a perspective camera"));
        }
    }
}

#[test]
fn the_twins_agree_through_dawn() {
    for (seed, decals, arms) in [
        (40, 0, "A2,M1,M1-cone,Z3"),
        (41, 0, "A2,M1,M1-cone,Z3"),
        (42, 300, "A0,M1"),
        (43, 1500, "M1,M1-cone"),
    ] {
        let scene = random_scene(seed, decals);
        let mut command =
            vkarms(&format!("cross lights --arms {arms} --slices 5,37 --untimed --json --input"));
        let document = command.arg(&scene.path).exits(0).json();
        assert_eq!(results(&document).len(), 2 * arms.split(',').count());
        assert!(results(&document).iter().all(|result| result["agree"] == true));
    }
    vkarms(
        "cross lights --arms M1 --resolution 330x170 --tile 16 --lights 3000 --scene clump,street --untimed",
    )
    .exits(0);
}

#[test]
fn lights_land_in_the_cells_worked_out_by_hand() {
    // The view is 16 m square, so a tile is 2 m. With 30 slices the last begins at 100 m, and the one before it at 87 m.
    let scene = SceneFile::new(json!({
        "resolution": [128, 128], "tile": 16, "slices": 30,
        "camera": { "orthographic_height": 16, "far": 100 },
        "lights": [
            { "type": "point", "position": [7, -3, -95], "range": 0.5 },
            { "type": "point", "position": [7, -3, -500], "range": 0.5 },
            { "type": "point", "position": [7, -3, 5], "range": 0.5 },
        ],
    }));
    let cell = |slice: u32, id: u32| json!({ "index": 7 + 8 * (2 + 8 * slice), "points": [id], "spots": [] });
    for arm in ["A2", "M1", "UE"] {
        assert_eq!(
            cells(vkarms(&format!("run lights --arm {arm} --input")).arg(&scene.path)),
            [cell(28, 0), cell(29, 1)]
        );
    }
    let document = vkarms("run lights --arm Z3 --tile 64 --slices 24 --json --input")
        .arg(&scene.path)
        .exits(0)
        .json();
    assert_eq!(document["grid"], json!([2, 2, 24]));
    assert_eq!((&document["case"]["tile"], &document["case"]["slices"]), (&json!(64), &Value::Null));
}

#[test]
fn a_failure_is_shown_again_on_its_own_grid() {
    let scene = random_scene(3, 0);
    let document = vkarms("verify lights --arms A1-lossy --tile 32 --slices 24 --json --input")
        .arg(&scene.path)
        .exits(1)
        .json();
    let again = results(&document)[0]["reproduce"]
        .as_str()
        .unwrap()
        .strip_prefix("vkarms ")
        .unwrap();
    let again = vkarms("").args(shlex::split(again).unwrap()).arg("--json").exits(1).json();
    assert_eq!(results(&again)[0]["case"], results(&document)[0]["case"]);
}
