//! The regression gate.

use serde_json::{Value, json};

use crate::common::Expect;
use crate::{Folder, column, only, sample};

/// Compares a saved result with an edited copy of it.
fn edited(folder: &Folder, edit: impl FnOnce(&mut Value), flags: &str, code: i32) -> Value {
    let mut record: Value = serde_json::from_str(&folder.read("old.json")).unwrap();
    edit(&mut record);
    folder.write("new.json", record.to_string());
    folder.vkarms(&format!("diff old.json new.json --json {flags}")).exits(code).json()
}

#[test]
fn two_checkouts_match_by_relative_path() {
    let (clean, scratch) = (sample("linked_list.comp"), sample("private_list.comp"));
    let folder = Folder::with(&[
        ("old/grows.comp", &clean),
        ("new/grows.comp", &scratch),
        ("old/sub/shrinks.comp", &scratch),
        ("new/sub/shrinks.comp", &clean),
        ("old/breaks.comp", &clean),
        ("new/breaks.comp", "#version 450\nvoid main() { broken }"),
        ("old/never.comp", "#version 450\nvoid main() { broken }"),
        ("new/never.comp", "#version 450\nvoid main() { still broken }"),
        ("old/gone.comp", &clean),
        ("new/fresh.comp", &clean),
    ]);
    folder.vkarms("stats old --target gfx1036 -o old.json").exits(2);
    folder.vkarms("stats new --target gfx1036 -o new.json").exits(2);
    assert!(folder.vkarms("diff old.json old.json").exits(0).stdout.contains("4 compared, 0 changed"));

    let diff = folder.vkarms("diff old.json new.json --json -o diff.md").exits(1).json();
    assert_eq!(column(&diff, "changes", "name"), json!(["breaks.comp", "grows.comp", "sub/shrinks.comp"]));
    assert_eq!(column(&diff, "changes", "regression"), json!([true, true, false]));
    assert_eq!(
        [&diff["added"], &diff["removed"], &diff["warnings"]],
        [&json!(["fresh.comp"]), &json!(["gone.comp"]), &json!([])]
    );
    let total = only(&diff, "totals", &[("name", "scratch_bytes")]);
    assert_eq!([&total["helped"], &total["hurt"]], [1, 1]);
    assert!(folder.read("diff.md").contains("| grows.comp | scratch bytes | 0 | 1024 | new | REGRESSION |"));
}

#[test]
fn thresholds_decide_what_is_a_regression() {
    let folder = Folder::with(&[("a.comp", &sample("linked_list.comp"))]);
    folder.vkarms("stats a.comp --target gfx1036 -o old.json").exits(0);
    for (field, value, strict, lenient) in [
        ("registers", json!(16), "--max-register-growth 99", "--max-register-growth 100%"),
        ("code_bytes", json!(10_000), "--max-code-growth 5", ""),
        ("scratch_bytes", json!(16), "", "--max-scratch-growth 16"),
        ("spilled_scalar_registers", json!(2), "", "--max-spill-growth 2"),
        ("occupancy", json!(0.75), "", "--max-occupancy-drop 25"),
    ] {
        for (flags, code) in [(strict, 1), (lenient, 0)] {
            let diff = edited(&folder, |record| record["pipelines"][0][field] = value.clone(), flags, code);
            assert_eq!(diff["changes"][0]["figures"][0]["hurt"], true);
        }
    }
    let diff =
        edited(&folder, |record| record["targets"][0]["device"]["driver_version"] = json!("Mesa 99"), "", 0);
    assert!(diff["warnings"][0].as_str().unwrap().contains("driver differs"));

    folder.vkarms("stats a.comp --target navi21 -o new.json").exits(0);
    let other = folder.vkarms("diff old.json new.json").exits(0);
    assert!(other.stdout.contains("1 compared") && other.stderr.contains("device differs"));
    folder.vkarms("stats a.comp --target gfx1036 --icd nowhere.json -o new.json").exits(2);
    assert!(folder.vkarms("diff old.json new.json").exits(1).stdout.contains("became an error"));
    folder.vkarms("diff old.json a.comp").exits(2).complains_of(&["a.comp", "not vkarms results"]);
}

#[test]
fn benches_regress_by_slowing_or_by_going_wrong() {
    let folder = Folder::with(&[]);
    folder.vkarms("bench sort --count 256 --iterations 8 -o old.json").exits(0);
    let scale = |factor: f64| {
        move |record: &mut Value| {
            let result = &mut record["results"][0];
            for field in ["p10_us", "p50_us", "p90_us"] {
                result[field] = json!(result[field].as_f64().unwrap() * factor);
            }
            result["samples_us"] = json!(vec![result["p50_us"].clone(); 8]);
        }
    };
    assert_eq!(edited(&folder, scale(1e6), "", 1)["changes"][0]["figures"][0]["name"], "p50_us");
    assert_eq!(edited(&folder, scale(1e-6), "", 0)["totals"][0]["helped"], 1);
    assert_eq!(edited(&folder, scale(1.03), "", 0)["changes"], json!([]));
    let wrong = edited(&folder, |record| record["results"][0]["verified"] = json!(false), "", 1);
    assert!(wrong["changes"][0]["error"].as_str().unwrap().contains("wrong output"));

    folder.write("stats.json", r#"{"format": 1, "command": "stats"}"#);
    folder.vkarms("diff old.json stats.json").exits(2).complains_of(&["two of `bench`"]);
}
