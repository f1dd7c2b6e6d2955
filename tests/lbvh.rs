//! The lbvh suite, run as a user would.

mod common;

use common::{Expect, Finished, npy, subgroup_sizes, validated, vkarms};
use serde_json::{Value, json};

/// Runs a command on a file of boxes.
fn with_file(arguments: &str, text: &str, code: i32) -> Finished {
    with_named_file(arguments, "boxes.json", text.as_bytes(), code)
}

fn with_named_file(arguments: &str, name: &str, contents: &[u8], code: i32) -> Finished {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, contents).unwrap();
    vkarms(arguments).args(["--json", "--input"]).arg(path).exits(code)
}

/// How many results are, and are not, verified.
fn tally(finished: Finished) -> [usize; 2] {
    let record = finished.json();
    let results = record["results"].as_array().unwrap();
    ["verified", "wrong"].map(|verdict| results.iter().filter(|result| result["verdict"] == verdict).count())
}

#[test]
fn every_arm_builds_every_scene() {
    let finished = validated("verify lbvh --count 1,2,1011 --json", 8).exits(0);
    common::assert_checked_inside(&finished.json());
    assert_eq!(tally(finished), [4 * (3 * 10 + 1), 0]);
}

#[test]
fn every_arm_is_right_at_every_subgroup_size() {
    for size in subgroup_sizes() {
        let finished = validated("verify lbvh --count 3,16384 --distribution random --json", size).exits(0);
        assert_eq!(tally(finished), [8, 0]);
    }
}

#[test]
fn fast_is_right_on_both_sides_of_each_change_of_plan() {
    let arguments = "verify lbvh --arms fast --distribution random --count 256,257,2048,2049,4096,4097,16385,65536 --json";
    assert_eq!(tally(validated(arguments, 8).exits(0)), [8, 0]);
}

#[test]
fn long_codes_build_every_scene_on_both_sides_of_each_change_of_plan() {
    let every_scene = "verify lbvh --arms fast --morton-bits 30 --count 1,2048,2049 --json";
    assert_eq!(tally(validated(every_scene, 8).exits(0)), [3 * 10 + 1, 0]);
    for size in subgroup_sizes() {
        let past = "verify lbvh --arms fast --count 65537 --distribution random,one-bucket --json";
        assert_eq!(tally(validated(past, size).exits(0)), [2, 0]);
    }
}

#[test]
fn long_codes_make_a_better_tree_of_a_cluster() {
    let arguments =
        "verify lbvh --arms fast --count 270000 --distribution outlier-low --morton-bits 16,30 --json";
    let record = vkarms(arguments).exits(0).json();
    let [short, long] = [0, 1].map(|at| record["results"][at]["metrics"]["nodes_per_ray"].as_f64().unwrap());
    assert_eq!(record["results"][1]["case"]["morton_bits"], 30);
    assert!(short > 5.0 * long, "{short} against {long}");
}

#[test]
fn a_moving_object_leaves_no_instance_missing_in_100_frames() {
    assert_eq!(tally(vkarms("verify lbvh --frames 100 --json").exits(0)), [400, 0]);
}

#[test]
fn the_unstable_sort_loses_instances_and_the_frame_can_be_run_again() {
    let failure = |arguments: &str| {
        vkarms(arguments).arg("--json").exits(1).json()["results"]
            .as_array()
            .unwrap()
            .last()
            .cloned()
            .unwrap()
    };
    let first = failure("verify lbvh --arms radix-unstable --frames 3");
    assert!(first["failure"].as_str().unwrap().contains("of 1011 instances are missing"), "{first}");
    let again = failure(first["reproduce"].as_str().unwrap().strip_prefix("vkarms ").unwrap());
    assert_eq!([&again["case"], &again["failure"]], [&first["case"], &first["failure"]]);
}

#[test]
fn sorting_saves_most_of_the_nodes_that_a_ray_visits() {
    let record = vkarms("verify lbvh --arms unsorted,fast --count 4096 --distribution random --json")
        .exits(0)
        .json();
    let [unsorted, fast] =
        [0, 1].map(|arm| record["results"][arm]["metrics"]["nodes_per_ray"].as_f64().unwrap());
    assert!(fast > 12.0 && unsorted > 5.0 * fast, "{unsorted} against {fast}");
}

#[test]
fn run_prints_the_tree() {
    let boxes = r#"[{"min": [4, 0, 0], "max": [5, 1, 1]}, {"min": [0, 0, 0], "max": [1, 2, 1]}]"#;
    let tree = with_file("run lbvh --arm fast", boxes, 0).json();
    assert_eq!(tree["leaves"], 2);
    assert_eq!(
        tree["nodes"],
        json!([
            {"index": 1, "min": [0.0, 0.0, 0.0], "max": [5.0, 2.0, 1.0], "instance": null},
            {"index": 2, "min": [0.0, 0.0, 0.0], "max": [1.0, 2.0, 1.0], "instance": 1},
            {"index": 3, "min": [4.0, 0.0, 0.0], "max": [5.0, 1.0, 1.0], "instance": 0},
        ])
    );
}

#[test]
fn every_form_of_file_gives_the_same_tree() {
    let rows = [4.0, 0.0, 0.0, 5.1, 1.0, 1.0, 0.0, 0.0, 0.0, 1.0, 2.0, 1.0];
    let text =
        json!([{"min": rows[..3], "max": rows[3..6]}, {"min": rows[6..9], "max": rows[9..]}]).to_string();
    let raw = rows.map(|value| (value as f32).to_le_bytes()).concat();
    let run = |name, contents: &[u8], code| with_named_file("run lbvh --arm fast", name, contents, code);
    let nodes = |name, contents: &[u8]| run(name, contents, 0).json()["nodes"].take();
    let expected = nodes("boxes.json", text.as_bytes());
    assert_eq!(nodes("boxes.bin", &raw), expected);
    assert_eq!(nodes("rows.npy", &npy("'<f4'", "False", "(2, 6)", &raw)), expected);
    assert_eq!(
        nodes("corners.npy", &npy("'<f8'", "False", "(2, 2, 3)", &rows.map(f64::to_le_bytes).concat())),
        expected
    );

    run("points.npy", &npy("'<f4'", "False", "(4, 3)", &raw), 2).complains_of(&["points.npy", "a row of 6"]);
    run("axes.npy", &npy("'<f4'", "False", "(2, 3, 2)", &raw), 2)
        .complains_of(&["axes.npy", "the shape [2, 3, 2]"]);
    run("cut.bin", &raw[4..], 2).complains_of(&["cut.bin", "11 numbers"]);
    run("nan.bin", &[f32::NAN.to_le_bytes(); 6].concat(), 2).complains_of(&["box 0 has the coordinate NaN"]);
}

#[test]
fn degenerate_and_extreme_scenes_are_ordinary() {
    let points = |at: fn(f64) -> [f64; 3]| -> Value {
        (0..40)
            .map(|index| at(index.into()))
            .map(|point| json!({"min": point, "max": point}))
            .collect()
    };
    let scenes = [
        json!([]),
        points(|_| [3.0, -2.0, 0.0]),
        points(|index| [index, 1.0, 1.0]),
        points(|index| [1e7 + index, -0.0, 1e-39 * index]),
        json!([{"min": [-1e30, -1e30, -1e30], "max": [1e30, 1e30, 1e30]}, {"min": [0, 0, 0], "max": [1e-30, 1, 1]}]),
    ];
    for scene in scenes {
        let finished = with_file("verify lbvh --morton-bits 16,30", &scene.to_string(), 0);
        assert_eq!(tally(finished), [5, 0], "{scene}");
    }
}

#[test]
fn a_bad_box_is_named() {
    for (x, phrase) in [
        ("null", "box 1 has the coordinate null; give finite"),
        ("-1e39", "box 1 has the coordinate -1e39; give finite"),
        ("NaN", "finite corners"),
        ("1e999", "finite corners"),
        ("2", "box 1 has `min` [2, 0, 0] above `max`"),
    ] {
        let text =
            format!(r#"[{{"min": [0, 0, 0], "max": [1, 1, 1]}}, {{"min": [{x}, 0, 0], "max": [1, 1, 1]}}]"#);
        with_file("run lbvh --arm fast", &text, 2).complains_of(&["boxes.json", phrase]);
    }
}

#[test]
fn a_count_past_an_arms_limit_is_explained() {
    let finished = vkarms("run lbvh --arm radix --count 16385 --distribution random").exits(2);
    finished.complains_of(&["at most 16384 instances", "`fast`"]);
    vkarms("verify lbvh --count 4194305")
        .exits(2)
        .complains_of(&["at most 4194304 boxes"]);
    vkarms("verify lbvh --morton-bits 32").exits(2).complains_of(&["give 16, 30"]);
}
