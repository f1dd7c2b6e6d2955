//! What `lowering` is asked, and the cases and kernels that this selects.

use std::path::PathBuf;

use super::note;
use super::subjects::{self, Named, Subject};
use crate::commands::bench::Selection;
use crate::commands::stats;
use crate::plan::Source;
use crate::results::Lowering;
use crate::suites::sort::Distribution;
use crate::worker::Targets;
use crate::{Error, Result, bench_file, paths, suites};

/// Which kernels to compile, for which targets, and where to time them.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "lowering")]
#[non_exhaustive]
pub struct Options {
    /// WGSL files or folders, their GLSL twins, a bench file, or the starts of built-in kernels'
    /// names [default: every built-in kernel]
    #[arg(value_name = "PATH|KERNEL")]
    pub paths: Vec<PathBuf>,
    /// Only this entry point of each WGSL file
    #[arg(long, value_name = "NAME")]
    pub entry: Option<String>,
    /// Define a name for the preprocessor; may be repeated
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]")]
    pub defines: Vec<String>,
    /// Look for imports in this folder too; may be repeated
    #[arg(short = 'I', long = "include", value_name = "FOLDER")]
    pub includes: Vec<PathBuf>,
    /// Set a WGSL override; may be repeated
    #[arg(long = "spec", value_name = "NAME=VALUE")]
    pub constants: Vec<String>,
    /// Write the remedies that helped to this file, as a unified diff of the WGSL
    #[arg(long, value_name = "FILE")]
    pub patch: Option<PathBuf>,
    /// Only the kernels of these arms [default: all kernels, and the main arms' are timed]
    #[arg(long, value_delimiter = ',', value_name = "A,B", help_heading = "Timing")]
    pub arms: Vec<String>,
    /// Samples of each build [default: 50; a CPU driver is timed only if this is given]
    #[arg(long, value_name = "N", help_heading = "Timing")]
    pub iterations: Option<u32>,
    /// Compile only
    #[arg(long, conflicts_with = "iterations", help_heading = "Timing")]
    pub untimed: bool,
    /// The cases in which built-in kernels are timed.
    #[command(flatten)]
    pub cases: suites::Options,
    /// The cases of a bench file.
    #[command(flatten)]
    pub file: bench_file::Options,
    /// What to compile for. Kernels are timed if the live device is among them.
    #[command(flatten)]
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

    /// The arms that narrow the kernels: those named, or else those of `--kernels`.
    fn chosen_arms(&self) -> Vec<String> {
        if self.arms.is_empty() { self.cases.lights.own_arms() } else { self.arms.clone() }
    }

    /// Whether the user's own files come with something that runs them.
    pub(super) fn runs_files(&self, named: &Named) -> bool {
        named.bench_file.is_some() || !self.cases.lights.own_arms().is_empty()
    }

    /// What could run the named kernels: their suites, and the bench file.
    pub(super) fn selections(&self, named: &Named) -> Result<Vec<Selection>> {
        let mut cases = self.cases.clone();
        // The last of all the distributions is the empty one.
        if cases.input.is_none() && cases.sort.distribution.is_empty() && cases.sort.frames.is_none() {
            cases.sort.distribution.push(Distribution::Random);
        }
        let selection = |suite: String| Selection {
            suite: Some(suite),
            arms: self.chosen_arms(),
            cases: cases.clone(),
            file: self.file.clone(),
            device: self.targets.device.clone(),
            ..Selection::default()
        };
        if let Some(path) = &named.bench_file {
            return Ok(vec![selection(path.display().to_string())]);
        }
        if named.builtins.is_empty() && !self.arms.is_empty() && !self.runs_files(named) {
            return Err(Error::Input("--arms needs a bench file or built-in kernels; leave it out".into()));
        }
        Selection { suite: None, ..selection(String::new()) }.check_names()?;
        let mut selections = Vec::new();
        for suite in suites::SUITES {
            let mut own = selection(suite.name.into());
            let (ports, takes_any) = (own.own_arms_of(suite), own.arms.is_empty());
            let known = Vec::from_iter(
                (suite.arms)().iter().map(|arm| arm.name).chain(ports.iter().map(String::as_str)),
            );
            own.arms.retain(|name| known.iter().any(|arm| arm.eq_ignore_ascii_case(name.trim())));
            let wanted = !ports.is_empty()
                || named.builtins.iter().any(|kernel| subjects::suite_of(kernel) == suite.name);
            selections.extend((wanted && own.arms.is_empty() == takes_any).then_some(own));
        }
        Ok(selections)
    }

    pub(super) fn subjects(
        &self,
        named: &Named,
        dispatched: &[Subject],
        record: &mut Lowering,
    ) -> Result<Vec<Subject>> {
        let mut subjects: Vec<_> = named.builtins.iter().map(|name| Subject::builtin(name)).collect();
        if named.bench_file.is_some() {
            subjects.extend_from_slice(dispatched);
        } else if !self.chosen_arms().is_empty() {
            // The built-in kernels that mark a port's visible lights are not what its author asks about.
            subjects.retain(|subject| {
                !self.arms.is_empty()
                    && dispatched.iter().any(|other| other.recipe.kernel == subject.recipe.kernel)
            });
            subjects
                .extend(dispatched.iter().filter(|other| other.recipe.kernel.source().is_some()).cloned());
        }
        let (defines, constants) = (
            stats::settings(&self.defines, "-D", Some(""))?,
            stats::settings(&self.constants, "--spec", None)?,
        );
        for path in &named.wgsl {
            let source = Source {
                path: path.clone(),
                entry: self.entry.clone(),
                defines: defines.clone(),
                includes: self.includes.clone(),
                ..Default::default()
            };
            match subjects::entry_points(&source, &constants) {
                // In a folder, such a file is an import.
                Ok(found) if found.is_empty() && self.paths.contains(path) => {
                    record.errors.push(format!("{}: it has no entry point", path.display()));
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
