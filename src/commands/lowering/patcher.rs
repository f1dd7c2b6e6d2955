//! Puts a patch to the trial that each remedy had, and writes it if it passes.

use std::path::Path;

use super::builds::{self, CompiledKernel};
use super::timing::{BuildTimer, KernelBuilds};
use super::{Options, options, patch, statistics};
use crate::commands::bench::Selection;
use crate::commands::recorder::Warnings;
use crate::measure::{Harness, Mode};
use crate::results::{Build, Lowering};
use crate::shader::Compiler;
use crate::worker::ShaderCompiler;
use crate::{Error, Progress, Result};

pub struct Patcher<'t, 'a> {
    pub options: &'t Options,
    pub selections: &'t [Selection],
    /// With none, the patched files are compiled but not run.
    pub harness: Option<&'t mut Harness<'a>>,
    pub shaders: ShaderCompiler<'a>,
    pub mode: &'t Mode,
    pub warnings: &'t mut Warnings,
    pub progress: &'a dyn Progress,
}

impl Patcher<'_, '_> {
    /// Remedies were measured one by one, and the best of noisy times is flattered. So each kernel is built from the
    /// patched files, checked and timed anew. The patch is written unless one of them is wrong.
    pub fn run(&mut self, path: &Path, studied: &mut [KernelBuilds], record: &mut Lowering) -> Result<()> {
        let (rewrite, mut chosen) =
            patch::choose(studied, record.device.as_ref().is_some_and(|it| !it.is_cpu()));
        record.patch = Some(chosen.clone());
        let mut places = Vec::new();
        let mut pairs = Vec::new();
        for (place, kernel) in studied.iter().enumerate() {
            let Some(plain) = kernel.build(Compiler::Tint.into()) else { continue };
            if let Some(patched) = builds::patched(&mut self.shaders, &kernel.subject, plain, &rewrite)? {
                let builds = vec![patched, CompiledKernel { record: Build::default(), ..plain.clone() }];
                pairs.push(KernelBuilds { subject: kernel.subject.clone(), builds, timed_in: None });
                places.push(place);
            }
        }
        if !pairs.is_empty() {
            statistics::add(&self.options.targets, &mut pairs, record, self.progress)?;
            if let Some(harness) = &mut self.harness {
                let lineups = options::lineups(self.selections, harness)?;
                BuildTimer { harness, mode: self.mode, record, warnings: self.warnings }
                    .run(lineups, &mut pairs)?;
            }
        }
        let is_wrong = pairs.iter().any(|pair| pair.builds[0].record.is_wrong());
        for (place, mut pair) in places.into_iter().zip(pairs) {
            studied[place].builds.push(pair.builds.swap_remove(0));
        }
        if self.progress.cancelled() {
            return Err(Error::Interrupted);
        } else if !is_wrong {
            patch::write(path, &rewrite, studied, &mut chosen)?;
            record.patch = Some(chosen);
        }
        Ok(())
    }
}
