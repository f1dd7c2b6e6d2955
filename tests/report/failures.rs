//! A summary leads with its failures, whatever the command.

use serde_json::{Value, json};

use crate::common::{Expect, vkarms};
use crate::formats::saved;
use crate::{race, report, results};

/// The page of these results, in the format of the name's ending.
fn page(documents: &[(&str, Value)], name: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    report(folder.path(), documents, name).exits(0);
    std::fs::read_to_string(folder.path().join(name)).unwrap()
}

/// The first line of a run's summary, which stands in bold under its page's title.
fn opening(document: Value) -> String {
    let page = page(&[("run.json", document)], "page.md");
    page.lines().nth(2).unwrap().trim_matches('*').replace('\\', "")
}

/// A run in which `good` is twice as fast as `base`, and nothing fails.
fn passing_run() -> Value {
    race(&[("base".into(), 1.0), ("good".into(), 0.5)])
}

#[test]
fn wrong_arms_errors_and_an_early_stop_come_before_the_winner() {
    let mut document = results("One", &[16]);
    document["errors"] =
        json!([{ "suite": "job", "arm": "crashy", "case": {}, "message": "it crashed" }, "no disk"]);
    document["stopped"] = "interrupted".into();
    let page = page(&[("run.json", document)], "page.md");
    let failures = "flaky is WRONG. crashy had an error. The run had 1 other error. The run stopped early.";
    let lines: Vec<_> = page.lines().collect();
    assert_eq!(lines[2], format!("**{failures}**"));
    assert!(lines[4].contains("faster than base") && !lines[4].contains("WRONG"), "{page}");
}

#[test]
fn the_failures_of_a_later_suite_come_before_the_findings_of_the_first() {
    let mut document = passing_run();
    for mut result in results("One", &[16])["results"].as_array().unwrap().clone() {
        result["suite"] = "later".into();
        document["results"].as_array_mut().unwrap().push(result);
    }
    assert_eq!(opening(document), "flaky in later is WRONG.");
}

#[test]
fn every_command_leads_with_an_error_and_an_early_stop() {
    for command in
        ["bench", "verify", "tune", "stats", "cross", "lowering", "capture", "explain", "calibrate"]
    {
        let mut document = saved(command);
        document["errors"] = json!([{ "path": "a.comp", "message": "it does not compile" }]);
        document["stopped"] = "interrupted".into();
        let opening = opening(document);
        assert!(opening.ends_with("a.comp had an error. The run stopped early."), "{command}: {opening}");
    }
}

#[test]
fn each_command_leads_with_its_own_kind_of_failure() {
    let residency = json!([{ "predicted": 4, "measured": 4 }, { "predicted": 4, "measured": 3 }]);
    for (command, pointer, value, expected) in [
        ("tune", "/search/cases/0/trials/0/fate", json!("wrong"), " WRONG."),
        ("tune", "/search/cases/0/trials/0/fate", json!("failed"), " crashed or timed out."),
        ("cross", "/results/0/agree", json!(false), "Outputs DISAGREE for "),
        ("lowering-timed", "/kernels/0/builds/0/verdict", json!("wrong"), "A build of "),
        ("capture", "/exit_code", json!(7), " exited with code 7."),
        ("calibrate", "/residency", residency, "The occupancy model is WRONG in 1 of 2 cases."),
    ] {
        let mut document = saved(command);
        *document.pointer_mut(pointer).unwrap() = value;
        let opening = opening(document);
        assert!(opening.contains(expected) && !opening.contains("; "), "{command}: {opening}");
    }
}

#[test]
fn a_page_of_several_results_lists_those_that_failed_first() {
    let documents = [("fine.json", passing_run()), ("broken.json", results("One", &[16]))];
    let markdown = page(&documents, "page.md");
    let contents: Vec<_> = markdown.lines().filter(|line| line.starts_with("- [")).collect();
    assert!(contents[0].starts_with("- [broken](#broken): flaky is WRONG. "), "{markdown}");
    assert!(contents[1].starts_with("- [fine](#fine): good is 2.0× faster than base"), "{markdown}");

    let html = page(&documents, "page.html");
    assert!(html.contains("<ul>\n<li><a href=\"#broken\">broken</a> flaky is WRONG. "), "{html}");
}

#[test]
fn a_comparison_names_its_regressions_first_and_can_be_saved_again() {
    let folder = tempfile::tempdir().unwrap();
    let old = saved("stats");
    let mut new = old.clone();
    new["pipelines"][0]["scratch_bytes"] = json!(1 << 20);
    for (name, document) in [("old.json", old), ("new.json", new)] {
        std::fs::write(folder.path().join(name), document.to_string()).unwrap();
    }

    // The second run must recognise the first run's files as its own.
    for _ in 0..2 {
        let mut diff = vkarms("diff old.json new.json -o diff.md -o diff.txt");
        let printed = diff.current_dir(&folder).exits(1).stdout;
        assert!(printed.starts_with("Changes\nREGRESSION in "), "{printed}");
    }
}
