//! Decals, beside lights and alone.

use serde_json::json;

use crate::common::{Expect, subgroup_sizes, validated, vkarms};
use crate::{SceneFile, cells, metric, results};

#[test]
fn a_turned_box_lands_in_the_cells_worked_out_by_hand() {
    // At 90 degrees and 128 pixels a tile is 5 m wide at 10 m, in slice 1. A quarter turn about z stands the box upright.
    let slab = |rotation: [f64; 4]| json!({ "type": "decal", "position": [2.5, 2.5, -10], "half_extents": [4, 0.5, 0.1], "rotation": rotation });
    let scene = SceneFile::new(json!({
        "resolution": [128, 128],
        "camera": { "fov_y_degrees": 90 },
        "lights": [slab([0.0, 0.0, 0.0, 1.0]), { "type": "point", "position": [2.5, 2.5, -10], "range": 0.5 }, slab([0.0, 0.0, 3.0, 3.0])],
    }));
    let cell = |x: u32, y: u32, points: &[u32], decals: &[u32]| json!({ "index": x + 4 * (y + 4), "points": points, "spots": [], "decals": decals });
    let expected = [
        cell(2, 1, &[], &[1]),
        cell(1, 2, &[], &[0]),
        cell(2, 2, &[0], &[0, 1]),
        cell(3, 2, &[], &[0]),
        cell(2, 3, &[], &[1]),
    ];
    for arm in ["A0", "M1", "M1-cone"] {
        assert_eq!(
            cells(vkarms(&format!("run lights --arm {arm} --input")).arg(&scene.path)),
            expected,
            "{arm}"
        );
    }
}

/// The larger count is more than M1's pool holds.
#[test]
fn a_cell_keeps_the_largest_ids_in_ascending_order() {
    for count in [33, 1500] {
        let decal = json!({ "type": "decal", "position": [0, 0, -3], "half_extents": [0.1, 0.1, 0.1] });
        let scene = SceneFile::new(json!({ "resolution": [32, 32], "lights": vec![decal; count] }));
        for arm in ["A0", "M1"] {
            let listed = cells(vkarms(&format!("run lights --arm {arm} --input")).arg(&scene.path));
            assert_eq!(
                listed,
                [
                    json!({ "index": 0, "points": [], "spots": [], "decals": (count - 32..count).collect::<Vec<_>>() })
                ]
            );
        }
    }
}

#[test]
fn generated_decals_pass_the_oracle_at_every_subgroup_size() {
    let cases = "--resolution 200x130 --lights 0,700 --decals 1,2500 --scene huge,clump --visible list,bits";
    for size in subgroup_sizes() {
        let document = validated(&format!("verify lights --arms A0fix,A2,M1 {cases} --json"), size)
            .exits(0)
            .json();
        assert_eq!(results(&document).len(), 32);
        for pair in results(&document).chunks(2) {
            assert!(metric(&pair[0], "decal_pairs") > 0.0);
            assert_eq!(metric(&pair[0], "decal_pairs"), metric(&pair[1], "decal_pairs"));
        }
        assert!(
            document["skipped"][0]["message"]
                .as_str()
                .unwrap()
                .contains("does not assign decals")
        );
    }
}

#[test]
fn decals_change_neither_the_lights_nor_their_shading() {
    let run = |decals: u32| {
        cells(&mut vkarms(&format!(
            "run lights --arm M1 --resolution 200x130 --lights 300 --decals {decals} --shade"
        )))
    };
    let mut with = run(200);
    for cell in with.iter_mut() {
        assert!(cell.as_object_mut().unwrap().remove("decals").is_some());
    }
    with.retain(|cell| cell["points"] != json!([]) || cell["spots"] != json!([]));
    assert!(with == run(0));
}

#[test]
fn a_bad_decal_is_refused_with_its_place_and_cause() {
    for (decal, phrase) in [
        (json!({}), "needs `half_extents`"),
        (json!({ "half_extents": [1, -1, 1] }), "`half_extents` is -1"),
        (json!({ "half_extents": [1, 1, 1], "rotation": [0, 0, 0, 0] }), "give a quaternion"),
    ] {
        let mut decal = decal;
        (decal["type"], decal["position"]) = ("decal".into(), json!([0, 0, 0]));
        let scene = SceneFile::new(
            json!({ "lights": [{ "type": "point", "position": [0, 0, 0], "range": 1 }, decal] }),
        );
        vkarms("verify lights --input")
            .arg(&scene.path)
            .exits(2)
            .complains_of(&["scene.json: lights[1]: ", phrase]);
    }
}
