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
    let (folder, reports) = (tempfile::tempdir().unwrap(), root().join("reports"));
    tool(root().join("tools/findings")).arg(folder.path()).exits(0);
    let read = |at: &Path| {
        (std::fs::read_to_string(at.join("README.md")).unwrap(), contents(&at.join("README-plots")))
    };
    let (fresh, committed) = (read(folder.path()), read(&reports));
    assert!(fresh == committed, "reports/README.md is stale; run `tools/reports page`");
    assert!(fresh.0.lines().count() <= 300);
    let sizes =
        walkdir::WalkDir::new(reports).into_iter().map(|entry| entry.unwrap().metadata().unwrap().len());
    assert!(sizes.sum::<u64>() <= 5 << 19);
}

#[test]
fn the_check_names_the_figures_of_a_changed_module() {
    let folder = tempfile::tempdir().unwrap();
    let check = |code| tool("node").arg("tools/stale-reports.mjs").arg(folder.path()).exits(code).stdout;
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
        let (path, mut record) =
            (folder.path().join(format!("{name}.json")), vkarms(arguments).arg("--json").exits(0).json());
        std::fs::write(&path, record.to_string()).unwrap();
        check(0);
        record["pipelines"][0]["module_hash"] = "0".repeat(64).into();
        std::fs::write(&path, record.to_string()).unwrap();
        let listed = check(1);
        assert!(listed.contains(line) && listed.lines().count() == 3, "{listed}");
        std::fs::remove_file(path).unwrap();
    }
}
