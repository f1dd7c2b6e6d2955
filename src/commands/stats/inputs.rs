//! From the paths and flags that were given to a list of jobs.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use globset::{GlobSet, GlobSetBuilder};
use indexmap::IndexSet;

use super::Options;
use super::jobs::{StageSource, StatsJob};
use crate::bench_file::variant_list::{self, ListedVariant};
use crate::paths::{absolute, common_folder, has_ending, tidy};
use crate::plan::{KernelSource, Language, PipelineRecipe, ShaderFile};
use crate::results::{Problem, Stats, source_of};
use crate::shader::compile;
use crate::shader::{self, CompileRequest, Toolchain, builtin};
use crate::{Error, Result};

/// `calibrate` reports on its own probes, which only NVIDIA can compile.
const PROBES: &str = "calibrate/";

/// A path that cannot be read is added to the record's errors, and the others go on.
pub fn jobs(options: &Options, record: &mut Stats) -> Result<Vec<StatsJob>> {
    let preprocess = options.preprocess.as_deref().map(|command| {
        let words = shlex::split(command).filter(|words| !words.is_empty());
        words.ok_or_else(|| Error::Input(format!("--preprocess `{command}` is no command; check its quotes")))
    });
    let source = ShaderFile {
        path: PathBuf::new(),
        text: None,
        language: options.language,
        stage: options.stage,
        prefers_stage: false,
        entry: options.entry.clone(),
        defines: settings(&options.defines, "-D", Some(""))?,
        includes: options.includes.clone(),
    };
    let template = CompileRequest {
        shared_constants: settings(&options.constants, "--spec", None)?,
        preprocess: preprocess.transpose()?.unwrap_or_default(),
        ..CompileRequest::default()
    };
    let toolchains =
        if options.compilers.is_empty() { vec![Toolchain::default()] } else { options.compilers.clone() };
    let mut list = JobListBuilder {
        options,
        source,
        template,
        toolchains,
        excluded: globs(&options.exclude)?,
        seen: HashSet::new(),
        jobs: Vec::new(),
        skipped: Vec::new(),
        applied: HashSet::new(),
    };
    if options.paths.is_empty() {
        list.add_builtins(builtins(Path::new("")))?;
    }
    let (kernels, paths): (Vec<_>, Vec<_>) = options
        .paths
        .iter()
        .cloned()
        .partition(|path| !path.exists() && !builtins(path).is_empty());
    if !kernels.is_empty() {
        list.add_builtins(kernels.iter().flat_map(|path| builtins(path)).collect())?;
    }
    // Rows are known by their paths from there, so that two checkouts give the same names.
    let base = common_folder(&paths);
    for path in &paths {
        let mut fail = |path: &Path, error: Error| {
            record.errors.push(Problem::of_file(path.display(), error));
        };
        match std::fs::metadata(path) {
            Err(error) => fail(path, Error::io(path)(error)),
            Ok(metadata) if metadata.is_dir() => list.add_folder(path, &base, &mut fail),
            Ok(_) if has_ending(path, "toml") => {
                list.add_variants(path, &base).unwrap_or_else(|error| fail(path, error));
            }
            Ok(_) => list.add_path(path, &base, None),
        }
    }
    if let Some(setting) = options
        .params
        .iter()
        .find(|setting| !list.applied.contains(*setting) && record.errors.is_empty())
    {
        return Err(Error::Input(format!(
            "--param {setting}: no bench file here has such a parameter; for a shader, use -D or --spec"
        )));
    }
    record.skipped = list.skipped;
    Ok(list.jobs)
}

/// The built-in kernels of a suite, the variants of one source, or one variant.
fn builtins(wanted: &Path) -> IndexSet<String> {
    let is_wanted = |name: &String| Path::new(name).starts_with(wanted) || wanted == source_of(name);
    builtin::names()
        .into_iter()
        .filter(|name| !name.starts_with(PROBES) && is_wanted(name))
        .collect()
}

/// What was asked for and had no effect, which is most likely a typing mistake.
pub fn unused(options: &Options, applied: &HashSet<String>, record: &Stats) -> Vec<Problem> {
    if record.pipelines.is_empty() {
        let paths = options
            .paths
            .iter()
            .map(|path| path.display().to_string())
            .collect::<Vec<_>>()
            .join(", ");
        let remedy = "see --language and --entry, and that --exclude leaves some";
        let remedy = record.skipped.first().map_or(remedy.into(), |skipped| skipped.message.clone());
        return vec![Problem::of_file(paths.clone(), format!("{paths}: no shader was found; {remedy}"))];
    }
    let known: IndexSet<_> = record.pipelines.iter().flat_map(|row| row.default_constants.keys()).collect();
    let known: Vec<_> = known.into_iter().take(20).map(String::as_str).collect();
    let known = if known.is_empty() { "none".into() } else { known.join(", ") };
    let keys = settings(&options.constants, "--spec", None).unwrap_or_default().into_keys();
    let message =
        |key| format!("--spec {key}: no shader has such a constant or override; those not set are {known}");
    keys.filter(|key| !applied.contains(key))
        .map(|key| Problem::of_file("--spec", message(key)))
        .collect()
}

/// A path, an entry point and a compiler.
type StageName = (String, Option<String>, Toolchain);

struct JobListBuilder<'a> {
    options: &'a Options,
    /// What the command line says of every file.
    source: ShaderFile,
    template: CompileRequest,
    toolchains: Vec<Toolchain>,
    excluded: GlobSet,
    /// Each job's parts, and its variant.
    seen: HashSet<(Vec<StageName>, Option<String>)>,
    jobs: Vec<StatsJob>,
    skipped: Vec<Problem>,
    /// The settings of `--param` that some bench file has a parameter for.
    applied: HashSet<String>,
}

impl JobListBuilder<'_> {
    fn add_builtins(&mut self, names: IndexSet<String>) -> Result<()> {
        if self.source != ShaderFile::default() || !self.template.preprocess.is_empty() {
            let flags = "-D, -I, --stage, --entry, --language and --preprocess";
            return Err(Error::Input(format!(
                "{flags} do not apply to the built-in kernels; give a file or folder"
            )));
        }
        for name in names {
            if Path::new(&name).ancestors().any(|part| self.is_excluded(part, "")) {
                continue;
            }
            self.add(alone(KernelSource::Builtin(name)), None, false);
        }
        Ok(())
    }

    fn is_excluded(&self, path: &Path, relative: &str) -> bool {
        let name = Path::new(path.file_name().unwrap_or_default());
        [&tidy(path), name, Path::new(relative)]
            .iter()
            .any(|form| !form.as_os_str().is_empty() && self.excluded.is_match(form))
    }

    fn add_folder(&mut self, folder: &Path, base: &Path, fail: &mut impl FnMut(&Path, Error)) {
        let wanted = |entry: &walkdir::DirEntry| {
            let within = entry.path().strip_prefix(folder).unwrap_or(entry.path()).to_string_lossy();
            let hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            entry.depth() == 0 || !hidden && !self.is_excluded(entry.path(), &within)
        };
        let walk = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name();
        for entry in walk.into_iter().filter_entry(wanted).collect::<Vec<_>>() {
            match entry {
                Ok(entry) if entry.file_type().is_file() => self.add_path(entry.path(), base, Some(folder)),
                Ok(_) => {}
                Err(error) => {
                    // A link that loops or dangles leads to no shader.
                    let path = error.path().unwrap_or(folder);
                    if !path.is_symlink() {
                        fail(path, Error::Input(error.to_string()));
                    }
                }
            }
        }
    }

    /// `folder` is the one in which it was found, if it was not named itself.
    fn add_path(&mut self, path: &Path, base: &Path, folder: Option<&Path>) {
        let mut source = ShaderFile { path: tidy(path), ..self.source.clone() };
        if let Some(folder) = folder {
            match compile::language(&ShaderFile { path: path.into(), ..ShaderFile::default() }) {
                None if source.language.is_none() => return self.leave_out(&source.path, base),
                // GLSL and HLSL share extensions, but these are never mistaken.
                Some(own @ (Language::Spirv | Language::Wgsl)) => source.language = Some(own),
                _ => {}
            }
            // WGSL's modules may lie anywhere in the tree.
            source
                .includes
                .extend((source.language == Some(Language::Wgsl)).then(|| folder.into()));
        }
        self.add(alone(KernelSource::File(source)), Some(base), folder.is_some());
    }

    fn leave_out(&mut self, path: &Path, base: &Path) {
        self.skipped.extend(shader::left_out(path).map(|why| Problem {
            relative_path: Some(relative(path, base)),
            ..Problem::of_file(path.display(), format!("{}: {why}", path.display()))
        }));
    }

    fn add_variants(&mut self, path: &Path, base: &Path) -> Result<()> {
        for mut variant in variant_list::read(path, &self.options.params, &mut self.applied)? {
            for recipe in &mut variant.recipes {
                let KernelSource::File(own) = &mut recipe.kernel else { continue };
                own.language = own.language.or(self.source.language);
                own.stage = own.stage.or(self.source.stage);
                own.entry = own.entry.take().or(self.source.entry.clone());
                own.defines = self.source.defines.clone().into_iter().chain(own.defines.clone()).collect();
                own.includes.extend(self.source.includes.clone());
            }
            self.add(variant, Some(base), false);
        }
        Ok(())
    }

    /// `base` is the folder from which a file is named.
    fn add(
        &mut self,
        ListedVariant { name, recipes, linked }: ListedVariant,
        base: Option<&Path>,
        in_folder: bool,
    ) {
        let relative_path = |recipe: &PipelineRecipe| Some(relative(&recipe.kernel.source()?.path, base?));
        let is_excluded = |recipe: &PipelineRecipe| {
            Some(self.is_excluded(&recipe.kernel.source()?.path, &relative_path(recipe)?))
        };
        if recipes.iter().any(|recipe| is_excluded(recipe) == Some(true)) {
            return;
        }
        for toolchain in &self.toolchains {
            let part = |recipe: &PipelineRecipe| {
                // Only WGSL has a choice of compilers, so any other file is compiled once.
                let kernel = recipe.kernel.clone();
                let toolchain = toolchain.for_kernel(&recipe.kernel);
                let constants = recipe.constants.clone();
                let request =
                    CompileRequest { kernel, constants, toolchain, in_folder, ..self.template.clone() };
                StageSource { request, relative_path: relative_path(recipe) }
            };
            let parts: Vec<_> = recipes.iter().map(part).collect();
            let identity = |StageSource { request, relative_path }: &StageSource| {
                let entry = request.kernel.source().and_then(|source| source.entry.clone());
                (
                    relative_path.clone().unwrap_or_else(|| request.kernel.to_string()),
                    entry,
                    request.toolchain,
                )
            };
            if self.seen.insert((parts.iter().map(identity).collect(), name.clone())) {
                let subgroups = recipes[0].subgroups.or_size(self.options.targets.device.wave);
                self.jobs
                    .push(StatsJob { parts, linked: linked.clone(), subgroups, variant: name.clone() });
            }
        }
    }
}

fn alone(kernel: KernelSource) -> ListedVariant {
    ListedVariant { name: None, recipes: vec![kernel.into()], linked: None }
}

/// Reads `NAME=VALUE` words. `bare` is the value of a name that stands alone, if one may.
pub fn settings(words: &[String], flag: &str, bare: Option<&str>) -> Result<BTreeMap<String, String>> {
    let setting = |word: &String| match word.split_once('=').or(bare.map(|bare| (word.as_str(), bare))) {
        Some((name, value)) if !name.trim().is_empty() => Ok((name.trim().into(), value.trim().into())),
        _ => Err(Error::Input(format!("{flag} `{word}`: write it as {flag} NAME=VALUE"))),
    };
    words.iter().map(setting).collect()
}

fn globs(patterns: &[String]) -> Result<GlobSet> {
    let wrong = |error| Error::Input(format!("--exclude: {error}"));
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        set.add(globset::Glob::new(pattern.trim_start_matches("./").trim_end_matches('/')).map_err(wrong)?);
    }
    set.build().map_err(wrong)
}

/// With forward slashes on every system.
fn relative(path: &Path, base: &Path) -> String {
    let path = absolute(path);
    let shared = path.iter().zip(base).take_while(|(a, b)| a == b).count();
    let up = base.iter().skip(shared).map(|_| "..".into());
    up.chain(path.iter().skip(shared).map(|part| part.to_string_lossy()))
        .collect::<Vec<_>>()
        .join("/")
}
