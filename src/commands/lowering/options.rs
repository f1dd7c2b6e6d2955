//! What `lowering` is asked, and the cases and kernels that this selects.

use std::path::PathBuf;

use super::subjects::{self, LoweringInputs, WgslKernel, note};
use crate::commands::bench::Selection;
use crate::commands::flags::{self, RequestedJobs};
use crate::commands::stats;
use crate::measure::Harness;
use crate::plan::{CaseArms, ShaderFile};
use crate::results::{Lowering, Problem};
use crate::suites::{SUITES, Suite};
use crate::worker::Targets;
use crate::{Error, Result, bench_file, paths, suites};

/// Which kernels to compile, for which targets, and where to time them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// WGSL files or folders, their GLSL twins, a bench file, or the starts of built-in kernels' names. Default: every
    /// built-in kernel.
    pub paths: Vec<PathBuf>,
    /// Only this entry point of each WGSL file.
    pub entry: Option<String>,
    /// Define a name for the preprocessor.
    pub defines: Vec<String>,
    /// Look for imports in this folder too.
    pub includes: Vec<PathBuf>,
    /// Set a WGSL override.
    pub constants: Vec<String>,
    /// Write the remedies that helped to this file, as a unified diff of the WGSL.
    pub patch: Option<PathBuf>,
    /// Only the kernels of these arms. Default: all kernels, and the main arms' are timed.
    pub arms: Vec<String>,
    /// Samples of each build. Default: 50; a CPU driver is timed only if this is given.
    pub iterations: Option<u32>,
    /// Compile only.
    pub untimed: bool,
    /// The cases in which built-in kernels are timed.
    pub cases: suites::Options,
    /// The cases of a bench file.
    pub file: bench_file::Options,
    /// What to compile for. Kernels are timed if the live device is among them.
    pub targets: Targets,
}

impl Options {
    /// The files that it names, and those that a bench file among them names.
    pub(crate) fn inputs(&self) -> Vec<PathBuf> {
        let mut inputs = self.paths.clone();
        for path in self.paths.iter().filter(|path| paths::has_ending(path, "toml")) {
            inputs.extend(bench_file::inputs(path, &self.file.params));
        }
        inputs.extend(self.cases.input.clone());
        inputs.extend(self.targets.manifest());
        inputs
    }

    fn own_arms(&self) -> Vec<String> {
        SUITES.iter().flat_map(|suite| (suite.own_arms)(&self.cases)).collect()
    }

    /// The arms that narrow the kernels: those named, or else those that the user adds to a suite.
    fn chosen_arms(&self) -> Vec<String> {
        if self.arms.is_empty() { self.own_arms() } else { self.arms.clone() }
    }

    /// Whether the user's own files come with something that runs them.
    pub(super) fn runs_files(&self, named: &LoweringInputs) -> bool {
        named.bench_file.is_some() || !self.own_arms().is_empty()
    }

    /// What could run the named kernels: their suites, and the bench file.
    pub(super) fn selections(&self, named: &LoweringInputs) -> Result<Vec<Selection>> {
        let is_named = |suite: &&Suite| {
            let has_kernels = named.builtins.iter().any(|kernel| subjects::suite_of(kernel) == suite.name);
            named.bench_file.is_none() && (has_kernels || !(suite.own_arms)(&self.cases).is_empty())
        };
        let suites: Vec<&Suite> = SUITES.iter().copied().filter(is_named).collect();
        flags::check(
            &self.cases,
            &self.file,
            &RequestedJobs { suites: &suites, has_bench_file: named.bench_file.is_some() },
        )?;

        let mut any_job = Selection {
            arms: self.chosen_arms(),
            cases: self.cases.clone(),
            file: self.file.clone(),
            device: self.targets.device.clone(),
            ..Selection::default()
        };
        // A kernel is timed in the last case that runs it, which must not be an odd one such as an empty list.
        any_job.cases.only_typical = true;
        if let Some(path) = &named.bench_file {
            return Ok(vec![Selection { suite: Some(path.display().to_string()), ..any_job }]);
        }
        if named.builtins.is_empty() && !self.arms.is_empty() && !self.runs_files(named) {
            return Err(Error::Input("--arms needs a bench file or built-in kernels; leave it out".into()));
        }
        any_job.check_names()?;
        let mut selections = Vec::new();
        for suite in suites {
            let known = any_job.known_arms(suite);
            let mut own = Selection { suite: Some(suite.name.into()), ..any_job.clone() };
            own.arms.retain(|typed| known.iter().any(|id| id.answers_to(typed)));
            if any_job.arms.is_empty() || !own.arms.is_empty() {
                selections.push(own);
            }
        }
        Ok(selections)
    }

    pub(super) fn subjects(
        &self,
        named: &LoweringInputs,
        dispatched: &[WgslKernel],
        record: &mut Lowering,
    ) -> Result<Vec<WgslKernel>> {
        let mut subjects: Vec<_> = named.builtins.iter().map(|name| WgslKernel::builtin(name)).collect();
        if named.bench_file.is_some() {
            subjects.extend_from_slice(dispatched);
        } else if !self.chosen_arms().is_empty() {
            // The built-in kernels that prepare a port's input are not what its author asks about.
            subjects.retain(|subject| {
                !self.arms.is_empty()
                    && dispatched.iter().any(|other| other.recipe.kernel == subject.recipe.kernel)
            });
            subjects.extend(
                dispatched
                    .iter()
                    .filter(|other| other.recipe.kernel.source().is_some())
                    .cloned(),
            );
        }
        let defines = stats::settings(&self.defines, "-D", Some(""))?;
        let constants = stats::settings(&self.constants, "--spec", None)?;
        for path in &named.wgsl {
            let source = ShaderFile {
                path: path.clone(),
                entry: self.entry.clone(),
                defines: defines.clone(),
                includes: self.includes.clone(),
                ..Default::default()
            };
            match subjects::entry_points(&source, &constants) {
                // In a folder, such a file is an import.
                Ok(found) if found.is_empty() && self.paths.contains(path) => {
                    let message = format!("{}: it has no entry point", path.display());
                    record.errors.push(Problem::of_file(path.display(), message));
                }
                Ok(found) => subjects.extend(found),
                Err(error) => note(record, error),
            }
        }
        let mut seen = std::collections::HashSet::new();
        subjects.retain(|subject| seen.insert(subject.name.clone()));
        subjects::pair(&mut subjects, &named.glsl)?;
        if subjects.is_empty() && record.errors.is_empty() {
            return Err(Error::Input("found no WGSL entry point among these files, kernels and arms".into()));
        }
        Ok(subjects)
    }
}

pub(super) fn lineups(selections: &[Selection], harness: &mut Harness) -> Result<Vec<CaseArms>> {
    let mut lineups = Vec::new();
    for selection in selections {
        lineups.extend(selection.lineups(harness)?);
    }
    Ok(lineups)
}
