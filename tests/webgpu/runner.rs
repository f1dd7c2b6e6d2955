//! What happens when node is missing or misbehaves.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use crate::common::{Expect, vkarms};
use crate::{SMALL_LIGHTS, list, write};

fn cross() -> Command {
    vkarms(&format!("cross {SMALL_LIGHTS} --arms A0,A2 --iterations 2 --json"))
}

fn script(path: PathBuf, body: &str) -> PathBuf {
    let path = write(path, format!("#!/bin/sh\n{body}\n"));
    std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
    path
}

/// Runs `cross` with a node that does `body` in the runner's place.
#[track_caller]
fn survives(mut cross: Command, body: &str, phrases: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    let node =
        script(folder.path().join("node"), &format!("[ \"$1\" = --version ] && exec node --version\n{body}"));
    keeps_native_results(cross.env("VKARMS_NODE", node), phrases);
}

#[track_caller]
fn keeps_native_results(cross: &mut Command, phrases: &[&str]) {
    let finished = cross.exits(2);
    finished.complains_of(phrases);
    let record = finished.json();
    assert_eq!(list(&record["results"]).len(), 2);
    assert!(
        list(&record["results"])
            .iter()
            .all(|result| result["native"]["p10_us"].is_f64() && result["agree"].is_null())
    );
}

#[test]
fn no_node() {
    keeps_native_results(
        cross().env("PATH", "").env_remove("VKARMS_NODE"),
        &["cannot find `node`", "Node.js 20"],
    );
}

#[test]
fn no_adapter() {
    survives(cross(), "VK_DRIVER_FILES=/no/driver.json exec node \"$@\"", &["Dawn found no adapter"]);
}

#[test]
fn a_runner_that_dies_after_it_has_started() {
    // Only the first request, which opens the device, reaches the real runner.
    let body = "head -n 1 | node \"$@\"; echo 'last words' >&2; exit 3";
    survives(cross(), body, &["the Dawn runner died", "while loading a plan", "last words"]);
}

#[test]
fn a_runner_that_hangs() {
    let mut cross = cross();
    cross.env("VKARMS_DAWN_TIMEOUT", "0.3");
    survives(cross, "exec sleep 600", &["no answer for 0.3 s", "VKARMS_DAWN_TIMEOUT"]);
}

#[test]
fn dawn_is_fetched_once_and_a_failed_fetch_leaves_nothing() {
    let cache = tempfile::tempdir().unwrap();
    let tools = tempfile::tempdir().unwrap();
    let path = format!("{}:{}", tools.path().display(), std::env::var("PATH").unwrap());
    let cross = || {
        let mut command = cross();
        command.env("VKARMS_CACHE", cache.path()).env("PATH", &path);
        command
    };
    script(tools.path().join("npm"), "echo 'no network' >&2; exit 1");
    keeps_native_results(&mut cross(), &["cannot fetch Dawn", "no network"]);
    assert_eq!(std::fs::read_dir(&cache).unwrap().count(), 0);

    // This npm installs the copy that the other tests use.
    let installed = format!("{}/webgpu-*/node_modules", std::env::var("VKARMS_CACHE").unwrap());
    script(tools.path().join("npm"), &format!("test -f package-lock.json && ln -s {installed} ."));
    cross().exits(0).complains_of(&["Fetching Dawn"]);
    assert!(!cross().exits(0).stderr.contains("Fetching"));
}
