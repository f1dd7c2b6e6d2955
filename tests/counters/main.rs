//! Hardware counters, through `profile` on a mock GPU that has known ones. `mock/root.rs` says how that works.
#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

#[path = "../common/mod.rs"]
mod common;
mod nvidia;
mod queries;
mod radv;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use common::{Expect, Folder, vkarms};
use serde_json::{Value, json};

/// Profiles an arm of two passes, of 4 workgroups and of 2, whose buffer is restored by a copy.
const PROFILE: &str = "profile tests/inputs/profile/steps/bench.toml --json";

/// The mock's library.
static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("libmock_gpu.so");
    let mut rustc = Command::new("rustc");
    rustc
        .args(["--edition=2024", "--crate-type=cdylib", "--deny=warnings", "-o"])
        .arg(&library);
    rustc
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/counters/mock/root.rs"))
        .exits(0);
    library
});

/// A machine whose one device is lavapipe under the mock's layer.
struct MockGpu {
    /// Holds the layer's manifest and the log. Its `lib` is on the loader's path.
    folder: Folder,
    driver: ash::vk::DriverId,
}

impl MockGpu {
    fn new(driver: ash::vk::DriverId) -> Self {
        let manifest = json!({
            "file_format_version": "1.1.0",
            "layer": {
                "name": "VK_LAYER_VKARMS_mock",
                "type": "GLOBAL",
                "library_path": *LIBRARY,
                "api_version": "1.3.0",
                "implementation_version": "1",
                "description": "known counters",
                "functions": {
                    "vkGetInstanceProcAddr": "mock_instance_function",
                    "vkGetDeviceProcAddr": "mock_device_function",
                },
            },
        });
        Self { folder: Folder::with(&[("mock.json", &manifest.to_string()), ("log", "")]), driver }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Makes the mock's library known by another name.
    fn install(&self, name: &str) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(&*LIBRARY, path).unwrap();
    }

    /// The command that profiles the arm. The validation layer lies above the mock, and so checks how it is used.
    fn profile(&self) -> Command {
        let before = |folder: PathBuf, variable: &str| {
            format!("{}:{}", folder.display(), std::env::var(variable).expect("tools/test sets it"))
        };
        let mut command = vkarms(PROFILE);
        command
            .arg("--validate")
            .env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation:VK_LAYER_VKARMS_mock")
            .env("VK_LAYER_PATH", before(self.path(""), "VK_LAYER_PATH"))
            .env("LD_LIBRARY_PATH", before(self.path("lib"), "LD_LIBRARY_PATH"))
            .env("MOCK_DRIVER", self.driver.as_raw().to_string())
            .env("MOCK_LOG", self.path("log"))
            .env_remove("RADV_PROFILE_PSTATE")
            .env_remove("VKARMS_CUPTI");
        command
    }

    /// The lines of the mock's log.
    fn log(&self) -> Vec<String> {
        self.folder.read("log").lines().map(String::from).collect()
    }
}

/// Runs a profile, and returns the counters of its arm and of the arm's two passes.
#[track_caller]
fn counters(profile: &mut Command) -> [Value; 3] {
    let record = profile.exits(0).json();
    let arm = &record["results"][0];
    assert!(arm["counters"].is_object(), "{} {}", record["conditions"], record["warnings"]);
    [arm, &arm["passes"][0], &arm["passes"][1]].map(|part| part["counters"].clone())
}

/// Asserts that a profile has all but its counters, and that it gives a reason with these phrases in it.
#[track_caller]
fn assert_no_counters(profile: &mut Command, phrases: &[&str]) {
    let record = profile.exits(0).json();
    let arm = &record["results"][0];
    assert_eq!(arm["counters"], Value::Null);
    assert_eq!(arm["lines"][0]["file"], "tests/inputs/profile/steps/add.wgsl");
    let why = record["conditions"]["why_no_counters"].as_str().unwrap();
    for phrase in phrases {
        assert!(why.contains(phrase), "no `{phrase}` in: {why}");
    }
}

#[test]
fn a_device_without_counters_says_so() {
    assert_no_counters(&mut vkarms(PROFILE), &["this device has no hardware counters"]);
}

#[test]
fn the_kernels_with_known_bounds_all_make_the_same_copy() {
    let record = vkarms("verify tests/inputs/profile/bounds/bench.toml -p n=16384 --json")
        .exits(0)
        .json();
    assert_eq!(record["results"].as_array().unwrap().len(), 8);
    common::assert_checked_inside(&record);
}
