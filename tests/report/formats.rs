//! Results that an earlier vkarms saved keep opening. The files in `tests/inputs/format-1` are never regenerated.

use serde_json::{Value, json};
use vkarms::results::{Document, FORMAT};

use crate::common::{Expect, input, vkarms};
use crate::report;

/// Each command, and something that its saved result must show on a page.
const SAVED: [(&str, &str); 10] = [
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
];

fn saved(command: &str) -> Value {
    serde_json::from_slice(&std::fs::read(input(&format!("format-1/{command}.json"))).unwrap()).unwrap()
}

/// Whether `new` has every field of `old`, with the same value.
fn keeps(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| keeps(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| keeps(new, old))
        }
        _ => new == old,
    }
}

#[test]
fn no_field_of_format_1_is_renamed_or_dropped() {
    for (command, _) in SAVED {
        let document = Document::load(input(&format!("format-1/{command}.json"))).unwrap();
        let (new, mut old) = (serde_json::from_str(&document.to_json()).unwrap(), saved(command));
        old["version"] = env!("CARGO_PKG_VERSION").into();
        assert!(keeps(&new, &old), "{command}: {new}");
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
    let (folder, text) = (tempfile::tempdir().unwrap(), saved("tune").to_string());
    let document = serde_json::from_str(
        &text.replace("spin", "<img src=x>").replace("=100", "=<img>").replace("\"100\"", "\"<img>\""),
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
        let diff =
            vkarms(&format!("diff --json tests/inputs/format-1/{command}.json")).arg(&today).exits(0).json();
        assert_eq!([&diff["compared"], &diff["removed"]], [&json!(rows), &json!([])]);
    }
}

#[test]
fn diff_refuses_a_newer_format_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut document) = (folder.path().join("future.json"), saved("stats"));
    document["format"] = (FORMAT + 1).into();
    std::fs::write(&path, document.to_string()).unwrap();
    let refused = vkarms("diff tests/inputs/format-1/stats.json").arg(path).exits(2);
    refused.complains_of(&["future.json", &format!("format {} is newer", FORMAT + 1), "upgrade"]);
}
