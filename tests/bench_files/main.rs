//! `vkarms bench FILE.toml` and `vkarms init`.

#[path = "../common/mod.rs"]
mod common;
mod examples;
mod features;
mod refusals;
#[cfg(target_os = "linux")]
mod survival;
mod verdicts;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

/// A folder with a `bench.toml` in it.
struct Project(tempfile::TempDir);

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    /// A copy of a folder of the checkout.
    fn copy_of(folder: &str) -> Self {
        let project = Self::new(&[]);
        for file in Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).read_dir().unwrap().flatten() {
            std::fs::copy(file.path(), project.0.path().join(file.file_name())).unwrap();
        }
        project
    }

    fn sample() -> Self {
        Self::copy_of("tests/inputs/block_sum")
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    #[track_caller]
    fn edit(self, name: &str, from: &str, to: &str) -> Self {
        let text = std::fs::read_to_string(self.path(name)).unwrap();
        assert!(text.contains(from), "no `{from}` in {name}");
        self.write(name, text.replacen(from, to, 1));
        self
    }

    /// The program under the validation layer, run from this folder.
    fn run(&self, arguments: &str) -> Command {
        let mut command = common::validated(arguments, 8);
        command.current_dir(self.0.path());
        command
    }
}

/// One field of every result, as text.
fn each(record: &Value, field: &str) -> Vec<String> {
    let spell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    record["results"].as_array().unwrap().iter().map(|result| spell(&result[field])).collect()
}
