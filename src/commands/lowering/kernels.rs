//! Which kernels the user's paths and names stand for.

use std::path::{Path, PathBuf};

use crate::paths::has_ending;
use crate::plan::{Constants, KernelSource, Language, PipelineRecipe, ShaderFile};
use crate::results::{Lowering, Problem};
use crate::shader::builtin;
use crate::shader::compile::{self, Expanded, SourceEditor};
use crate::shader::tint::declarations;
use crate::shader::twin::TwinFinder;
use crate::{Error, Result};

/// One kernel that has WGSL.
#[derive(Clone, Debug)]
pub struct WgslKernel {
    pub name: String,
    pub recipe: PipelineRecipe,
    /// What shaderc compiles in its place.
    pub glsl: Option<KernelSource>,
}

impl WgslKernel {
    pub fn builtin(name: &str) -> Self {
        let kernel = KernelSource::Builtin(name.into());
        Self { name: name.into(), glsl: Some(kernel.clone()), recipe: kernel.into() }
    }

    /// The subject that a recipe builds, unless that is a file in another language.
    pub fn of(recipe: &PipelineRecipe) -> Option<Self> {
        match &recipe.kernel {
            KernelSource::Builtin(name) => Some(Self::builtin(name)),
            KernelSource::File(source) => {
                is_wgsl(source).then(|| Self::file(source.clone(), &recipe.constants))
            }
        }
    }

    fn file(source: ShaderFile, constants: &Constants) -> Self {
        let settings = source
            .defines
            .iter()
            .chain(constants)
            .map(|(key, value)| format!("{key}={value}"));
        let words = [source.path.display().to_string()]
            .into_iter()
            .chain(source.entry.clone())
            .chain(settings);
        Self {
            name: words.into_iter().collect::<Vec<_>>().join(" "),
            recipe: PipelineRecipe { constants: constants.clone(), ..KernelSource::File(source).into() },
            glsl: None,
        }
    }

    pub fn wgsl(&self, edit: SourceEditor) -> Result<Expanded> {
        match &self.recipe.kernel {
            KernelSource::Builtin(name) => {
                TwinFinder::default().expand(name, &builtin::manifest(name)?, edit)
            }
            KernelSource::File(source) => compile::expand(source, edit),
        }
    }
}

pub fn suite_of(kernel: &str) -> &str {
    kernel.split('/').next().unwrap_or_default()
}

/// Records why a kernel has no builds.
pub fn note(record: &mut Lowering, error: Error) {
    match error {
        Error::Interrupted => {}
        Error::Unsupported(why) => record.skipped.push(Problem::new(why)),
        other => record.errors.push(Problem::new(other)),
    }
}

fn is_wgsl(source: &ShaderFile) -> bool {
    compile::language(source) == Some(Language::Wgsl)
}

/// The positional arguments, sorted by what they are.
#[derive(Debug, Default)]
pub struct LoweringInputs {
    pub builtins: Vec<String>,
    pub wgsl: Vec<PathBuf>,
    pub glsl: Vec<PathBuf>,
    pub bench_file: Option<PathBuf>,
}

impl LoweringInputs {
    pub fn new(paths: &[PathBuf]) -> Result<Self> {
        let mut named = Self::default();
        let known = builtin::names();
        // The kernels of the harness and of calibration are no arm's.
        let in_suite =
            |name: &&String| crate::suites::SUITES.iter().any(|suite| suite_of(name) == suite.name);
        if paths.is_empty() {
            named.builtins.extend(known.iter().filter(in_suite).cloned());
        }
        for path in paths {
            let start = path.to_string_lossy().replace('\\', "/").to_lowercase();
            let matching: Vec<_> = known
                .iter()
                .filter(|name| name.to_lowercase().starts_with(&start))
                .cloned()
                .collect();
            if path.exists() || matching.is_empty() {
                named.add_path(path)?;
            } else {
                named.builtins.extend(matching);
            }
        }
        Ok(named)
    }

    fn add_path(&mut self, path: &Path) -> Result<()> {
        let language =
            |path: &Path| compile::language(&ShaderFile { path: path.into(), ..ShaderFile::default() });
        let refuse = |why: &str| Err(Error::Input(format!("{}: {why}", path.display())));
        if !path.exists() {
            return refuse("no such file, and no built-in kernel starts so; `vkarms stats` lists those");
        } else if path.is_dir() {
            let before = self.wgsl.len();
            let files = walkdir::WalkDir::new(path)
                .sort_by_file_name()
                .into_iter()
                .flatten()
                .map(walkdir::DirEntry::into_path);
            self.wgsl.extend(files.filter(|file| language(file) == Some(Language::Wgsl)));
            if self.wgsl.len() == before {
                return refuse("holds no .wgsl file");
            }
        } else if has_ending(path, "toml") {
            if self.bench_file.replace(path.into()).is_some() {
                return refuse("give one bench file at a time");
            }
        } else {
            match language(path) {
                Some(Language::Wgsl) => self.wgsl.push(path.into()),
                Some(_) => self.glsl.push(path.into()),
                None => {
                    return refuse(
                        "its name does not tell its language; end it in .wgsl, or .comp for a twin",
                    );
                }
            }
        }
        Ok(())
    }
}

/// One subject for each entry point of a WGSL file, or for the one that `source` names.
pub fn entry_points(source: &ShaderFile, constants: &Constants) -> Result<Vec<WgslKernel>> {
    let entries = declarations::scan(&compile::expand(source, compile::AS_WRITTEN)?.text).entries;
    if entries.len() == 1 || source.entry.is_some() {
        return Ok(vec![WgslKernel::file(source.clone(), constants)]);
    }
    let subject =
        |(entry, _)| WgslKernel::file(ShaderFile { entry: Some(entry), ..source.clone() }, constants);
    Ok(entries.into_iter().map(subject).collect())
}

/// Gives each GLSL file to the WGSL files with its stem, or to the only WGSL file.
pub fn pair(subjects: &mut [WgslKernel], twins: &[PathBuf]) -> Result<()> {
    let source = |subject: &WgslKernel| subject.recipe.kernel.source().cloned();
    let files: std::collections::BTreeSet<_> =
        subjects.iter().filter_map(source).map(|source| source.path).collect();
    for twin in twins {
        let alone = files.len() == 1 && twins.len() == 1;
        let mut paired = false;
        for subject in &mut *subjects {
            if let Some(wgsl) =
                source(subject).filter(|wgsl| alone || wgsl.path.file_stem() == twin.file_stem())
            {
                subject.glsl = Some(KernelSource::File(ShaderFile {
                    path: twin.clone(),
                    entry: None,
                    language: None,
                    ..wgsl
                }));
                paired = true;
            }
        }
        if !paired {
            return Err(Error::Input(format!(
                "{}: it is the twin of no WGSL file here; give both, with the same name before the dot",
                twin.display()
            )));
        }
    }
    Ok(())
}
