//! The options of `lowering`, and the cases and kernels that they select.

use std::collections::HashSet;
use std::path::PathBuf;

use super::inputs::{LoweringInputs, suite_of};
use super::kernels::{self, WgslKernel, record_failure};
use crate::commands::bench::Selection;
use crate::commands::flags::{self, RequestedJobs};
use crate::commands::stats::parse_settings;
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
    /// Compile only this entry point of each WGSL file.
    pub entry: Option<String>,
    /// Definitions for the preprocessor, as NAME or NAME=VALUE.
    pub defines: Vec<String>,
    /// Look for imports in these folders too.
    pub includes: Vec<PathBuf>,
    /// Values of WGSL overrides, as NAME=VALUE.
    pub constants: Vec<String>,
    /// Write the remedies that helped to this file, as a unified diff of the WGSL.
    pub patch: Option<PathBuf>,
    /// Compile only the kernels of these arms. Default: all kernels, of which those of the main arms are timed.
    pub arms: Vec<String>,
    /// Samples of each build. Default: 50; a CPU driver is timed only if this is given.
    pub iterations: Option<u32>,
    /// Compile the kernels, but do not time them.
    pub untimed: bool,
    /// The cases in which built-in kernels are timed.
    pub cases: suites::Options,
    /// The cases of a bench file.
    pub file: bench_file::Options,
    /// The targets to compile for. Kernels are timed if the live device is among them.
    pub targets: Targets,
}

impl Options {
    /// The files that the run reads: those that the options name, and those that a bench file among them names.
    pub(crate) fn input_files(&self) -> Vec<PathBuf> {
        let mut inputs = self.paths.clone();
        for path in self.paths.iter().filter(|path| paths::has_ending(path, "toml")) {
            inputs.extend(bench_file::inputs(path, &self.file.params));
        }
        if let Some(input) = &self.cases.input {
            inputs.push(input.clone());
        }
        if let Some(manifest) = self.targets.manifest() {
            inputs.push(manifest);
        }
        inputs
    }

    /// The arms that the user has added to the built-in suites, to run kernels of their own.
    fn users_arms(&self) -> Vec<String> {
        SUITES.iter().flat_map(|suite| (suite.own_arms)(&self.cases)).collect()
    }

    /// The arms whose kernels are wanted: those of `--arms`, or else the user's own. An empty list wants every kernel.
    fn chosen_arms(&self) -> Vec<String> {
        if self.arms.is_empty() { self.users_arms() } else { self.arms.clone() }
    }

    /// Whether the user's own shaders come with something that runs them, which is a bench file or an added arm.
    pub(super) fn can_run_users_files(&self, inputs: &LoweringInputs) -> bool {
        inputs.bench_file.is_some() || !self.users_arms().is_empty()
    }

    /// The jobs that can run the kernels: the bench file if there is one, and otherwise each kernel's suite.
    pub(super) fn selections(&self, inputs: &LoweringInputs) -> Result<Vec<Selection>> {
        let has_bench_file = inputs.bench_file.is_some();
        let is_needed = |suite: &&Suite| {
            let has_named_kernels = inputs.builtins.iter().any(|kernel| suite_of(kernel) == suite.name);
            let has_users_arms = || !(suite.own_arms)(&self.cases).is_empty();
            !has_bench_file && (has_named_kernels || has_users_arms())
        };
        let suites: Vec<&Suite> = SUITES.iter().copied().filter(is_needed).collect();
        flags::check(&self.cases, &self.file, &RequestedJobs { suites: &suites, has_bench_file })?;

        let mut template = Selection {
            arms: self.chosen_arms(),
            cases: self.cases.clone(),
            file: self.file.clone(),
            device: self.targets.device.clone(),
            ..Selection::default()
        };
        // A kernel is timed in the last case that runs it, which must not be an edge case such as an empty list.
        template.cases.only_typical = true;
        if let Some(path) = &inputs.bench_file {
            return Ok(vec![Selection { suite: Some(path.display().to_string()), ..template }]);
        }
        if inputs.builtins.is_empty() && !self.arms.is_empty() && !self.can_run_users_files(inputs) {
            return Err(Error::Input("--arms needs a bench file or built-in kernels; leave it out".into()));
        }
        template.check_names()?;

        // Each suite gets those of the chosen arms that it has, and is left out if it has none of them.
        let mut selections = Vec::new();
        for suite in suites {
            let known = template.known_arms(suite);
            let mut selection = Selection { suite: Some(suite.name.into()), ..template.clone() };
            selection.arms.retain(|name| known.iter().any(|id| id.answers_to(name)));
            if template.arms.is_empty() || !selection.arms.is_empty() {
                selections.push(selection);
            }
        }
        Ok(selections)
    }

    /// The kernels to build, each with its GLSL twin if it has one. `dispatched` are the kernels that the selected arms
    /// run. A file that cannot be read goes into the record's problems.
    pub(super) fn choose_kernels(
        &self,
        inputs: &LoweringInputs,
        dispatched: &[WgslKernel],
        record: &mut Lowering,
    ) -> Result<Vec<WgslKernel>> {
        let mut kernels: Vec<WgslKernel> =
            inputs.builtins.iter().map(|name| WgslKernel::builtin(name)).collect();
        if inputs.bench_file.is_some() {
            kernels.extend_from_slice(dispatched);
        } else if !self.chosen_arms().is_empty() {
            if self.arms.is_empty() {
                // The arms are the user's own. Built-in kernels prepare their input, but the user is not asking about
                // those.
                kernels.clear();
            } else {
                kernels.retain(|kernel| {
                    dispatched.iter().any(|other| other.recipe.kernel == kernel.recipe.kernel)
                });
            }
            let dispatched_files = dispatched.iter().filter(|kernel| kernel.recipe.kernel.source().is_some());
            kernels.extend(dispatched_files.cloned());
        }
        kernels.extend(self.kernels_in_files(&inputs.wgsl, record)?);

        let mut names = HashSet::new();
        kernels.retain(|kernel| names.insert(kernel.name.clone()));
        kernels::attach_glsl_twins(&mut kernels, &inputs.glsl)?;
        if kernels.is_empty() && record.errors.is_empty() {
            return Err(Error::Input("found no WGSL entry point among these files, kernels and arms".into()));
        }
        Ok(kernels)
    }

    /// A kernel for each entry point of these WGSL files.
    fn kernels_in_files(&self, paths: &[PathBuf], record: &mut Lowering) -> Result<Vec<WgslKernel>> {
        let defines = parse_settings(&self.defines, "-D", Some(""))?;
        let constants = parse_settings(&self.constants, "--spec", None)?;

        let mut kernels = Vec::new();
        for path in paths {
            let file = ShaderFile {
                path: path.clone(),
                entry: self.entry.clone(),
                defines: defines.clone(),
                includes: self.includes.clone(),
                ..ShaderFile::default()
            };
            match kernels::entry_points(&file, &constants) {
                // A file without an entry point is an error only if the user named it. In a folder, it is an import.
                Ok(found) if found.is_empty() && self.paths.contains(path) => {
                    let message =
                        format!("{}: it has no entry point; give a file that imports it", path.display());
                    record.errors.push(Problem::of_file(path.display(), message));
                }
                Ok(found) => kernels.extend(found),
                Err(error) => record_failure(record, error),
            }
        }
        Ok(kernels)
    }
}

/// Makes the cases of all the selections.
pub(super) fn make_cases(selections: &[Selection], harness: &mut Harness) -> Result<Vec<CaseArms>> {
    let mut cases = Vec::new();
    for selection in selections {
        cases.extend(selection.make_cases(harness)?);
    }
    Ok(cases)
}
