//! Results that an earlier vkarms saved keep opening. The files in `tests/inputs/format-1` are never regenerated.

use std::path::Path;

use serde_json::{Map, Value, json};
use vkarms::results::{Document, FORMAT};

use crate::common::{Expect, input, vkarms};
use crate::report;

/// Each saved result, and something that it must show on a page.
const SAVED: [(&str, &str); 16] = [
    ("bench", "| 83.3 |"),
    ("verify", "| A2 | verified |"),
    ("stats", "RayQueryKHR"),
    ("explain", "holds 5 at the peak"),
    ("capture", "| measure | 200 | 704 | 94% |"),
    ("calibrate", "| 19.2 |"),
    ("cross", "| agree |"),
    ("lowering", "| harness/touch | tint |"),
    ("tightness", "| 7.24 |"),
    ("tune", "Tried 5 of 5 combinations"),
    ("sweep", "Skipped x:bs=96"),
    ("errors", "arm five: nothing checked it"),
    ("search", "Tried 6 of 13 combinations"),
    ("lowering-timed", "p10"),
    ("cross-errors", "no-node"),
    ("peer", "Peer: CUB 3.0.1"),
];

pub fn saved(command: &str) -> Value {
    serde_json::from_slice(&std::fs::read(input(&format!("format-1/{command}.json"))).unwrap()).unwrap()
}

/// The first thing that `old`, of format 1, says and `new` does not.
fn lost(new: &Value, old: &Value, path: &str) -> Option<String> {
    let is_kept = match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            return old
                .iter()
                .find_map(|(key, old)| lost_field(new, key, old, &format!("{path}.{key}")));
        }
        (Value::Array(new), Value::Array(old)) if new.len() == old.len() => {
            return new.iter().zip(old).find_map(|(new, old)| lost(new, old, &format!("{path}[]")));
        }
        // A problem that was a line of text.
        (Value::Object(problem), Value::String(_)) => problem["message"] == *old,
        // A build that did not run.
        (Value::Null, Value::Array(samples)) => samples.is_empty(),
        (Value::Number(new), Value::Number(old)) => new.as_f64() == old.as_f64(),
        _ => new == old,
    };
    (!is_kept).then(|| format!("{path} was {old:.200} and is {new:.200}"))
}

fn lost_field(new: &Map<String, Value>, key: &str, old: &Value, path: &str) -> Option<String> {
    match (key, old) {
        ("format" | "version", _) if path.matches('.').count() == 1 => None,
        ("verified", _) => {
            let is_right = new["verdict"].as_str().map(|verdict| verdict != "wrong");
            (new.contains_key(key) || is_right != old.as_bool())
                .then(|| format!("{path} became {}", new["verdict"]))
        }
        // The earliest results had only `verified`.
        ("verdict", Value::Null) => None,
        ("entry", Value::String(entry)) if entry == "dawn_entry_point" && new[key] == "main" => None,
        _ => new.get(key).map_or(Some(format!("{path} is gone")), |new| lost(new, old, path)),
    }
}

fn migrated(path: &Path) -> Value {
    serde_json::from_str(&Document::load(path).unwrap().to_json()).unwrap()
}

#[test]
fn every_result_of_format_1_opens_whole_and_stays_the_same_in_format_2() {
    let folder = tempfile::tempdir().unwrap();
    let reports = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("reports")).unwrap();
    let reports = reports
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension() == Some("json".as_ref()));
    for path in SAVED
        .map(|(name, _)| input(&format!("format-1/{name}.json")))
        .into_iter()
        .chain(reports)
    {
        let old: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let new = migrated(&path);
        assert_eq!(lost(&new, &old, ""), None, "{}", path.display());
        assert_eq!(new["format"], FORMAT);
        let again = folder.path().join("again.json");
        std::fs::write(&again, new.to_string()).unwrap();
        assert!(migrated(&again) == new, "{} changes when it is saved again", path.display());
    }
}

#[test]
fn the_comparison_of_formats_sees_what_is_lost() {
    let new = migrated(&input("format-1/bench.json"));
    for (pointer, value) in [
        ("/results/0/verdict", json!("wrong")),
        ("/results/0/p10_us", json!(1.0)),
        ("/results/1/samples_us", json!([])),
        ("/conditions", json!({})),
    ] {
        let mut damaged = new.clone();
        *damaged.pointer_mut(pointer).unwrap() = value;
        assert!(lost(&damaged, &saved("bench"), "").is_some(), "{pointer}");
    }
}

fn keys(object: &Value) -> Vec<&String> {
    object.as_object().unwrap().keys().collect()
}

/// What identifies each element of a list.
fn identities(list: &Value) -> Vec<Value> {
    let fields = ["suite", "case", "arm", "name", "params", "compiler", "backend", "device_index"];
    list.as_array()
        .unwrap()
        .iter()
        .map(|one| fields.map(|field| one[field].clone()).to_vec().into())
        .collect()
}

#[test]
fn a_migrated_sweep_names_its_arms_as_a_run_of_today_does() {
    let today = vkarms("verify tests/inputs/sweeps/nondividing_variant.toml --json")
        .exits(0)
        .json();
    let old = migrated(&input("format-1/sweep.json"));
    for list in ["results", "skipped"] {
        assert_eq!(identities(&old[list]), identities(&today[list]));
    }
    let result = &today["results"][0];
    assert_eq!(
        [&result["arm"], &result["name"], &result["params"]],
        [&json!("x:bs=64"), &json!("x"), &json!({ "bs": 64 })]
    );
    assert_eq!(today["devices"], json!([today["device"]]));
}

#[test]
fn every_command_has_one_envelope_and_one_shape_of_measurement_and_of_problem() {
    let open = |name: &str| migrated(&input(&format!("format-1/{name}.json")));
    for (name, _) in SAVED {
        let document = open(name);
        for field in ["date", "devices", "errors", "skipped", "warnings", "stopped"] {
            assert!(document.get(field).is_some(), "{name} has no {field}");
        }
    }
    let bench = open("sweep");
    let measurement = keys(&bench["results"][0]);
    for (name, pointer) in [
        ("tune", "/results/0"),
        ("cross", "/results/0/native"),
        ("cross", "/results/0/dawn"),
        ("lowering-timed", "/kernels/0/builds/0"),
        ("lowering", "/kernels/0/builds/0"),
        ("peer", "/results/0"),
    ] {
        let document = open(name);
        let own = keys(document.pointer(pointer).unwrap());
        assert!(measurement.iter().all(|key| own.contains(key)), "{name}{pointer}: {own:?}");
    }
    for (name, list) in
        [("errors", "errors"), ("stats", "errors"), ("cross-errors", "errors"), ("calibrate", "skipped")]
    {
        assert_eq!(keys(&open(name)[list][0]), keys(&bench["skipped"][0]), "{name}");
    }
}

#[test]
fn a_search_of_format_1_is_resumed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("search.json");
    let mut old = saved("search");
    old["device"] = vkarms("devices --json").exits(0).json()["devices"][0].take();
    std::fs::write(&path, old.to_string()).unwrap();
    let resume = "tune tests/inputs/tune/spin/bench.toml --iterations 6 --json --resume";
    let new = vkarms(resume).arg(path).exits(0).json();
    let [old, new] = [&old, &new].map(|record| &record["search"]["cases"][0]);
    assert_eq!([&new["baseline"], &new["reference"]], [&old["baseline"], &old["reference"]]);
    let trials = new["trials"].as_array().unwrap();
    assert_eq!(trials.len(), 13);
    assert_eq!(lost(&trials[..6].into(), &old["trials"], ""), None);
}

#[test]
fn a_record_of_no_known_command_is_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let mut damaged = saved("tightness");
    damaged["results"] = json!(7);
    for (document, problem) in
        [(json!({ "format": 2, "command": "boil" }), "no command `boil`"), (damaged, "not vkarms")]
    {
        report(folder.path(), &[("odd.json", document)], "page.md")
            .exits(2)
            .complains_of(&["odd.json", problem]);
    }
}

#[test]
fn report_opens_format_1_with_fields_that_it_does_not_know() {
    let folder = tempfile::tempdir().unwrap();
    for (command, shown) in SAVED {
        let mut document = saved(command);
        document["added_later"] = json!([1]);
        report(folder.path(), &[("old.json", document)], "page.md").exits(0);
        let page = std::fs::read_to_string(folder.path().join("page.md")).unwrap();
        assert!(page.contains(shown), "{page}");
    }
}

#[test]
fn the_names_and_values_of_a_search_stay_text() {
    let folder = tempfile::tempdir().unwrap();
    let text = saved("tune").to_string();
    let document = serde_json::from_str(
        &text
            .replace("spin", "<img src=x>")
            .replace("=100", "=<img>")
            .replace("\"100\"", "\"<img>\""),
    )
    .unwrap();
    report(folder.path(), &[("search.json", document)], "page.html").exits(0);
    let page = std::fs::read_to_string(folder.path().join("page.html")).unwrap();
    assert!(page.contains("&lt;img") && page.contains("time against waste") && !page.contains("<img"));
}

#[test]
fn diff_matches_format_1_with_a_run_of_today() {
    let folder = tempfile::tempdir().unwrap();
    let today = folder.path().join("today.json");
    for (command, arguments, rows) in [
        ("stats", "stats tests/inputs/shaders tests/inputs/stats/engine/draw.wgsl --target vega10", 3),
        ("bench", "verify tests/inputs/block_sum/bench.toml --param n=16384", 4),
    ] {
        vkarms(arguments).arg("-o").arg(&today).exits(0);
        let diff = vkarms(&format!("diff --json tests/inputs/format-1/{command}.json"))
            .arg(&today)
            .exits(0)
            .json();
        assert_eq!([&diff["compared"], &diff["removed"]], [&json!(rows), &json!([])]);
    }
}

#[test]
fn diff_refuses_a_newer_format_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("future.json");
    let mut document = saved("stats");
    document["format"] = (FORMAT + 1).into();
    std::fs::write(&path, document.to_string()).unwrap();
    let refused = vkarms("diff tests/inputs/format-1/stats.json").arg(path).exits(2);
    refused.complains_of(&["future.json", &format!("format {} is newer", FORMAT + 1), "upgrade"]);
}
