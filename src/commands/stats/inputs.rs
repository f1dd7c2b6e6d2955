//! Turns the paths and flags of `stats` into a list of jobs.
//!
//! A path may be a shader, a Fossilize archive, a folder of those, a list of variants or a bench file. A path that does
//! not exist may also be the start of some built-in kernels' names.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use globset::{Glob, GlobSet, GlobSetBuilder};
use indexmap::IndexSet;
use walkdir::{DirEntry, WalkDir};

use super::Options;
use super::archives::ArchiveLister;
use super::jobs::{StageSource, StatsJob};
use super::settings::parse_settings;
use crate::bench_file::variant_list::{self, ListedVariant};
use crate::paths::{absolute, common_folder, has_ending, tidy};
use crate::plan::{KernelSource, Language, PipelineRecipe, ShaderFile};
use crate::results::{Problem, Stats, source_of};
use crate::shader::compile;
use crate::shader::{self, CompileRequest, Toolchain, builtin};
use crate::{Error, Progress, Result, archive};

/// How the names of the kernels that measure a device start. They are left out, since they do no job of a suite. Only
/// NVIDIA's driver can compile some of them, and `calibrate` reports on those itself.
const CALIBRATION_KERNELS: &str = "calibrate/";
/// The most names of constants that a message lists.
const MAX_LISTED_CONSTANTS: usize = 20;

/// Lists the jobs for all the paths. A path that cannot be read goes into the record's errors, and the others go on.
pub fn list_jobs(options: &Options, record: &mut Stats, progress: &dyn Progress) -> Result<Vec<StatsJob>> {
    let mut builder = JobListBuilder::new(options, progress)?;
    if options.paths.is_empty() {
        builder.add_builtins(builtins_matching(Path::new("")))?;
    }
    let names_builtins = |path: &PathBuf| !path.exists() && !builtins_matching(path).is_empty();
    let (prefixes, paths): (Vec<PathBuf>, Vec<PathBuf>) =
        options.paths.iter().cloned().partition(names_builtins);
    if !prefixes.is_empty() {
        builder.add_builtins(prefixes.iter().flat_map(|prefix| builtins_matching(prefix)).collect())?;
    }

    // Rows are known by their paths from this folder, so that two checkouts give the same names.
    let base = common_folder(&paths);
    for path in &paths {
        match builder.add_path(path, &base) {
            Ok(()) => {}
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            Err(error) => builder.errors.push(Problem::of_file(path.display(), error)),
        }
    }
    record.errors.append(&mut builder.errors);
    record.errors.append(&mut builder.archives.errors);
    if record.errors.is_empty() {
        builder.archives.check_wanted_hashes()?;
    }
    record.archives = builder.archives.summaries;

    // After an error, the parameter may belong to a file that could not be read.
    if record.errors.is_empty()
        && let Some(setting) =
            options.params.iter().find(|setting| !builder.applied_params.contains(*setting))
    {
        return Err(Error::Input(format!(
            "--param {setting}: no bench file here has such a parameter; for a shader, use -D or --spec"
        )));
    }
    record.skipped = builder.skipped;
    Ok(builder.jobs)
}

/// The names of the built-in kernels that `prefix` stands for: those of a suite, the variants of one source, or one
/// variant.
fn builtins_matching(prefix: &Path) -> IndexSet<String> {
    let matches = |name: &String| Path::new(name).starts_with(prefix) || prefix == source_of(name);
    builtin::names()
        .into_iter()
        .filter(|name| !name.starts_with(CALIBRATION_KERNELS) && matches(name))
        .collect()
}

/// Reports options that had no effect on a finished run, which most likely means a typing mistake: paths that gave no
/// row at all, or constants of `--spec` that no shader declares.
pub fn problems_with_unused_options(
    options: &Options,
    applied_constants: &HashSet<String>,
    record: &Stats,
) -> Vec<Problem> {
    if record.pipelines.is_empty() {
        let paths: Vec<String> = options.paths.iter().map(|path| path.display().to_string()).collect();
        let paths = paths.join(", ");
        let remedy = match record.skipped.first() {
            Some(skipped) => &skipped.message,
            None if !record.archives.is_empty() => {
                "no pipeline was recorded; record the program while it draws or computes"
            }
            None => "see --language and --entry, and check that --exclude does not match every file",
        };
        return vec![Problem::of_file(&paths, format!("{paths}: no shader was found; {remedy}"))];
    }

    let unset: IndexSet<&String> =
        record.pipelines.iter().flat_map(|row| row.default_constants.keys()).collect();
    let unset: Vec<&str> = unset.into_iter().take(MAX_LISTED_CONSTANTS).map(String::as_str).collect();
    let unset = if unset.is_empty() { "none".into() } else { unset.join(", ") };

    let mut problems = Vec::new();
    for name in parse_settings(&options.constants, "--spec", None)
        .unwrap_or_default()
        .into_keys()
    {
        if !applied_constants.contains(&name) {
            let message = format!(
                "--spec {name}: no shader has such a constant or override; those not set are {unset}"
            );
            problems.push(Problem::of_file("--spec", message));
        }
    }
    problems
}

/// What identifies a job, so that a shader that several paths lead to is compiled only once.
#[derive(PartialEq, Eq, Hash)]
struct JobKey {
    sources: Vec<StageName>,
    variant: Option<String>,
}

/// What identifies one source of a job.
#[derive(PartialEq, Eq, Hash)]
struct StageName {
    path: String,
    entry: Option<String>,
    toolchain: Toolchain,
}

impl StageName {
    fn of(StageSource { request, relative_path }: &StageSource) -> Self {
        Self {
            path: relative_path.clone().unwrap_or_else(|| request.kernel.to_string()),
            entry: request.kernel.source().and_then(|file| file.entry.clone()),
            toolchain: request.toolchain,
        }
    }
}

/// Collects the jobs. In its methods, `base` is the folder from which a file's relative path starts.
struct JobListBuilder<'a> {
    options: &'a Options,
    /// The settings that the command line gives to every file, with an empty path.
    file_template: ShaderFile,
    /// The settings that the command line gives to every compile.
    request_template: CompileRequest,
    toolchains: Vec<Toolchain>,
    excluded: GlobSet,
    jobs: Vec<StatsJob>,
    job_keys: HashSet<JobKey>,
    archives: ArchiveLister<'a>,
    skipped: Vec<Problem>,
    errors: Vec<Problem>,
    /// The arguments of `--param` for which some bench file has a parameter.
    applied_params: HashSet<String>,
}

impl<'a> JobListBuilder<'a> {
    /// Checks the flags that apply to every job, and starts an empty list.
    fn new(options: &'a Options, progress: &'a dyn Progress) -> Result<Self> {
        let file_template = ShaderFile {
            path: PathBuf::new(),
            text: None,
            language: options.language,
            stage: options.stage,
            prefers_stage: false,
            entry: options.entry.clone(),
            defines: parse_settings(&options.defines, "-D", Some(""))?,
            includes: options.includes.clone(),
            ..ShaderFile::default()
        };
        let request_template = CompileRequest {
            shared_constants: parse_settings(&options.constants, "--spec", None)?,
            preprocess: match &options.preprocess {
                Some(command) => split_command(command)?,
                None => Vec::new(),
            },
            ..CompileRequest::default()
        };
        let toolchains =
            if options.compilers.is_empty() { vec![Toolchain::default()] } else { options.compilers.clone() };

        Ok(Self {
            options,
            file_template,
            request_template,
            toolchains,
            excluded: parse_globs(&options.exclude)?,
            jobs: Vec::new(),
            job_keys: HashSet::new(),
            archives: ArchiveLister::new(&options.pipelines, progress),
            skipped: Vec::new(),
            errors: Vec::new(),
            applied_params: HashSet::new(),
        })
    }

    fn add_builtins(&mut self, names: IndexSet<String>) -> Result<()> {
        if self.file_template != ShaderFile::default() || !self.request_template.preprocess.is_empty() {
            let flags = "-D, -I, --stage, --entry, --language and --preprocess";
            return Err(Error::Input(format!(
                "{flags} do not apply to the built-in kernels; give a file or folder"
            )));
        }
        for name in names {
            if !Path::new(&name).ancestors().any(|prefix| self.is_excluded(prefix, "")) {
                self.add_jobs(only_variant(KernelSource::Builtin(name)), None, false);
            }
        }
        Ok(())
    }

    /// Whether a pattern of `--exclude` matches a path as it was typed, its file name, or its relative path.
    fn is_excluded(&self, path: &Path, relative_path: &str) -> bool {
        let name = Path::new(path.file_name().unwrap_or_default());
        let spellings = [&tidy(path), name, Path::new(relative_path)];
        spellings
            .iter()
            .any(|spelling| !spelling.as_os_str().is_empty() && self.excluded.is_match(spelling))
    }

    /// Adds a path from the command line, whatever it leads to.
    fn add_path(&mut self, path: &Path, base: &Path) -> Result<()> {
        let metadata = std::fs::metadata(path).map_err(Error::io(path))?;
        if metadata.is_dir() {
            self.add_folder(path, base)?;
        } else if has_ending(path, archive::ENDING) {
            self.add_archive(path, base)?;
        } else if has_ending(path, "toml") {
            self.add_variants(path, base)?;
        } else {
            let file = ShaderFile { path: tidy(path), ..self.file_template.clone() };
            self.add_jobs(only_variant(KernelSource::File(file)), Some(base), false);
        }
        Ok(())
    }

    /// Adds the pipelines of an archive, unless it is excluded.
    fn add_archive(&mut self, path: &Path, base: &Path) -> Result<()> {
        let relative_path = relative_path(path, base);
        if self.is_excluded(path, &relative_path) {
            return Ok(());
        }
        self.archives.add(&tidy(path), relative_path, &mut self.jobs)
    }

    /// Adds the shaders and archives at any depth under a folder, except for those that are hidden or excluded.
    fn add_folder(&mut self, folder: &Path, base: &Path) -> Result<()> {
        let is_wanted = |entry: &DirEntry| {
            let within_folder = entry.path().strip_prefix(folder).unwrap_or(entry.path()).to_string_lossy();
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            entry.depth() == 0 || (!is_hidden && !self.is_excluded(entry.path(), &within_folder))
        };
        let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
        let entries: Vec<Result<DirEntry, walkdir::Error>> =
            walk.into_iter().filter_entry(is_wanted).collect();

        for entry in entries {
            match entry {
                Ok(entry) if !entry.file_type().is_file() => {}
                Ok(entry) if has_ending(entry.path(), archive::ENDING) => {
                    self.add_archive(entry.path(), base)?
                }
                Ok(entry) => self.add_file_in_folder(entry.path(), folder, base),
                Err(error) => {
                    // A link that loops or dangles leads to no shader, so it is no loss.
                    let path = error.path().unwrap_or(folder);
                    if !path.is_symlink() {
                        self.errors
                            .push(Problem::of_file(path.display(), Error::Input(error.to_string())));
                    }
                }
            }
        }
        Ok(())
    }

    /// Adds a file that was found under `folder`, if it is a shader.
    fn add_file_in_folder(&mut self, path: &Path, folder: &Path, base: &Path) {
        let mut file = ShaderFile { path: tidy(path), ..self.file_template.clone() };
        match compile::language(&ShaderFile { path: path.into(), ..ShaderFile::default() }) {
            None if file.language.is_none() => {
                self.skip_file(&file.path, base);
                return;
            }
            // GLSL and HLSL share extensions, so `--language` decides for those. SPIR-V and WGSL are never mistaken.
            Some(language @ (Language::Spirv | Language::Wgsl)) => file.language = Some(language),
            _ => {}
        }
        // The modules that WGSL imports may lie anywhere under the folder.
        if file.language == Some(Language::Wgsl) {
            file.includes.push(folder.into());
        }
        self.add_jobs(only_variant(KernelSource::File(file)), Some(base), true);
    }

    /// Lists a file in no known language as skipped, if there is a reason to tell the user about it.
    fn skip_file(&mut self, path: &Path, base: &Path) {
        if let Some(why) = shader::reason_for_skipping(path) {
            let problem = Problem::of_file(path.display(), format!("{}: {why}", path.display()));
            self.skipped
                .push(Problem { relative_path: Some(relative_path(path, base)), ..problem });
        }
    }

    /// Adds the variants of a list of variants or a bench file. A variant's own settings overrule the command line's.
    fn add_variants(&mut self, path: &Path, base: &Path) -> Result<()> {
        for mut variant in variant_list::read(path, &self.options.params, &mut self.applied_params)? {
            for recipe in &mut variant.recipes {
                let KernelSource::File(file) = &mut recipe.kernel else { continue };
                let template = &self.file_template;
                file.language = file.language.or(template.language);
                file.stage = file.stage.or(template.stage);
                file.entry = file.entry.take().or(template.entry.clone());
                let own_defines = std::mem::replace(&mut file.defines, template.defines.clone());
                file.defines.extend(own_defines);
                file.includes.extend(template.includes.clone());
            }
            self.add_jobs(variant, Some(base), false);
        }
        Ok(())
    }

    /// Adds a job for a variant with each compiler, unless the variant is excluded or the job is there already.
    /// `in_folder` says that the file was found in a folder, and not named by the user.
    fn add_jobs(&mut self, variant: ListedVariant, base: Option<&Path>, in_folder: bool) {
        let relative_path_of =
            |recipe: &PipelineRecipe| Some(relative_path(&recipe.kernel.source()?.path, base?));
        for recipe in &variant.recipes {
            if let Some(file) = recipe.kernel.source()
                && let Some(relative_path) = relative_path_of(recipe)
                && self.is_excluded(&file.path, &relative_path)
            {
                return;
            }
        }

        for toolchain in &self.toolchains {
            let mut sources = Vec::new();
            for recipe in &variant.recipes {
                let request = CompileRequest {
                    kernel: recipe.kernel.clone(),
                    constants: recipe.constants.clone(),
                    // Only WGSL has a choice of compilers. Any other file gets the same key each time, and so one job.
                    toolchain: toolchain.for_kernel(&recipe.kernel),
                    in_folder,
                    ..self.request_template.clone()
                };
                sources.push(StageSource { request, relative_path: relative_path_of(recipe) });
            }

            let key = JobKey {
                sources: sources.iter().map(StageName::of).collect(),
                variant: variant.name.clone(),
            };
            if self.job_keys.insert(key) {
                self.jobs.push(StatsJob {
                    sources,
                    linked_entries: variant.linked.clone(),
                    subgroups: variant.recipes[0].subgroups,
                    variant: variant.name.clone(),
                    archived: None,
                });
            }
        }
    }
}

/// The one unnamed variant of a kernel that comes from no list of variants.
fn only_variant(kernel: KernelSource) -> ListedVariant {
    ListedVariant { name: None, recipes: vec![kernel.into()], linked: None }
}

/// Splits the command of `--preprocess` into words, as a shell would.
fn split_command(command: &str) -> Result<Vec<String>> {
    match shlex::split(command) {
        Some(words) if !words.is_empty() => Ok(words),
        _ => Err(Error::Input(format!("--preprocess `{command}` is no command; check its quotes"))),
    }
}

/// Compiles the patterns of `--exclude`.
fn parse_globs(patterns: &[String]) -> Result<GlobSet> {
    let refuse = |error| Error::Input(format!("--exclude: {error}"));
    let mut globs = GlobSetBuilder::new();
    for pattern in patterns {
        let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
        globs.add(Glob::new(pattern).map_err(refuse)?);
    }
    globs.build().map_err(refuse)
}

/// The way from the absolute folder `base` to `path`, with forward slashes on every system.
fn relative_path(path: &Path, base: &Path) -> String {
    let path = absolute(path);
    let common_length = path
        .iter()
        .zip(base)
        .take_while(|(in_path, in_base)| in_path == in_base)
        .count();
    let up = base.iter().skip(common_length).map(|_| "..".into());
    let down = path.iter().skip(common_length).map(|component| component.to_string_lossy());
    let components: Vec<_> = up.chain(down).collect();
    components.join("/")
}
