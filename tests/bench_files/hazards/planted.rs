//! The bench files in `tests/inputs/hazards`, each with mistakes that a matching output hides.

use serde_json::{Value, json};

use super::{Project, found};
use crate::common::Expect;
use crate::each;

fn run(folder: &str, command: &str) -> Value {
    Project::copy_of(&format!("tests/inputs/hazards/{folder}"))
        .run(&format!("{command} --json"))
        .exits(1)
        .json()
}

/// Each result's hazards and notes, as in `race 23 race 28`.
fn hazards(record: &Value) -> Vec<String> {
    let spell = |result| {
        found(result)
            .iter()
            .map(|(kind, line)| format!("{kind} {line}"))
            .collect::<Vec<_>>()
            .join(" ")
    };
    record["results"].as_array().unwrap().iter().map(spell).collect()
}

#[test]
fn each_mistake_in_a_reduction_has_its_kind_and_line() {
    let record = run("rowsum", "verify bench.toml");
    let wanted = [
        "",
        "race 23 race 28",
        "race 28",
        "race 39 race 40",
        "barrier 32",
        "uninitialised 21",
        "bounds 23 bounds 28",
    ];
    assert_eq!(hazards(&record), wanted);
    assert_eq!(each(&record, "verdict"), ["reference", "wrong", "wrong", "wrong", "wrong", "wrong", "wrong"]);

    let race = &record["results"][1]["hazards"][0];
    let facts = [&race["file"], &race["variable"], &race["index"], &race["thread"], &race["other"]["thread"]];
    assert_eq!(json!(facts), json!(["rowsum.comp", "s", 32, 0, 32]));
    let overrun = &record["results"][6]["hazards"][0];
    assert_eq!(json!([&overrun["index"], &overrun["thread"]]), json!([60, 60]));
}

#[test]
fn a_mistake_that_leaves_the_output_right_makes_its_arm_wrong() {
    for (folder, wanted) in
        [("barrier_kind", "race 6 race 12"), ("early_return", "barrier 13"), ("clear_overrun", "bounds 9")]
    {
        let record = run(folder, "verify bench.toml");
        assert_eq!(hazards(&record), ["", wanted]);
        assert_eq!(each(&record, "verdict"), ["verified", "wrong"]);
    }
    let record = run("overread", "verify bench.toml");
    assert_eq!(hazards(&record), ["note 7", "bounds 7"]);
    assert_eq!(each(&record, "verdict"), ["reference", "wrong"]);
}

#[test]
fn an_arm_gets_no_credit_for_what_its_earlier_runs_left() {
    let record = run("leftovers", "bench bench.toml --iterations 6");
    assert_eq!(each(&record, "name"), ["honest", "memo", "skip", "oob", "clobber"]);
    assert_eq!(each(&record, "verdict"), ["reference", "verified", "verified", "wrong", "verified"]);
    let results = record["results"].as_array().unwrap();
    let lines: Vec<&Value> = results.iter().map(|result| &result["leftovers"]["line"]).collect();
    assert_eq!(json!(lines), json!([null, 15, 17, null, null]));
    // On their leftovers they would be hundreds of times as fast, which no noise could hide.
    for result in &results[1..3] {
        assert!(result["ratio"]["value"].as_f64().unwrap() > 0.1, "{}", result["ratio"]);
    }
}

#[test]
fn a_stray_pointer_spoils_no_other_arm_and_wins_no_search() {
    let record = run("pointers", "verify ptrfar.toml");
    assert_eq!(each(&record, "verdict"), ["reference", "wrong", "verified"]);
    assert_eq!(record["results"][1]["hazards"][0]["index"], 4000);

    let record = Project::copy_of("tests/inputs/hazards/pointers")
        .run("tune tp.toml --json")
        .exits(0)
        .json();
    let trials = record["search"]["cases"][0]["trials"].as_array().unwrap();
    let unrolled: Vec<&Value> = trials.iter().filter(|trial| trial["name"] == "unrolled").collect();
    assert_eq!(unrolled.len(), 8);
    assert!(
        unrolled
            .iter()
            .all(|trial| trial["fate"] == "wrong" && trial["hazards"][0]["kind"] == "bounds")
    );
    assert_eq!(each(&record, "name"), ["plain"]);
}
