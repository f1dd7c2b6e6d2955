//! Runs the program as a user would, on the drivers that `tools/test` sets up.
#![allow(dead_code, reason = "each test program uses its own share of these")]

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

/// The program with these space-separated arguments, run from the root of the checkout.
pub fn vkarms(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_vkarms"));
    command
        .args(arguments.split_whitespace())
        .current_dir(env!("CARGO_MANIFEST_DIR"));
    command
}

/// The same under the validation layer, with synchronization validation, at one subgroup size.
/// Any message from the layer makes the program exit 2.
pub fn validated(arguments: &str, subgroup_size: u32) -> Command {
    let mut command = vkarms(arguments);
    command
        .arg("--validate")
        .env("LP_NATIVE_VECTOR_WIDTH", (subgroup_size * 32).to_string());
    command
}

/// The subgroup sizes at which lavapipe computes correctly on this CPU.
pub fn subgroup_sizes() -> Vec<u32> {
    #[cfg(target_arch = "x86_64")]
    if std::arch::is_x86_feature_detected!("avx512f") {
        return vec![4, 8, 16];
    }
    vec![4, 8]
}

/// The manifest of a driver of Debian 12's Mesa 22.3: `radeon` or `lvp`.
pub fn old_mesa_manifest(driver: &str) -> PathBuf {
    let folder = std::env::var_os("OLD_MESA").expect("tools/test sets OLD_MESA");
    Path::new(&folder).join(format!("{driver}_icd.json"))
}

pub trait OldMesa {
    /// Compiles for AMD targets on the null device of Debian 12's RADV, in place of the drivers of `drivers install`.
    fn on_old_mesa(&mut self) -> &mut Self;
}

impl OldMesa for Command {
    fn on_old_mesa(&mut self) -> &mut Self {
        self.env("VKARMS_RADV_ICD", old_mesa_manifest("radeon"))
    }
}

pub fn input(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/inputs").join(name)
}

/// A NumPy file, from the Python of each field of its header.
pub fn npy(descr: &str, order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

/// Asserts that every arm of a record was checked for hazards, with nothing left out, and takes nothing from earlier runs.
#[track_caller]
pub fn assert_checked_inside(record: &Value) {
    for result in record["results"].as_array().unwrap() {
        let found = [&result["coverage"]["unchecked"], &result["hazards"], &result["leftovers"]];
        assert_eq!(serde_json::json!(found), serde_json::json!([[], [], null]), "{}", result["arm"]);
    }
}

pub struct Finished {
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{}", self.stdout))
    }

    /// Asserts that standard error holds each of these.
    #[track_caller]
    pub fn complains_of(&self, phrases: &[&str]) {
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "no `{phrase}` in:\n{}", self.stderr);
        }
    }
}

pub trait Expect {
    /// Runs it and asserts its exit code.
    fn exits(&mut self, code: i32) -> Finished;
}

impl Expect for Command {
    #[track_caller]
    fn exits(&mut self, code: i32) -> Finished {
        let output = self.output().expect("the program starts");
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(code), "{self:?}\n{stderr}\n{stdout:.4000}");
        Finished { stdout, stderr }
    }
}

/// A temporary folder of files, in which the program runs.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            folder.write(name, text);
        }
        folder
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path().join(name)).unwrap()
    }

    pub fn vkarms(&self, arguments: &str) -> Command {
        let mut command = vkarms(arguments);
        command.current_dir(self.path());
        command
    }
}
