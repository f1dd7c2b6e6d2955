//! Tries a bench file's SPIR-V binaries in a worker first. No compiler of ours has checked them, and a
//! driver that crashes on one would take the harness's process with it.

use std::path::PathBuf;

use super::protocol::{File, Job, Label, Outcome, Work};
use super::{Targets, pool};
use crate::bench::Selection;
use crate::bench_file::{self, Variant};
use crate::plan::Language;
use crate::shader::compile;
use crate::{Error, Progress, Result};

/// Fails if the driver crashes or hangs on one. Any other trouble is left for the harness to report.
pub fn try_binaries(selection: &Selection, worker: Option<PathBuf>, progress: &dyn Progress) -> Result<()> {
    let Some(path) = selection.bench_file() else { return Ok(()) };
    let is_binary = |kernel: &Variant| compile::language(&kernel.source) == Some(Language::Spirv);
    let job = |Variant { source, constants, subgroup_size }| Job {
        label: Label { path: source.path.display().to_string(), ..Label::default() },
        work: Work::File(File { source, constants, ..File::default() }),
        subgroup_size: subgroup_size.or(selection.device.wave),
    };
    let jobs: Vec<_> =
        bench_file::kernels(path, &selection.file)?.into_iter().filter(is_binary).map(job).collect();
    if jobs.is_empty() {
        return Ok(());
    }
    let targets = Targets { device: selection.device.clone(), worker, ..Targets::default() };
    let answers =
        pool::run(&jobs, &targets, None, progress)?.targets.into_iter().flat_map(|(.., answers)| answers);
    answers.flat_map(|answer| answer.outcomes).try_for_each(|(_, outcome)| match outcome {
        Outcome::Died(how) => Err(Error::Input(how)),
        _ => Ok(()),
    })
}
