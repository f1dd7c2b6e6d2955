//! `vkarms capture`, on programs that are not ours and on small ones that do what those do not.

mod built;
mod clients;
#[path = "../common/mod.rs"]
mod common;
mod draws;
mod frames;
mod gpu;
mod harm;
mod lifted_draws;
mod lifting;
mod names;
mod passes;
mod safety;
mod saving;
mod sources;
mod submitting;
mod three_draws;
mod webgpu_draws;
mod work;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use self::common::{Expect, Finished, vkarms};

/// Set for the copy of a test that is being captured.
const AS_PROGRAM: &str = "CAPTURED_TEST";

/// The command of a program that is `body`: this very test, run again, which then ends here.
fn program(body: impl FnOnce()) -> Command {
    if std::env::var_os(AS_PROGRAM).is_some() {
        body();
        std::process::exit(0);
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--exact", std::thread::current().name().unwrap(), "--nocapture"])
        .env(AS_PROGRAM, "1");
    command
}

/// Under the validation layer, with synchronization validation. It prints what it finds.
fn validated(mut program: Command) -> Command {
    // Node would load an older C++ library than the layer needs.
    let layers = PathBuf::from(std::env::var_os("VK_LAYER_PATH").unwrap());
    program.env("LD_PRELOAD", layers.join("../../../lib/libstdc++.so.6"));
    program
        .env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
        .env("VK_LAYER_VALIDATE_SYNC", "1");
    program
}

/// One run of `capture`, in a folder of its own.
struct Captured {
    folder: tempfile::TempDir,
    record: Value,
    said: Finished,
}

fn capturing(folder: &Path, flags: &str, program: &Command) -> Command {
    let mut command = vkarms(&format!("capture -o record.json {flags} --"));
    command
        .arg(program.get_program())
        .args(program.get_args())
        .current_dir(folder)
        .env("COLUMNS", "400");
    for (name, value) in program.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command
}

#[track_caller]
fn capture(flags: &str, program: &Command, code: i32) -> Captured {
    let folder = tempfile::tempdir().unwrap();
    let said = capturing(folder.path(), flags, program).exits(code);
    for stream in [&said.stdout, &said.stderr] {
        assert!(!stream.contains("Validation Error") && !stream.contains("VUID"), "{stream:.6000}");
    }
    Captured { record: read(folder.path()), folder, said }
}

/// Captures a program that prints a line about its time and its resident memory, and prints and returns that line.
///
/// If the environment has `variable`, the figures are being measured, so the program first runs with no layer too.
fn capture_long_run(flags: &str, mut program: Command, variable: &str) -> (Captured, String) {
    let line = |said: &str| said.lines().find(|line| line.contains("KiB resident")).unwrap().to_owned();
    if std::env::var_os(variable).is_some() {
        println!("alone:    {}", line(&program.exits(0).stdout));
    }
    let captured = capture(flags, &program, 0);
    let line = line(&captured.said.stdout);
    println!("captured: {line}");
    (captured, line)
}

fn read(folder: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(folder.join("record.json")).unwrap()).unwrap()
}

impl Captured {
    fn list(&self, key: &str) -> &[Value] {
        self.record[key].as_array().unwrap()
    }

    #[track_caller]
    fn named(&self, key: &str, name: &str) -> &Value {
        self.list(key)
            .iter()
            .find(|one| one["name"] == name)
            .unwrap_or_else(|| panic!("no {name} in:\n{}", self.said.stdout))
    }

    /// Asserts that a pipeline had so many calls, and that each was timed.
    #[track_caller]
    fn ran(&self, name: &str, calls: u64) {
        let row = self.named("pipelines", name);
        assert_eq!([&row["calls"], &row["timed_calls"]], [calls; 2], "{name}");
        assert!(row["total_us"].as_f64().unwrap() > 0.0);
    }

    fn path(&self, within: impl AsRef<OsStr>) -> PathBuf {
        self.folder.path().join(within.as_ref())
    }

    fn words(&self, within: &str) -> Vec<u32> {
        bytemuck::pod_collect_to_vec(
            &std::fs::read(self.path(within)).unwrap_or_else(|_| panic!("no {within}: {}", self.said.stdout)),
        )
    }

    /// Runs vkarms in its folder.
    fn then(&self, arguments: &str) -> Command {
        let mut command = vkarms(arguments);
        command.current_dir(self.folder.path()).env("COLUMNS", "400");
        command
    }

    /// Asserts that a lifted dispatch computes what the program did, by the command that the record gives.
    #[track_caller]
    fn verifies(&self, lifted: &Value) {
        let command = lifted["command"].as_str().unwrap_or_else(|| panic!("{lifted}"));
        let result = &self
            .then("verify --json")
            .args(&shlex::split(command).unwrap()[2..])
            .exits(0)
            .json()["results"][0];
        assert_eq!([&result["verdict"], &result["checked_against"]], ["verified", "expect"], "{lifted}");
    }
}
