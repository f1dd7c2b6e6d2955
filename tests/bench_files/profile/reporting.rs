//! What `profile` prints and saves.

use super::{findings, profile};
use crate::Project;
use crate::common::{Expect, assert_checked_inside, validated, vkarms};

fn transpose() -> Project {
    Project::copy_of("tests/inputs/profile/transpose")
}

#[test]
fn the_output_ends_with_what_differs_and_with_each_arms_bound_and_line() {
    let project = transpose();
    let printed = project
        .run("profile bench.toml -p COAL=1 --iterations 1 -o p.json -o p.csv -o p.md")
        .exits(0)
        .stdout;
    let ending: Vec<&str> = printed.lines().rev().take(3).collect();
    assert_eq!(ending[2], "What changes from t (PAD=0) to t (PAD=1): bank ways from 16 to 1.");
    assert_eq!(
        ending[1],
        "t (PAD=0) is bound by bank conflicts in the model; look first at t.comp:14, where reading `t` has 32-way bank conflicts."
    );
    assert!(
        ending[0].starts_with("t (PAD=1) is bound by memory bandwidth in the model; there is no finding"),
        "{printed}"
    );
    for words in [
        "a model of 32 lanes",
        "reading `t` has 32-way bank conflicts, in t (PAD=0)",
        "help: pad each row",
        "No counters were read: ",
    ] {
        assert!(printed.contains(words), "no `{words}` in:\n{printed}");
    }

    // What was saved reads back, compares with itself, and may be replaced.
    vkarms("report p.json -o again.md").current_dir(project.path("")).exits(0);
    assert!(
        std::fs::read_to_string(project.path("again.md"))
            .unwrap()
            .contains("look first at t.comp:14")
    );
    vkarms("diff p.json p.json").current_dir(project.path("")).exits(0);
    let csv = std::fs::read_to_string(project.path("p.csv")).unwrap();
    assert!(
        csv.lines()
            .any(|row| row.contains(",t.comp,14,") && row.contains(",327680,1,32768,32768,32,")),
        "{csv}"
    );
    project
        .run("profile bench.toml -p COAL=1 -p PAD=1 --iterations 1 -o p.json -o p.csv -o p.md")
        .exits(0);
}

#[test]
fn a_wrong_arm_is_not_profiled_and_the_others_are() {
    let project = Project::sample().edit("tree.comp", "= partial[0];", "= partial[0] + 1;");
    let record = project
        .run("profile bench.toml -p n=16384 --iterations 1 --json")
        .exits(1)
        .json();
    let [serial, tree] = [0, 1].map(|index| &record["results"][index]);
    assert!(serial["bound"].is_string() && serial["lines"][0]["executions"].is_u64());
    assert!(tree["bound"].is_null() && tree["lines"] == serde_json::json!([]) && findings(tree).is_empty());
}

#[test]
fn only_the_models_widths_are_taken() {
    transpose()
        .run("profile bench.toml --lanes 16")
        .exits(2)
        .complains_of(&["--lanes is 16; give 32 or 64"]);
}

#[test]
fn a_module_with_no_lines_has_its_findings_by_variable() {
    let project =
        transpose().edit("bench.toml", r#""t.comp", defines = { PAD = "PAD", COAL = "COAL" }"#, r#""t.spv""#);
    let project = project.edit("bench.toml", "[params]\nPAD = [0, 1]\nCOAL = [0, 1]\n", "").edit(
        "bench.toml",
        "{ n = 512 }",
        "{ _0 = 512 }",
    );
    let mut glslc = std::process::Command::new("glslc");
    glslc
        .args(["-O", "-DPAD=1", "-DCOAL=0", "t.comp", "-o", "t.spv"])
        .current_dir(project.path(""))
        .exits(0);

    let results = profile(&project, "");
    assert_eq!(findings(&results[0]), ["uncoalesced null"]);
    assert_eq!(
        results[0]["findings"][0]["message"],
        "reading `a` touches 8× the sectors that its bytes need"
    );
    let printed = project.run("profile bench.toml --iterations 1").exits(0).stdout;
    assert!(printed.contains("The SPIR-V of t has no source lines"), "{printed}");
}

#[test]
fn built_in_arms_are_profiled_pass_by_pass_on_the_lines_of_their_glsl() {
    for arguments in [
        "sort --arms fast --count 70000 --distribution random",
        "lights --arms M1 --resolution 320x180 --lights 64 --compiler tint",
    ] {
        let record = validated(&format!("profile {arguments} --iterations 1 --json"), 8)
            .exits(0)
            .json();
        assert_checked_inside(&record);
        let warnings = record["warnings"].as_array().unwrap();
        assert!(
            warnings
                .iter()
                .all(|warning| warning.to_string().contains("ran with subgroups of 8")),
            "{warnings:?}"
        );
        let result = &record["results"][0];
        let passes = result["passes"].as_array().unwrap();
        assert_eq!(result["dispatches"], passes.len());
        assert!(passes.iter().all(|pass| pass["p10_us"].is_f64() && pass["bound"].is_string()), "{passes:?}");

        if result["suite"] == "sort" {
            // A sweep reads and writes each key, and keeps far fewer words of its own.
            let bytes = passes.last().unwrap()["model"]["bytes"].as_f64().unwrap();
            assert!((0.97..1.2).contains(&(bytes / (8.0 * 70_000.0))), "{bytes}");
        }

        let lines = result["lines"].as_array().unwrap();
        let costly = lines
            .iter()
            .filter(|line| line["share"].as_f64() > Some(0.01) && line["line"].is_u64());
        assert!(costly.count() > 3, "{lines:?}");
    }
}
