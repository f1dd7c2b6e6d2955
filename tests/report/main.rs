//! `vkarms report`, mostly on results that are made up here so that the right page is known.

mod browser;
#[path = "../common/mod.rs"]
mod common;
mod failures;
mod findings;
mod formats;
mod machine_code;
mod source;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use common::{Expect, vkarms};
use serde_json::{Value, json};

/// An arm's name that would be markup in each format.
const MARKUP: &str = "<img src=x>|*&'";

/// Three arms at each size: a baseline, one twice as fast, and one that is wrong at the last size.
fn results(device: &str, sizes: &[u32]) -> Value {
    let mut results = Vec::new();
    for &size in sizes {
        for (arm, factor) in [("base", 1.0), (MARKUP, 0.5), ("flaky", 1.0)] {
            let verified = arm != "flaky" || Some(&size) != sizes.last();
            let time = |scale: f64| verified.then_some((8.0 + f64::from(size)) * factor * scale);
            let ratio =
                json!({ "baseline": "base", "value": factor, "interval": [factor * 0.9, factor * 1.1] });
            results.push(json!({
                "suite": "job", "arm": arm, "compiler": "shaderc", "case": { "n": size }, "verified": verified,
                "p10_us": time(1.0), "p50_us": time(1.1), "p90_us": time(1.3), "mean_us": time(1.1),
                "ratio": (verified && arm != "base").then_some(ratio),
                "samples_us": ([1.0, 1.1, 1.1, 1.3].into_iter().filter_map(time).collect::<Vec<_>>()),
                "metrics": {}, "dispatches": 1, "pipelines": [0], "phases": [], "steps": [],
            }));
        }
    }
    json!({
        "format": 1, "command": "bench", "date": "2026-01-01T00:00:00Z", "conditions": {},
        "device": { "name": device, "kind": "discrete", "statistics": true },
        "results": results, "skipped": [], "warnings": [],
        "pipelines": [{ "name": MARKUP, "target": device, "compiler": "shaderc", "registers": 40, "occupancy": 0.75 }],
    })
}

/// `vkarms report` in `folder`, after saving these results there.
fn report(folder: &Path, documents: &[(&str, Value)], page: &str) -> Command {
    let mut command = vkarms("report");
    for (name, document) in documents {
        std::fs::write(folder.join(name), document.to_string()).unwrap();
        command.arg(name);
    }
    command.args(["-o", page]).current_dir(folder);
    command
}

fn contents(folder: &Path) -> BTreeMap<String, String> {
    let files = folder.read_dir().unwrap().flatten();
    files
        .map(|file| (file.file_name().into_string().unwrap(), std::fs::read_to_string(file.path()).unwrap()))
        .collect()
}

#[test]
fn markdown_links_every_plot_and_leaves_no_stale_one() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, plots) = (folder.path(), folder.path().join("a b-plots"));
    report(folder, &[("old.json", results("One", &[0, 16, 64]))], "a b.md").exits(0);
    std::fs::write(plots.join("mine.svg"), "<svg/>").unwrap();

    let documents = [("run.json", results("One", &[0, 16]))];
    report(folder, &documents, "a b.md").exits(0);
    let page = std::fs::read_to_string(folder.join("a b.md")).unwrap();
    let drawn = contents(&plots);
    let names = "mine occupancy-one run-ratios-0 run-ratios-16 run-samples-0 run-samples-16 run-time";
    assert_eq!(drawn.keys().map(|name| name.replace(".svg", "")).collect::<Vec<_>>().join(" "), names);
    for (name, svg) in drawn.iter().filter(|(name, _)| *name != "mine.svg") {
        assert!(page.contains(&format!("](a%20b-plots/{name})")) && !svg.contains("<img"), "{name}");
    }
    assert!(
        drawn["run-ratios-16.svg"].contains("&lt;img src=x&gt;")
            && drawn["run-ratios-16.svg"].contains("0.500×")
    );
    assert!(drawn["run-ratios-0.svg"].contains("flaky") && !drawn["run-ratios-16.svg"].contains("flaky"));
    assert!(page.contains("flaky is WRONG") && !page.replace(r"\<", "").contains("<img"));

    report(folder, &documents, "a b.md").exits(0);
    assert_eq!((std::fs::read_to_string(folder.join("a b.md")).unwrap(), contents(&plots)), (page, drawn));
}

#[test]
fn devices_stand_side_by_side_where_they_ran_the_same_case() {
    let folder = tempfile::tempdir().unwrap();
    let documents = [("a.json", results("One", &[2, 4])), ("b.json", results("Two", &[4, 8]))];
    report(folder.path(), &documents, "page.md").exits(0);
    let page = std::fs::read_to_string(folder.path().join("page.md")).unwrap();
    assert!(page.contains("| base | shaderc | 12.0 | 12.0 |"), "{page}");
    assert_eq!(page.matches("| base | shaderc |").count(), 1);
}

#[test]
fn a_lowering_comparison_is_plotted_for_each_kernel() {
    let folder = tempfile::tempdir().unwrap();
    let mut lowering =
        vkarms("lowering lights/assign_sorted --arms A1 --resolution 64x64 --lights 8 --iterations 2 -o");
    lowering.arg(folder.path().join("page.md")).exits(0);
    let plot = &contents(&folder.path().join("page-plots"))["lowering-lights-assign-sorted.svg"];
    assert!(
        ["tint", "naga", "time ÷ shaderc", "says nothing"]
            .iter()
            .all(|text| plot.contains(text)),
        "{plot}"
    );
}

#[test]
fn absurd_figures_still_give_a_page() {
    let folder = tempfile::tempdir().unwrap();
    let mut document = results("One", &[0, 1, u32::MAX]);
    for (index, time) in [0.0, -1.0, 1e308, 1e-308].into_iter().enumerate() {
        document["results"][index]["p50_us"] = time.into();
        document["results"][index + 2]["p10_us"] = time.into();
        document["results"][index + 1]["ratio"] = json!({ "baseline": "", "value": time });
    }
    document["pipelines"][0]["registers"] = u64::MAX.into();
    report(folder.path(), &[("a.json", document)], "page.html").exits(0);
    assert!(
        !std::fs::read_to_string(folder.path().join("page.html"))
            .unwrap()
            .contains("NaN")
    );
}

#[test]
fn other_files_are_refused_by_name_and_the_old_page_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let good = ("good.json", results("One", &[1]));
    report(folder, std::slice::from_ref(&good), "page.html").exits(0);
    let old = std::fs::read(folder.join("page.html")).unwrap();
    let refused = |other, page| report(folder, &[good.clone(), other], page).exits(2);
    refused(("other.json", json!({ "a": 1 })), "page.html")
        .complains_of(&["other.json", "not vkarms results"]);
    refused(("new.json", json!({ "format": 99 })), "page.html")
        .complains_of(&["new.json", "format 99 is newer"]);
    refused(good.clone(), "page.pdf").complains_of(&["page.pdf", ".html or .md"]);
    assert_eq!(std::fs::read(folder.join("page.html")).unwrap(), old);
}

/// Arms that take these multiples of the baseline's time at two sizes, give or take 0.5%.
fn race(arms: &[(String, f64)]) -> Value {
    let mut document = results("One", &[16, 64]);
    let baselines = [0, 3].map(|index| document["results"][index].clone());
    let entry = |baseline: &Value, (place, (arm, factor)): (usize, &(String, f64))| {
        let mut result = baseline.clone();
        let interval = [factor * 0.995, factor * 1.005];
        result["arm"] = arm.clone().into();
        result["samples_us"] = json!([]);
        result["p10_us"] = (baseline["p10_us"].as_f64().unwrap() * factor).into();
        result["ratio"] = (place > 0)
            .then(|| json!({ "baseline": arms[0].0, "value": factor, "interval": interval }))
            .into();
        result
    };
    document["results"] = baselines
        .iter()
        .flat_map(|baseline| arms.iter().enumerate().map(|arm| entry(baseline, arm)))
        .collect();
    document
}

#[test]
fn three_identical_arms_open_the_page_with_a_tie() {
    let folder = tempfile::tempdir().unwrap();
    let arms = [("a", 1.0), ("b", 0.992), ("c", 1.001)].map(|(arm, factor)| (arm.into(), factor));
    report(folder.path(), &[("run.json", race(&arms))], "page.md").exits(0);
    let page = std::fs::read_to_string(folder.path().join("page.md")).unwrap();
    assert!(
        page.starts_with("# job on One\n\n**a, b and c tie on One; every output is verified.**"),
        "{page}"
    );
}

#[test]
fn a_split_plot_starts_with_the_fastest_and_says_that_it_is_a_part() {
    let folder = tempfile::tempdir().unwrap();
    let arms: Vec<_> = (0..14).map(|index| (format!("arm{index}x"), 0.8f64.powi(index))).collect();
    report(folder.path(), &[("run.json", race(&arms))], "page.md").exits(0);
    let plots = contents(&folder.path().join("page-plots"));
    let [first, second] = ["run-time.svg", "run-time--2.svg"].map(|name| &plots[name]);
    assert!(first.contains("part 1 of 2") && first.contains("arm13x") && !first.contains("arm0x"), "{first}");
    assert!(second.contains("part 2 of 2") && second.contains("arm0x"), "{second}");

    // A key's entry is a polygon and then its text. Its colour and its corners' heights make the mark.
    let mark = |svg: &str, label: &str| {
        let polygon = svg.split_once(label)?.0.rsplit_once("<polygon")?.1.split_once('>')?.0;
        let (colour, corners) = polygon.split_once("points")?;
        let heights = corners
            .split(' ')
            .filter_map(|corner| corner.split_once(',')?.1.parse::<i32>().ok());
        let heights: Vec<_> = heights.into_iter().collect();
        Some((colour.to_owned(), heights.iter().map(|height| height - heights[0]).collect::<Vec<_>>()))
    };
    let marks = arms.iter().map(|(arm, _)| mark(first, arm).or(mark(second, arm)).unwrap());
    assert_eq!(marks.collect::<std::collections::HashSet<_>>().len(), 14);
}
