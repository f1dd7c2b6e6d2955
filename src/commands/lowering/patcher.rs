//! Carries out `--patch`: measures the chosen remedies together, and writes the patch if every output is still right.
//!
//! The remedies were measured one by one, and the best of several noisy times is biased low. So each kernel is built
//! from the patched files, and is then checked and timed anew against its plain build.

use std::path::Path;

use super::builds::{self, CompiledKernel, KernelBuilds};
use super::config::BuildConfig;
use super::timing::BuildTimer;
use super::{Options, options, patch, statistics};
use crate::commands::bench::Selection;
use crate::commands::recorder::Warnings;
use crate::measure::{Harness, Mode};
use crate::results::{Build, Lowering, Problem};
use crate::shader::Compiler;
use crate::worker::ShaderCompiler;
use crate::{Error, Progress, Result};

/// What is needed to build, check and time the patched kernels.
pub struct Patcher<'t, 'a> {
    pub options: &'t Options,
    /// The jobs that run the kernels.
    pub selections: &'t [Selection],
    /// Without a harness, the patched files are compiled but not run.
    pub harness: Option<&'t mut Harness<'a>>,
    pub compiler: ShaderCompiler<'a>,
    /// Whether the patched kernels are timed, or only checked.
    pub mode: &'t Mode,
    pub warnings: &'t mut Warnings,
    pub progress: &'a dyn Progress,
}

impl Patcher<'_, '_> {
    /// Chooses the patch, gives each kernel that it changes a patched build, and writes the patch to `path` unless one
    /// of those builds is wrong. A failure goes into the record.
    pub fn run(&mut self, path: &Path, kernels: &mut [KernelBuilds], record: &mut Lowering) {
        match self.measure_and_write(path, kernels, record) {
            Ok(()) => {}
            Err(error @ Error::Interrupted) => record.stopped = Some(error.to_string()),
            Err(error) => record.errors.push(Problem::new(error)),
        }
    }

    fn measure_and_write(
        &mut self,
        path: &Path,
        kernels: &mut [KernelBuilds],
        record: &mut Lowering,
    ) -> Result<()> {
        let is_gpu = record.device.as_ref().is_some_and(|device| !device.is_cpu());
        let (rewrite, mut patch) = patch::choose(kernels, is_gpu);
        record.patch = Some(patch.clone());

        // For each kernel that the patch changes: its index, and a pair of builds, the patched and then the plain one.
        let mut indices = Vec::new();
        let mut pairs = Vec::new();
        for (index, built) in kernels.iter().enumerate() {
            let Some(plain) = built.build(BuildConfig::plain(Compiler::Tint)) else { continue };
            if let Some(patched) =
                builds::compile_patched(&mut self.compiler, &built.kernel, plain, &rewrite)?
            {
                let unmeasured_plain = CompiledKernel { record: Build::default(), ..plain.clone() };
                let builds = vec![patched, unmeasured_plain];
                pairs.push(KernelBuilds::new(built.kernel.clone(), builds));
                indices.push(index);
            }
        }
        if !pairs.is_empty() {
            self.measure(&mut pairs, record)?;
        }

        let mut is_any_wrong = false;
        for (index, mut pair) in indices.into_iter().zip(pairs) {
            let patched = pair.builds.swap_remove(0);
            is_any_wrong |= patched.record.is_wrong();
            kernels[index].builds.push(patched);
        }
        if self.progress.cancelled() {
            return Err(Error::Interrupted);
        }
        if !is_any_wrong {
            patch::write(path, &rewrite, kernels, &mut patch)?;
            record.patch = Some(patch);
        }
        Ok(())
    }

    /// Gets the builds' statistics, and runs the builds if there is a harness.
    fn measure(&mut self, kernels: &mut [KernelBuilds], record: &mut Lowering) -> Result<()> {
        statistics::add_rows(&self.options.targets, kernels, record, self.progress)?;
        let Some(harness) = &mut self.harness else { return Ok(()) };
        let cases = options::make_cases(self.selections, harness)?;
        BuildTimer { harness, mode: self.mode, counts_guards: false, record, warnings: self.warnings }
            .run(cases, kernels)
    }
}
