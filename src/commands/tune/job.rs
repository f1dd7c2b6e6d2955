//! What stays the same throughout one run of `tune`.

use crate::bench_file::{ArmVariant, BenchFile, Space};
use crate::commands::selection::Selection;
use crate::measure::{ArmBuild, Mode};
use crate::results::Cache;

pub struct TuneJob<'a> {
    pub selection: &'a Selection,
    pub file: &'a BenchFile,
    /// One for each of the record's cases.
    pub spaces: &'a [Space<'a>],
    /// The one that was named.
    pub baseline: Option<ArmVariant>,
    /// How the finalists are timed.
    pub final_mode: Mode,
    pub cache: Cache,
}

impl TuneJob<'_> {
    pub fn entrant(&self, tuned: &ArmVariant) -> ArmBuild {
        ArmBuild::new(&tuned.id, self.selection.toolchains()[0])
    }

    /// A command with these arguments, on this run's data and device.
    pub fn command(&self, command: &str, mut arguments: Vec<String>) -> String {
        if let Some(seed) = self.selection.cases.seed {
            arguments.extend(["--seed".into(), seed.to_string()]);
        }
        if self.cache == Cache::Cold && command == "bench" {
            arguments.push("--cache=cold".into());
        }
        self.selection.command(command, arguments, &self.selection.toolchains()[0])
    }
}
