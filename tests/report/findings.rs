//! The project's own `reports/`, and the tools that keep it.

use std::path::Path;
use std::process::Command;

use crate::common::{Expect, vkarms};
use crate::contents;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn tool(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(root()).env("VKARMS", env!("CARGO_BIN_EXE_vkarms"));
    command
}

#[test]
fn the_findings_are_short_and_are_what_the_results_give() {
    let folder = tempfile::tempdir().unwrap();
    let reports = root().join("reports");
    tool(root().join("tools/findings")).arg(folder.path()).exits(0);
    let fresh = folder.path().join("reports");
    let read = |path: &Path| std::fs::read_to_string(path).unwrap();
    for page in
        ["README.md", "reports/README.md", "reports/lights.md", "reports/sort.md", "reports/lowering.md"]
    {
        assert!(
            read(&folder.path().join(page)) == read(&root().join(page)),
            "{page} is stale; run `tools/reports page`"
        );
    }
    let plots = |at: &Path| contents(&at.join("README-plots"));
    assert!(plots(&fresh) == plots(&reports), "the plots are stale; run `tools/reports page`");
    assert!(read(&fresh.join("README.md")).lines().count() <= 400);
    let mut bytes = 0;
    for entry in walkdir::WalkDir::new(reports)
        .into_iter()
        .map(Result::unwrap)
        .filter(|entry| entry.path().is_file())
    {
        let text = read(entry.path());
        let mut samples = text.split("\"samples_us\":[").skip(1);
        assert!(samples.all(|rest| rest.starts_with(']')), "{} has raw samples", entry.path().display());
        bytes += text.len();
    }
    assert!(bytes <= 6 << 20);
}

#[test]
fn the_readmes_first_table_is_a_case_of_the_findings() {
    let readme = std::fs::read_to_string(root().join("README.md")).unwrap();
    let record: serde_json::Value =
        serde_json::from_slice(&std::fs::read(root().join("reports/lights.json")).unwrap()).unwrap();
    let is_shown = |result: &&serde_json::Value| {
        result["case"]["resolution"] == "1898x982" && result["case"]["lights"] == 1024
    };
    let shown: Vec<_> = record["results"].as_array().unwrap().iter().filter(is_shown).collect();
    assert!(shown.len() > 1);
    for result in shown {
        let arm = result["arm"].as_str().unwrap();
        let row = readme
            .lines()
            .find(|line| line.starts_with(&format!("{arm} ")) && line.contains(" verified "))
            .unwrap();
        let time: f64 = row.split_whitespace().nth(2).unwrap().parse().unwrap();
        assert!((time / result["p10_us"].as_f64().unwrap() - 1.0).abs() < 0.005, "{row}");
    }
}

#[test]
fn a_summary_names_the_same_leaders_as_its_samples() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.json");
    // The two arms share the baseline's noise, so only their own samples can tell them apart.
    let mut record = crate::results("Test", &[1]);
    let template = record["results"][0].clone();
    let arm = |(name, time): (&str, f64)| {
        let mut result = template.clone();
        result["arm"] = name.into();
        result["p10_us"] = time.into();
        result["samples_us"] = vec![time; 30].into();
        let ratio = serde_json::json!({ "baseline": "slow", "value": time / 100.0, "interval": [time / 130.0, time / 70.0] });
        result["ratio"] = if name == "slow" { serde_json::Value::Null } else { ratio };
        result
    };
    record["results"] = [("slow", 100.0), ("close", 11.0), ("best", 10.0)].map(arm).to_vec().into();
    std::fs::write(&path, record.to_string()).unwrap();
    let summary = vkarms("summarise").arg(&path).exits(0).stdout;
    assert!(summary.contains("\"samples_us\":[]"));
    std::fs::write(&path, summary).unwrap();
    let page = folder.path().join("page.md");
    vkarms("report").arg(&path).arg("-o").arg(&page).exits(0);
    let page = std::fs::read_to_string(page).unwrap();
    assert!(page.contains("best is the fastest") && !page.contains("ties with"), "{page}");
}

#[test]
fn the_check_names_the_figures_of_a_changed_module() {
    let folder = tempfile::tempdir().unwrap();
    let check = |code| {
        tool("node")
            .arg("tools/stale-reports.mjs")
            .arg(folder.path())
            .exits(code)
            .stdout
    };
    let runs = [
        (
            "sort",
            "verify sort --arms bitonic,radix --count 8 --distribution random",
            "sort/bitonic (shaderc), in the times of bitonic\n",
        ),
        (
            "sum",
            "verify tests/inputs/block_sum/bench.toml --param n=16384",
            "serial.wgsl (naga), in the times of serial\n",
        ),
    ];
    for (name, arguments, line) in runs {
        let path = folder.path().join(format!("{name}.json"));
        let mut record = vkarms(arguments).arg("--json").exits(0).json();
        std::fs::write(&path, record.to_string()).unwrap();
        check(0);
        record["pipelines"][0]["module_hash"] = "0".repeat(64).into();
        std::fs::write(&path, record.to_string()).unwrap();
        let listed = check(1);
        assert!(listed.contains(line) && listed.lines().count() == 3, "{listed}");
        std::fs::remove_file(path).unwrap();
    }
}
