//! The inputs that stay the same throughout one run of `tune`.

use crate::bench_file::{ArmVariant, BenchFile, Space};
use crate::commands::selection::Selection;
use crate::measure::{ArmBuild, Mode};
use crate::results::Cache;

/// The bench file to tune, its spaces, and the conditions under which its candidates run.
pub struct TuneJob<'a> {
    pub selection: &'a Selection,
    pub file: &'a BenchFile,
    /// The candidates of each case, in the order of the record's cases.
    pub spaces: &'a [Space<'a>],
    /// The combination that `--baseline` names.
    pub baseline: Option<ArmVariant>,
    /// How the finalists are timed.
    pub final_mode: Mode,
    pub cache: Cache,
}

impl TuneJob<'_> {
    /// A combination as the harness takes it, built with the run's one compiler.
    pub fn build_of(&self, variant: &ArmVariant) -> ArmBuild {
        ArmBuild::new(&variant.id, self.selection.toolchains()[0])
    }

    /// A command line that runs `vkarms COMMAND ARGUMENTS` on the same data and device as this run.
    pub fn command_line(&self, command: &str, mut arguments: Vec<String>) -> String {
        if let Some(seed) = self.selection.cases.seed {
            arguments.extend(["--seed".into(), seed.to_string()]);
        }
        if self.cache == Cache::Cold && command == "bench" {
            arguments.push("--cache=cold".into());
        }
        self.selection.command_line(command, arguments, &self.selection.toolchains()[0])
    }
}
