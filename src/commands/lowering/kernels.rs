//! The kernels that `lowering` studies, and how they are found in WGSL files and in arms' plans.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::plan::{CaseArms, Constants, KernelSource, Language, PipelineRecipe, PlanContext, ShaderFile};
use crate::results::{Lowering, Problem};
use crate::shader::builtin;
use crate::shader::compile::{self, Expanded, SourceEditor};
use crate::shader::tint::declarations;
use crate::shader::twin::TwinFinder;
use crate::{Error, Result};

/// A kernel that has WGSL: one entry point of a user's file, or a built-in kernel.
#[derive(Clone, Debug)]
pub struct WgslKernel {
    /// The built-in kernel's name, or the file's path with any entry point, definitions and constants.
    pub name: String,
    pub recipe: PipelineRecipe,
    /// The kernel's GLSL twin, which shaderc compiles for comparison.
    pub glsl: Option<KernelSource>,
}

impl WgslKernel {
    /// A built-in kernel, whose one name stands for both its WGSL and its GLSL.
    pub fn builtin(name: &str) -> Self {
        let kernel = KernelSource::Builtin(name.into());
        Self { name: name.into(), glsl: Some(kernel.clone()), recipe: kernel.into() }
    }

    /// The kernel that a recipe builds, or `None` if that is a file in another language.
    fn from_recipe(recipe: &PipelineRecipe) -> Option<Self> {
        match &recipe.kernel {
            KernelSource::Builtin(name) => Some(Self::builtin(name)),
            KernelSource::File(file) if compile::language(file) == Some(Language::Wgsl) => {
                Some(Self::from_file(file.clone(), &recipe.constants))
            }
            KernelSource::File(_) => None,
        }
    }

    fn from_file(file: ShaderFile, constants: &Constants) -> Self {
        let mut name = file.path.display().to_string();
        if let Some(entry) = &file.entry {
            name += &format!(" {entry}");
        }
        for (key, value) in file.defines.iter().chain(constants) {
            name += &format!(" {key}={value}");
        }
        let recipe = PipelineRecipe { constants: constants.clone(), ..KernelSource::File(file).into() };
        Self { name, recipe, glsl: None }
    }

    /// The kernel's WGSL, with its imports and definitions expanded. Each file passes through `edit` as it is read.
    pub fn expand(&self, edit: SourceEditor) -> Result<Expanded> {
        match &self.recipe.kernel {
            KernelSource::Builtin(name) => {
                TwinFinder::default().expand(name, &builtin::manifest(name)?, edit)
            }
            KernelSource::File(file) => compile::expand(file, edit),
        }
    }
}

/// Records why a kernel, or one of its builds, is missing. What is merely unsupported counts as skipped.
pub fn record_failure(record: &mut Lowering, error: Error) {
    match error {
        Error::Interrupted => {}
        Error::Unsupported(why) => record.skipped.push(Problem::new(why)),
        other => record.errors.push(Problem::new(other)),
    }
}

/// The kernels with WGSL that the cases' arms run in their timed passes. A kernel may be listed many times.
///
/// An arm without a plan is passed over, but a crash or a timeout while planning goes into the record.
pub fn dispatched_kernels(
    cases: &[CaseArms],
    planning: &PlanContext,
    record: &mut Lowering,
) -> Vec<WgslKernel> {
    let mut kernels = Vec::new();
    for case in cases {
        for id in &case.arms {
            match case.workload.plan(&id.arm, planning) {
                Ok(draft) => {
                    let stages = draft.timed.iter().flat_map(|pass| draft.pipeline(pass).stages());
                    kernels.extend(stages.filter_map(WgslKernel::from_recipe));
                }
                Err(error @ (Error::Crashed(_) | Error::TimedOut(_))) => record_failure(record, error),
                Err(_) => {}
            }
        }
    }
    kernels
}

/// A kernel for each entry point of a WGSL file, or only for the entry point that `file` names.
pub fn entry_points(file: &ShaderFile, constants: &Constants) -> Result<Vec<WgslKernel>> {
    let expanded = compile::expand(file, compile::AS_WRITTEN)?;
    let entries = declarations::scan(&expanded.text).entries;
    if entries.len() == 1 || file.entry.is_some() {
        return Ok(vec![WgslKernel::from_file(file.clone(), constants)]);
    }

    let mut kernels = Vec::new();
    for (entry, _) in entries {
        kernels.push(WgslKernel::from_file(ShaderFile { entry: Some(entry), ..file.clone() }, constants));
    }
    Ok(kernels)
}

/// Makes each GLSL file the twin of the kernels whose WGSL file has the same stem, as `blur.comp` is of `blur.wgsl`.
/// If there is only one file of each kind, the names need not match.
pub fn attach_glsl_twins(kernels: &mut [WgslKernel], twins: &[PathBuf]) -> Result<()> {
    let wgsl_paths: BTreeSet<&PathBuf> = kernels
        .iter()
        .filter_map(|kernel| kernel.recipe.kernel.source())
        .map(|file| &file.path)
        .collect();
    let is_only_pair = wgsl_paths.len() == 1 && twins.len() == 1;

    for twin in twins {
        let mut is_attached = false;
        for kernel in &mut *kernels {
            let Some(wgsl) = kernel.recipe.kernel.source() else { continue };
            if is_only_pair || wgsl.path.file_stem() == twin.file_stem() {
                // The twin gets the WGSL's definitions and include folders.
                let glsl = ShaderFile { path: twin.clone(), entry: None, language: None, ..wgsl.clone() };
                kernel.glsl = Some(KernelSource::File(glsl));
                is_attached = true;
            }
        }
        if !is_attached {
            return Err(Error::Input(format!(
                "{}: it is the twin of no WGSL file here; give both, with the same name before the dot",
                twin.display()
            )));
        }
    }
    Ok(())
}
