//! `vkarms profile`: the model's figures by line, its findings, the roofline, and how they are reported.

mod planted;
mod reporting;

use serde_json::Value;

use crate::Project;

/// The results of a profile in which every arm is right and has figures by line.
#[track_caller]
fn profile(project: &Project, flags: &str) -> Vec<Value> {
    let record = project.passes(&format!("profile --iterations 1 {flags}"));
    assert!(!record["warnings"].to_string().contains("no figures"), "{}", record["warnings"]);
    record["results"].as_array().unwrap().clone()
}

#[track_caller]
fn line(result: &Value, number: usize) -> &Value {
    let lines = result["lines"].as_array().unwrap();
    lines
        .iter()
        .find(|line| line["line"] == number)
        .unwrap_or_else(|| panic!("no line {number} in {lines:?}"))
}

/// Each finding's kind and line, as in `divergence 12`, costliest first.
fn findings(result: &Value) -> Vec<String> {
    let describe = |finding: &Value| format!("{} {}", finding["kind"].as_str().unwrap(), finding["line"]);
    result["findings"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn a_transpose_has_its_bank_conflicts_and_its_needless_sectors_on_their_lines() {
    let results = profile(&Project::copy_of("tests/inputs/profile/transpose"), "");
    let [neither, coalesced, padded, both] = &results[..] else { panic!("{results:?}") };
    assert_eq!(padded["params"], serde_json::json!({"PAD": 1, "COAL": 0}));

    // The matrix has 512 × 512 × 4 bytes, which is 32,768 sectors. A lane that reads a column uses 4 bytes of each.
    for (result, load_line, sectors, ways) in [
        (neither, 11, 8 * 32_768, 32.0),
        (coalesced, 9, 32_768, 32.0),
        (padded, 11, 8 * 32_768, 1.0),
        (both, 9, 32_768, 1.0),
    ] {
        assert_eq!(line(result, load_line)["sectors"], sectors);
        assert_eq!(line(result, load_line)["ideal_sectors"], 32_768);
        assert_eq!(line(result, 14)["bank_ways"], ways);
        assert_eq!(line(result, 14)["sectors"], 32_768);
        // Each of 65,536 threads tests the loop's condition five times.
        assert_eq!(line(result, 14)["executions"], 5 * 65_536);
        let bytes = result["model"]["bytes"].as_f64().unwrap();
        assert!((bytes / f64::from(8 * 512 * 512) - 1.0).abs() < 0.01, "{bytes}");
        assert!(result["counters"].is_null() && result["bound_from"] == "model");
    }

    let mut of_neither = findings(neither);
    assert_eq!(of_neither.pop().unwrap(), "uncoalesced 11");
    of_neither.sort();
    assert_eq!(of_neither, ["bank-conflicts 11", "bank-conflicts 14"]);
    assert_eq!(findings(coalesced), ["bank-conflicts 14"]);
    assert_eq!(findings(padded), ["uncoalesced 11"]);
    assert_eq!(findings(both), [""; 0]);
    let bounds = [coalesced, padded, both].map(|result| result["bound"].as_str().unwrap());
    assert_eq!(bounds, ["bank-conflicts", "l1", "dram"]);
}

#[test]
fn the_manuals_transposes_have_the_findings_that_it_shows() {
    let project = Project::copy_of("docs/examples/transpose");
    let results = profile(&project, "-p n=512 -p tile=32");
    assert_eq!(findings(&results[0]), ["uncoalesced 12"]);
    assert!(
        include_str!("../../../docs/profile.md")
            .contains(results[0]["findings"][0]["message"].as_str().unwrap())
    );
    assert_eq!(findings(&results[1]), [""; 0]);

    let unpadded = profile(&project.edit("tiled.comp", "[TILE + 1]", "[TILE]"), "-p n=512 -p tile=32");
    assert_eq!(findings(&unpadded[1]), ["bank-conflicts 30"]);
    assert_eq!(line(&unpadded[1], 30)["bank_ways"], 32.0);
}

#[test]
fn the_figures_do_not_depend_on_the_devices_own_subgroups() {
    let project = Project::copy_of("docs/examples/histogram");
    let mut figures = Vec::new();
    for size in crate::common::subgroup_sizes() {
        let mut command = crate::common::validated(
            "profile bench.toml -p n=8192 -p distinct=4 --iterations 1 --json",
            size,
        );
        let record = crate::common::Expect::exits(command.current_dir(project.path("")), 0).json();
        assert_eq!(findings(&record["results"][0]).len(), 1);
        figures.push([0, 1].map(|arm| record["results"][arm]["lines"].clone()));
    }
    assert!(figures.len() > 1 && figures.iter().all(|of_size| *of_size == figures[0]), "{figures:?}");
}

#[test]
fn a_matrix_product_is_placed_on_the_roofline_by_its_counted_work() {
    let project = Project::copy_of("docs/examples/matmul");
    let record = project.passes("profile --arms naive -p n=64 --iterations 1");
    let result = &record["results"][0];
    assert_eq!(result["model"]["flops"], f64::from(2 * 64 * 64 * 64));
    assert_eq!(result["model"]["integer_operations"], 0.0);
    assert_eq!(result["model"]["bytes"], f64::from(3 * 64 * 64 * 4));

    let number = |value: &Value| value.as_f64().unwrap();
    let peaks = &record["conditions"]["peaks"];
    for (amount, peak, share) in [("bytes", "gb_per_s", "bandwidth"), ("flops", "gflop_per_s", "arithmetic")]
    {
        let billions_per_s = number(&result["model"][amount]) / number(&result["p10_us"]) / 1e3;
        let expected = billions_per_s / number(&peaks[peak]);
        assert!((number(&result["roofline"][share]) / expected - 1.0).abs() < 1e-9, "{result}");
    }
}

#[test]
fn accesses_through_pointers_cost_what_they_do_through_bindings() {
    let results = profile(&Project::copy_of("docs/examples/matvec"), "-p n=256");
    for figure in ["bytes", "sectors", "ideal_sectors", "flops"] {
        assert!(results[0]["model"][figure].as_f64() > Some(0.0));
        assert_eq!(results[0]["model"][figure], results[1]["model"][figure], "{figure}");
    }
}

#[test]
fn a_draw_has_executions_and_the_bytes_of_its_images() {
    let results = profile(&Project::copy_of("docs/examples/fragment"), "-p side=32 --arms fragment");
    let drawn = results.iter().find(|result| result["arm"] == "fragment").unwrap();
    let lines = drawn["lines"].as_array().unwrap();
    // Both passes shade every pixel with one function.
    assert!(lines.iter().any(|line| line["executions"] == 2 * 32 * 32), "{lines:?}");
    assert!(
        lines
            .iter()
            .all(|line| line["active_lanes"].is_null() && line["sectors"].is_null())
    );
    assert!(drawn["passes"][0]["model"]["bytes"].as_f64() >= Some(2.0 * 32.0 * 32.0 * 4.0));
}
