//! A program that fails, is interrupted or outlives the capture, and one that is no Vulkan program at all.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::common::{Expect, vkarms};
use crate::gpu::Gpu;
use crate::{capture, capturing, program, read};

#[test]
fn what_ran_before_a_crash_is_kept() {
    let program = program(|| {
        let gpu = Gpu::open();
        gpu.add("add", 1, 3);
        std::process::abort();
    });
    let captured = capture("--save out --lift add#3", &program, 2);
    captured.ran("add", 3);
    captured.verifies(captured.named("lifted", "add"));
    assert_eq!([&captured.record["exit_code"], &captured.record["signal"]], [&Value::Null, &json!(6)]);
    assert!(
        captured.said.stdout.contains("was ended by signal 6") && captured.path("out/variants.toml").exists()
    );
    assert!(
        captured
            .then("diff record.json record.json")
            .exits(1)
            .stdout
            .contains("stopped early")
    );
}

#[test]
fn the_exit_code_is_shown_and_recorded() {
    let mut program = program(|| {
        Gpu::open().add("=add\x1b", 1, 1);
        std::process::exit(7);
    });
    // As on most machines, where the loader has to be told of the layer in another way.
    let captured = capture("-o rows.csv", program.env_remove("VK_LAYER_PATH"), 2);
    assert_eq!(captured.record["exit_code"], 7);
    assert!(captured.said.stdout.contains("exited with code 7") && !captured.said.stdout.contains('\x1b'));
    let rows = std::fs::read_to_string(captured.path("rows.csv")).unwrap();
    assert!(rows.contains("name,calls,timed_calls,total_us,") && rows.contains("\n'=add"), "{rows}");
}

/// Runs something, says so, and when its input gives it a line runs something else.
fn two_halves() {
    let gpu = Gpu::open();
    gpu.add("first", 1, 2);
    println!("halfway");
    std::io::stdin().lines().next();
    println!("then {}", gpu.add("second", 2, 2).words()[0]);
}

fn until_halfway(folder: &std::path::Path, program: &Command) -> (Child, impl Read + use<>) {
    let mut command = capturing(folder, "--lift all", program);
    let mut child = command
        .env("TMPDIR", folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap());
    assert!(output.by_ref().lines().any(|line| line.unwrap().contains("halfway")));
    (child, output)
}

#[test]
fn an_interrupted_run_is_kept_and_its_program_is_stopped() {
    let program = program(two_halves);
    let folder = tempfile::tempdir().unwrap();
    let (mut child, _output) = until_halfway(folder.path(), &program);
    let _input = child.stdin.take();
    Command::new("kill").arg(child.id().to_string()).exits(0);
    assert_eq!(child.wait().unwrap().code(), Some(2));
    let record = read(folder.path());
    assert_eq!(
        [&record["stopped"], &record["signal"], &record["pipelines"][0]["timed_calls"]],
        [&json!("interrupted"), &json!(15), &json!(2)]
    );
}

#[test]
fn the_program_runs_on_when_the_capture_is_killed() {
    let program = program(two_halves);
    let folder = tempfile::tempdir().unwrap();
    let (mut child, output) = until_halfway(folder.path(), &program);
    let mut input = child.stdin.take().unwrap();
    child.kill().and_then(|()| child.wait()).unwrap();
    input.write_all(b"\n").unwrap();
    assert_eq!(std::io::read_to_string(output).unwrap(), "then 4\n");
}

#[test]
fn a_program_that_never_used_vulkan_and_bad_flags_get_messages() {
    let captured = capture("", Command::new("echo").arg("hello"), 2);
    captured.said.complains_of(&["echo never used Vulkan"]);
    assert!(captured.said.stdout.starts_with("hello\n"));
    let folder = captured.folder.path();
    for (arguments, phrase) in [
        ("capture -- ./missing", "./missing: cannot run it"),
        ("capture --lift a#0 -- touch ran", "calls counted from 1"),
        ("capture --save record.json -- touch ran", "record.json"),
        ("capture -o a.txt -- touch ran", "cannot tell the format"),
        ("capture touch ran", "--"),
    ] {
        vkarms(arguments)
            .current_dir(folder)
            .env("COLUMNS", "400")
            .exits(2)
            .complains_of(&[phrase]);
    }
    assert!(!folder.join("ran").exists());
}

#[test]
fn a_loader_that_is_too_old_is_named_as_the_cause() {
    let loader = r#"
        use std::ffi::{CStr, c_char};
        unsafe extern "C" fn version(version: *mut u32) -> i32 { unsafe { *version = 1 << 22 | 3 << 12 | 204 }; 0 }
        #[unsafe(no_mangle)]
        unsafe extern "C" fn vkGetInstanceProcAddr(_: usize, name: *const c_char) -> *const () {
            if unsafe { CStr::from_ptr(name) } == c"vkEnumerateInstanceVersion" { version as _ } else { std::ptr::null() }
        }"#;
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("loader.rs"), loader).unwrap();
    let mut rustc = Command::new("rustc");
    rustc
        .args(["--edition=2024", "--crate-type=cdylib", "-o"])
        .arg(folder.path().join("libvulkan.so.1"));
    rustc.arg(folder.path().join("loader.rs")).exits(0);
    let mut command = vkarms("capture --json -- true");
    let record = command
        .env("LD_LIBRARY_PATH", folder.path())
        .env_remove("VK_LAYER_PATH")
        .exits(2)
        .json();
    assert!(
        record["errors"][0]["message"]
            .as_str()
            .unwrap()
            .contains("the Vulkan loader is 1.3.204, and one before 1.3.207")
    );
    assert_eq!(record["pipelines"], json!([]));
}
