//! `vkarms bench FILE.toml` and `vkarms init`.

mod blind;
#[path = "../common/mod.rs"]
mod common;
mod compressed;
mod data;
mod draw_state;
mod draws;
mod examples;
mod features;
mod hazards;
mod images;
mod multisampling;
mod names;
mod ordinary;
mod outliers;
mod pointers;
mod profile;
mod refusals;
mod sampling;
mod stencil;
#[cfg(target_os = "linux")]
mod survival;
mod sweeps;
mod tuning;
mod verdicts;

use std::path::{Path, PathBuf};
use std::process::Command;

use common::Expect;
use serde_json::Value;

/// A folder with a `bench.toml` in it.
struct Project(tempfile::TempDir);

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            project.write(name, text);
        }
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

    /// Runs a command on the bench file, in which every arm must run and be right.
    #[track_caller]
    fn passes(&self, command: &str) -> Value {
        let record = self.run(&format!("{command} bench.toml --json")).exits(0).json();
        assert_eq!(record["skipped"], serde_json::json!([]));
        assert!(!record.to_string().contains("instrumented kernels could not run"), "{record}");
        record
    }

    /// Makes each edit alone, and expects a wrong output (1) or a refusal with its line (2), in these words.
    #[track_caller]
    fn fails(&self, edits: &[(&str, &str, i32, &str)]) {
        let text = std::fs::read_to_string(self.path("bench.toml")).unwrap();
        for &(from, to, code, words) in edits {
            assert!(text.contains(from), "no `{from}`");
            self.write("edited.toml", text.replacen(from, to, 1));
            let common::Finished { stdout, stderr } = self.run("verify edited.toml").exits(code);
            let said = if code == 1 { stdout } else { stderr };
            assert!(
                said.contains(words) && (code == 1 || said.contains("edited.toml:")),
                "no `{words}` in:\n{said}"
            );
        }
    }

    /// The file must verify, and must be wrong with `from` replaced by `to`.
    #[track_caller]
    fn depends_on(&self, from: &str, to: &str) -> &Self {
        assert_eq!(each(&self.passes("verify"), "verdict"), ["verified"]);
        self.fails(&[(from, to, 1, "WRONG")]);
        self
    }

    /// Dawn must give the only arm's output too.
    #[track_caller]
    fn agrees_on_dawn(&self) {
        assert_eq!(each(&self.passes("cross --untimed"), "agree"), ["true"]);
    }

    /// Why Dawn cannot run the only arm.
    #[track_caller]
    fn is_skipped_on_dawn(&self, words: &str) {
        self.run("cross bench.toml --untimed").exits(2).complains_of(&[words, "WebGPU"]);
    }

    /// Why the only arm cannot run.
    #[track_caller]
    fn cannot_run(&self, words: &str) {
        self.run("verify bench.toml").exits(2).complains_of(&["no arm can run", words]);
    }
}

fn glsl(body: &str) -> String {
    format!("#version 450\nlayout(local_size_x = 1) in;\n{body}")
}

fn saved<T: npyz::Deserialize>(project: &Project, name: &str) -> Vec<T> {
    npyz::NpyFile::new(&*std::fs::read(project.path(name)).unwrap())
        .unwrap()
        .into_vec()
        .unwrap()
}

/// One field of every result, as text.
fn each(record: &Value, field: &str) -> Vec<String> {
    let spell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    record["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(|result| spell(&result[field]))
        .collect()
}
