//! A shader that crashes, never ends or fills the memory costs its own arm, and what finished is kept.
//! The endless kernels here are safe only because the tests run on a CPU driver.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::common::Expect;
use crate::verdicts::{COUNTING, DOUBLE, assert_says, timed};
use crate::{Project, each};

impl Project {
    fn saved(&self, name: &str) -> Value {
        serde_json::from_slice(&std::fs::read(self.path(name)).unwrap()).unwrap()
    }

    /// The `/proc` folders of the processes that run in this one.
    fn processes(&self) -> Vec<std::path::PathBuf> {
        let here = self.0.path().canonicalize().ok();
        let all = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        all.filter(|process| process.join("cwd").read_link().ok() == here).collect()
    }

    /// Starts a run, and returns once some process has worked for so long that it must be in the endless kernel.
    fn spinning(&self, arguments: &str) -> Child {
        const TICKS: u64 = 400;
        let ticks = |process: &std::path::PathBuf| {
            std::fs::read_to_string(process.join("stat"))
                .ok()?
                .split(' ')
                .nth(13)?
                .parse::<u64>()
                .ok()
        };
        let mut child = self.run(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        while self.processes().iter().filter_map(ticks).max() < Some(TICKS) {
            assert_eq!(child.try_wait().unwrap(), None);
            std::thread::sleep(Duration::from_millis(50));
        }
        child
    }

    /// The program with its address space capped at this many GiB.
    fn capped(&self, gib: u64, arguments: &str) -> Command {
        let mut command = Command::new("sh");
        command
            .arg("-c")
            .arg(format!("ulimit -v {}; exec \"$0\" {arguments}", gib << 20));
        command.arg(env!("CARGO_BIN_EXE_vkarms")).current_dir(self.0.path());
        // Each thread reserves addresses for itself, so the machine's cores must not decide the outcome.
        command.envs([("LP_NUM_THREADS", "2"), ("RAYON_NUM_THREADS", "2")]);
        command
    }
}

#[test]
fn a_compiler_that_crashes_costs_one_arm() {
    let project = Project::faulty();
    project
        .run("verify spec_threads.toml")
        .exits(2)
        .complains_of(&["spec_threads.hlsl", "crashed"]);

    let project = project.edit("past_the_end.toml", "[[arm]]\nname = \"past", CRASHING_ARM);
    let record = project.run("bench past_the_end.toml --json").exits(2).json();
    assert_eq!(
        (each(&record, "arm"), timed(&record)),
        (vec!["double".into(), "past_the_end".into()], vec![true, false])
    );
    assert_says(&record["errors"], &["crashing", "spec_threads.hlsl"]);
}

const CRASHING_ARM: &str = r#"[[arm]]
name = "crashing"
pass = [{ shader = "spec_threads.hlsl", bind = ["o"], groups = 1 }]
[[arm]]
name = "past"#;

#[test]
fn an_expression_too_deep_for_a_compiler_is_named() {
    for terms in [2_000, 200_000] {
        let shader = format!(
            "@group(0) @binding(0) var<storage, read_write> o: array<u32>;
            @compute @workgroup_size(1) fn main() {{ let x = o[1]; o[0] = {}; }}",
            vec!["x"; terms].join("+")
        );
        Project::new(&[("long_sum.wgsl", &shader)])
            .run("lowering long_sum.wgsl")
            .exits(2)
            .complains_of(&["long_sum.wgsl"]);
    }
}

#[test]
fn an_endless_case_times_out_and_the_next_one_runs() {
    let project = Project::faulty();
    let finished = project.run("bench loop.toml -p n=2,60000,3 --timeout 5 -o out.json").exits(2);
    finished.complains_of(&["n=60000, arm spin", "timed out after 5 s"]);
    assert_eq!(timed(&project.saved("out.json")), [true; 2]);
    assert!(project.processes().is_empty());
}

#[test]
fn a_signal_keeps_what_finished_and_leaves_no_child() {
    for signal in [Signal::INT, Signal::TERM] {
        let project = Project::faulty();
        let mut child = project.spinning("bench loop.toml -o out.json");
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(2));
        let record = project.saved("out.json");
        assert_eq!((timed(&record), &record["stopped"]), (vec![true], &"loop n=60000: interrupted".into()));
        assert!(project.processes().is_empty());
    }
}

#[test]
fn an_arm_that_hangs_only_while_it_is_timed_is_found_among_the_others() {
    let launcher =
        format!("{DOUBLE} if (i == 3) {{ {COUNTING} s[0] = s[1] = runs < 10 ? 1 : 60000; s[2] = 1; }}");
    let idle = "}, { shader = 'idle.comp', bind = ['a', 'o', 's'], indirect = 's' }]\n[[arm]]\nname = 'last'";
    let project = Project::of_arms(&[("first", DOUBLE), ("late", &launcher), ("last", DOUBLE)]).edit(
        "bench.toml",
        "}]\n[[arm]]\nname = 'last'",
        idle,
    );
    project.write(
        "idle.comp",
        "#version 450\nlayout(binding = 1) buffer O { uint o[]; }; void main() { atomicOr(o[0], 0); }",
    );
    let record = project
        .run("bench bench.toml --iterations 20 --timeout 4 --json")
        .exits(2)
        .json();
    assert_eq!((each(&record, "arm"), timed(&record)), (vec!["first".into(), "last".into()], vec![true; 2]));
    assert_says(&record["errors"], &["late", "timed out"]);
}

#[test]
fn arms_share_their_buffers_and_a_case_that_cannot_fit_is_refused() {
    // Copies of their own would take 4 GiB.
    let project = Project::faulty();
    let copies = (0..64).map(|copy| copy.to_string()).collect::<Vec<_>>().join(",");
    let project = project.edit("identical.toml", "\"n / 4\"", "256").edit(
        "identical.toml",
        "output = true",
        "output = true, fill = 'zero'",
    );
    let arguments = format!("bench identical.toml -p n=8388608 -p copy={copies} --iterations 1 --json");
    assert_eq!(timed(&project.capped(2, &arguments).exits(0).json()), [true; 64]);

    let project = Project::faulty()
        .edit("identical.toml", "[buffers]", "[buffers]\ns = { type = 'f32', count = 'n' }")
        .edit(
            "identical.toml",
            "pass = [",
            "pass = [{ shader = 'identical.comp', bind = ['a', 's'], groups = 1 }, ",
        );
    let arguments = format!("bench identical.toml -p n=8388608 -p copy={copies}");
    project
        .capped(2, &arguments)
        .exits(2)
        .complains_of(&["the case needs", "fewer arms"]);
}

#[test]
fn a_search_takes_fewer_at_a_time_if_they_do_not_fit_together() {
    // Each has 384 MiB of scratch, so the cap has room for a few, and none for a batch of eight.
    let scratch = ["s", "t", "u"]
        .map(|name| format!("{name} = {{ type = 'u32', count = '2 ** 25' }}"))
        .join("\n");
    let passes = ["s", "t", "u"]
        .map(|name| format!("{{ shader = 'identical.comp', bind = ['a', '{name}'], groups = 1 }}, "));
    let project = Project::faulty()
        .edit("identical.toml", "[buffers]", &format!("[buffers]\n{scratch}"))
        .edit("identical.toml", "pass = [", &format!("pass = [{}", passes.concat()));
    let record = project
        .capped(4, "tune identical.toml -p n=1024 --iterations 1 --trials 64 --json")
        .exits(0)
        .json();
    assert_eq!(record["search"]["tried"], 8);
    assert!(!record["search"].to_string().contains("\"failed\""), "{}", record["search"]);
    assert!((2..8).contains(&timed(&record).len()) && record["search"]["best"][0]["result"].is_u64());
}

#[test]
fn an_output_never_replaces_an_input() {
    let project = Project::of_arms(&[("right", DOUBLE)]);
    project.run("bench bench.toml -o old.json").exits(0);
    std::os::unix::fs::symlink("bench.toml", project.path("link.md")).unwrap();
    std::fs::copy(project.path("old.json"), project.path("scene.json")).unwrap();
    let before = project.saved("old.json");
    for command in [
        "bench bench.toml -o link.md",
        "bench lights --input scene.json -o ./scene.json",
        "diff old.json scene.json -o old.json",
    ] {
        let mut command = crate::common::vkarms(command);
        command
            .current_dir(project.0.path())
            .exits(2)
            .complains_of(&["so it is not replaced"]);
    }
    assert_eq!([project.saved("old.json"), project.saved("scene.json")], [before.clone(), before]);
}

#[test]
fn one_output_that_cannot_be_written_does_not_lose_the_others() {
    let project = Project::faulty();
    std::fs::create_dir(project.path("gone")).unwrap();
    let mut child = project.spinning("bench loop.toml -o gone/first.json -o second.json");
    std::fs::remove_dir(project.path("gone")).unwrap();
    project.write("gone", "a file now");
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(2));
    assert_eq!(timed(&project.saved("second.json")), [true]);
}
