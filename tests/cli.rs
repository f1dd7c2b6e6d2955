//! What every command does with a bad command line, a machine that lacks something, or a reader that leaves.

mod common;

use std::process::Command;

use common::{Expect, vkarms};

/// Each command that needs a live device.
const ON_A_DEVICE: [&str; 7] = [
    "bench",
    "verify sort",
    "run lights --arm A2 --input tests/inputs/scene.json",
    "bench tests/inputs/block_sum/bench.toml",
    "stats",
    "calibrate",
    "cross sort",
];

#[cfg(target_os = "linux")]
#[test]
fn without_a_loader_the_package_is_named() {
    // The system stops at the first library of that name, even an empty one.
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("libvulkan.so.1"), "").unwrap();
    // The installed drivers bring a loader of their own, so the cache is empty too.
    let hidden = ["LD_LIBRARY_PATH", "VKARMS_CACHE"].map(|name| (name, folder.path()));
    let run = |arguments, code| vkarms(arguments).envs(hidden).exits(code);
    for arguments in ON_A_DEVICE {
        run(arguments, 2).complains_of(&["no Vulkan loader", "libvulkan1"]);
    }
    assert!(run("devices", 2).stdout.contains("no Vulkan loader"));
    assert!(run("arms", 0).stdout.contains("A0fix"));
}

#[test]
fn without_a_device_the_remedy_is_named_and_offline_targets_still_work() {
    let run = |arguments, code| vkarms(arguments).env("VK_DRIVER_FILES", "/absent.json").exits(code);
    for arguments in ON_A_DEVICE {
        run(arguments, 2).complains_of(&["no Vulkan 1.1 device", "lavapipe"]);
    }
    let record = run("stats tests/inputs/shaders/private_list.comp --target navi21 --json", 0).json();
    assert_eq!(record["pipelines"][0]["scratch_bytes"], 1024);
}

#[test]
fn a_bad_command_line_names_the_cause_and_prints_no_result() {
    for (arguments, phrases) in [
        ("bench lamps", &["unknown suite `lamps`", "lights, sort, lbvh", ".toml"][..]),
        ("arms lamps", &["unknown suite `lamps`"]),
        ("bench --arms A0,A99", &["unknown arm `A99`", "A0fix", "bitonic"]),
        ("run sort --arm A0", &["unknown arm `A0`", "bitonic"]),
        ("bench tests/inputs/block_sum/bench.toml --arms tere", &["unknown arm `tere`", "serial, tree"]),
        ("bench lights --resolution 0", &["--resolution", "WIDTHxHEIGHT"]),
        ("bench lights --resolution 640x0", &["640x0", "1 to 16384"]),
        ("bench lights --arms A2 --lights 0 --resolution 16384x16384 --shade", &["MiB", "smaller case"]),
        ("bench sort --iterations 0", &["--iterations is 0"]),
        ("bench sort --device voodoo", &["voodoo", "llvmpipe"]),
        ("bench sort --device 9", &["9", "llvmpipe"]),
        ("bench sort --wave 3", &["subgroup", "3"]),
        ("bench sort --compiler gcc", &["gcc", "shaderc"]),
        ("bench --input tests/inputs/scene.json", &["--input needs a suite"]),
        ("bench sort -o results.xls", &["results.xls", ".csv"]),
        ("bench sort -o Cargo.toml/results.json", &["Cargo.toml/results.json"]),
        ("run sort --arm fast --count 8 -o sorted.npy", &["sorted.npy", "end the name in .json"]),
        ("verify sort --save-outputs out", &["--save-outputs is only for bench files", "vkarms run"]),
        ("run sort --arm bitonic --count 4,8", &["takes one case"]),
        ("run tests/inputs/block_sum/bench.toml --arm tree", &["--save-outputs"]),
        ("bench tests/inputs/block_sum/bench.toml --count 8", &["--count is only for", "--param"]),
        ("verify tests/inputs/block_sum/bench.toml --input a.npy", &["--input is only for"]),
        ("cross sort --lights 8", &["--lights is only for the lights suite"]),
        ("bench sort --param n=8", &["--param is only for bench files"]),
        ("completions cmd", &["powershell"]),
    ] {
        let finished = vkarms(arguments).exits(2);
        finished.complains_of(phrases);
        assert_eq!(finished.stdout, "", "{arguments}");
    }
}

/// As after `| head`: both streams go to a pipe whose reader has left.
fn unread(arguments: &str) -> Command {
    let (_, writer) = std::io::pipe().unwrap();
    let mut command = vkarms(arguments);
    command.stdout(writer.try_clone().unwrap()).stderr(writer);
    command
}

#[test]
fn a_closed_pipe_changes_neither_the_exit_code_nor_the_saved_file() {
    for (arguments, code) in [
        ("--help", 0),
        ("arms", 0),
        ("completions bash", 0),
        ("run sort --arm bitonic --count 8 --distribution random", 0),
        ("stats absent.comp", 2),
        ("bench lamps", 2),
        ("bench --frobnicate", 2),
    ] {
        unread(arguments).exits(code);
    }
    let folder = tempfile::tempdir().unwrap();
    unread("verify sort --arms bitonic --count 8 -o saved.csv")
        .current_dir(&folder)
        .exits(0);
    assert!(
        std::fs::read_to_string(folder.path().join("saved.csv"))
            .unwrap()
            .contains("verified")
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error() {
    let full = std::fs::File::create("/dev/full").unwrap();
    vkarms("arms")
        .stdout(full)
        .exits(2)
        .complains_of(&["standard output", "No space"]);
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = vkarms("completions").arg(shell).exits(0).stdout;
        assert!(["calibrate", "max-slowdown"].iter().all(|word| script.contains(word)), "{shell}");
    }
}

#[test]
fn every_command_refuses_a_flag_of_another_job() {
    const FILE: &str = "tests/inputs/block_sum/bench.toml";
    for (arguments, refusal) in [
        ("verify sort --scene clump".into(), "--scene is only for the lights suite"),
        ("bench lights --trace".into(), "--trace is only for the sort suite"),
        ("verify lbvh --values".into(), "--values is only for the sort suite"),
        ("run sort --arm fast --visible bits".into(), "--visible is only for the lights suite"),
        (format!("verify {FILE} --frames 2"), "--frames is only for the sort and lbvh suites"),
        (format!("cross {FILE} --all"), "--all is only for the built-in suites"),
        (format!("lowering {FILE} --count 8"), "--count is only for the sort and lbvh suites"),
        ("lowering sort --lights 8".into(), "--lights is only for the lights suite"),
        ("lowering sort -p n=8".into(), "--param is only for bench files"),
    ] {
        let arguments: String = arguments;
        vkarms(&arguments).exits(2).complains_of(&[refusal, "leave it out"]);
    }
    assert_eq!(
        vkarms("verify sort --arms fast --count 8 --distribution random --all")
            .exits(0)
            .stderr,
        ""
    );
}
