//! The sample, the examples in the manual, and the one that `init` writes.

use crate::common::{Expect, vkarms};
use crate::{Project, each};

/// A wrong result's own command must fail again, in the same words.
fn assert_reproduces(project: &Project, result: &serde_json::Value) {
    let command = shlex::split(result["reproduce"].as_str().unwrap()).unwrap();
    assert_eq!(command[0], "vkarms");
    let printed = project.run(&command[1]).args(&command[2..]).exits(1).stdout;
    assert!(printed.contains(result["failure"].as_str().unwrap()), "{printed}");
}

#[test]
fn the_sample_runs_unchanged() {
    let record = vkarms("bench tests/inputs/block_sum/bench.toml --iterations 2 --json")
        .exits(0)
        .json();
    assert_eq!(each(&record, "arm"), ["serial", "tree", "serial", "tree"]);
    assert_eq!(each(&record, "compiler")[..2], ["naga", "shaderc"]);
    assert_eq!(record["results"][3]["case"]["n"], 1_048_576);
    for result in record["results"].as_array().unwrap() {
        assert!(result["suite"] == "block_sum" && result["p10_us"].is_f64());
    }
    assert_eq!(each(&record, "verdict"), ["reference", "verified", "reference", "verified"]);
}

#[test]
fn a_planted_bug_is_named_and_gets_no_time() {
    let project =
        Project::sample().edit("tree.comp", "= partial[0];", "= partial[0] + uint(gl_WorkGroupID.x >= 3);");
    let record = project
        .run("bench bench.toml --param n=16384 --iterations 2 --json")
        .exits(1)
        .json();
    let [serial, tree] = [0, 1].map(|index| &record["results"][index]);
    assert!(serial["p10_us"].is_f64() && tree["p10_us"].is_null() && tree["verdict"] == "wrong");
    let failure = tree["failure"].as_str().unwrap();
    assert!(failure.starts_with("sums[3] is") && failure.ends_with("61 of 64 elements differ"), "{failure}");

    assert_reproduces(&project, tree);
    for arms in ["tree", "tree,serial"] {
        let record = project
            .run(&format!("verify bench.toml -p n=16384 --json --arms {arms}"))
            .exits(1)
            .json();
        assert_eq!(
            [each(&record, "arm"), each(&record, "verdict")],
            [["serial", "tree"], ["reference", "wrong"]]
        );
    }
}

#[test]
fn a_reference_that_runs_surplus_threads_is_caught_or_if_it_accepts_that_suspected() {
    let project = Project::sample();
    let printed = project.run("verify bench.toml --param n=1024").exits(1).stdout;
    assert!(printed.contains("thread 4 of workgroup 0 (like 59 others) writes `sums[4]`"), "{printed}");
    let project = project.edit("bench.toml", "name = \"serial\"", "name = 'serial'\naccept = ['bounds']");
    let printed = project.run("verify bench.toml --param n=1024").exits(1).stdout;
    assert!(printed.contains(r#""serial.wgsl" runs 64 threads in x, rounded up from 4"#), "{printed}");
}

#[test]
fn a_disagreement_between_compilers_is_reproduced() {
    // The surplus threads' writes are dropped by the driver in one, and clamped onto the last sum in the other.
    let project = Project::sample();
    let record = project
        .run("verify bench.toml -p n=1024 --compiler naga-no-bounds,naga --json")
        .exits(1)
        .json();
    assert_reproduces(&project, &record["results"][1]);
}

#[test]
fn the_examples_are_short_and_run() {
    for (name, size, arms) in [
        ("transpose", "n=50", "naive tiled:tile=8 tiled:tile=16 tiled:tile=32"),
        ("histogram", "n=5000", "global shared global shared"),
        ("blur", "side=37", "direct separable bilinear"),
        ("fragment", "side=37", "compute fragment mixed"),
        ("pyramid", "levels=7", "levels single"),
        ("matvec", "n=256", "bindings:shape=8x8 pointers:shape=8x8"),
    ] {
        let project = Project::copy_of(&format!("docs/examples/{name}"));
        assert!(std::fs::read_to_string(project.path("bench.toml")).unwrap().lines().count() <= 35);
        let record = project
            .run(&format!("bench bench.toml -p {size} --iterations 2 --json"))
            .exits(0)
            .json();
        assert_eq!(each(&record, "arm").join(" "), arms);
        crate::common::assert_checked_inside(&record);
        assert!(!each(&record, "p10_us").contains(&"null".into()));
    }
}

#[test]
fn each_example_rejects_a_broken_kernel() {
    for (name, size, file, from, to, place) in [
        ("transpose", "n=50", "tiled.comp", "tile[x][y];", "tile[y][x];", "transposed[1] is"),
        ("histogram", "n=5000", "histogram.wgsl", "count > 0", "count > 0 && bin != 2", "bins[2] is 0"),
        ("blur", "side=37", "bilinear.comp", "0.0, 1.5", "0.0, 1.0", "blurred[x=0, y=0]"),
        (
            "fragment",
            "side=37",
            "blur.wgsl",
            "blur(uv, VERTICAL)",
            "blur(uv, true)",
            "fragment (naga) is wrong",
        ),
        (
            "fragment",
            "side=37",
            "down.frag",
            "tap <= RADIUS",
            "tap < RADIUS",
            "mixed (naga and shaderc) is wrong",
        ),
        ("pyramid", "levels=7", "single.comp", "corner >> 1", "corner & 1", "mip=5].r is"),
        ("matvec", "n=256", "pointers.comp", "i8vec4", "u8vec4", "y[0] is"),
    ] {
        let project = Project::copy_of(&format!("docs/examples/{name}")).edit(file, from, to);
        let printed = project.run(&format!("verify bench.toml -p {size}")).exits(1).stdout;
        assert!(printed.contains(place), "{printed}");
    }
}

#[test]
fn init_writes_a_sweep_that_ends_in_an_answer_and_overwrites_nothing() {
    let project = Project::new(&[]);
    let init = || vkarms("init").arg(project.path("")).output().unwrap();
    assert!(init().status.success());
    let printed = project
        .run("bench bench.toml -p rows=8 --iterations 6 --cache cold")
        .exits(0)
        .stdout;
    for phrase in ["group", "128", "GB/s", "cold caches", "a CPU driver; their outputs match.\n"] {
        assert!(printed.contains(phrase), "{printed}");
    }
    project.write("tree.wgsl", "mine");
    std::fs::remove_file(project.path("bench.toml")).unwrap();
    assert_eq!(init().status.code(), Some(2));
    assert_eq!(std::fs::read(project.path("tree.wgsl")).unwrap(), b"mine");
    assert!(!project.path("bench.toml").exists());
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let project = Project::sample();
    let text = std::fs::read_to_string(project.path("bench.toml")).unwrap();
    let text = format!("\u{FEFF}{}", text.replace('\n', "\r\n").replace("\"tree.comp\"", r"'.\tree.comp'"));
    project.write("bench.toml", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(
        each(&project.run("verify bench.toml -p n=16384 --json").exits(0).json(), "verdict"),
        ["reference", "verified"]
    );
}
