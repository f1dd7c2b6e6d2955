//! The one way from a kernel's source to a module for each of its entry points.
//!
//! It chooses the compiler for a request, applies the request's constants, and reflects the result.

use std::path::Path;

use super::compile::{self, AS_WRITTEN, Expanded, Optimise, ResolvedSource, SourceEditor, Spirv, Wgsl};
use super::lines::{self, MarkerPlaces};
use super::reflect::{self, ParsedModule, SpecConstant};
use super::twin::TwinFinder;
use super::{
    CompileRequest, CompileResult, Compiler, Memo, Purpose, Toolchain, builtin, digest, external, tint,
};
use crate::error::ErrorRecord;
use crate::plan::{CompilerChoice, Constants, KernelSource, Language, Module, Placement, ShaderFile, Stage};
use crate::{Error, Progress, Result, saving};

const NO_ENTRY_POINT: &str = "no entry point was found; if it is an include, give a shader that uses it, and else name one with --entry";
/// What follows a compiler's name in the note on a shader that its optimiser refused.
const UNOPTIMISED_NOTE: &str = "'s optimiser failed on it, so the driver was given it unoptimised";

/// Compiles each entry point that a request asks for.
///
/// Compilers can crash or hang on a user's shader, so commands call this in a worker.
pub fn build(request: &CompileRequest, memo: &mut Memo, progress: &dyn Progress) -> CompileResult {
    if request.purpose == Purpose::Digest {
        return CompileResult { digest: digest::of(request), ..CompileResult::default() };
    }
    let mut builder = ModuleBuilder { request, memo, progress, result: CompileResult::default() };
    match &request.kernel {
        KernelSource::Builtin(name) => {
            let module = builder.build_builtin(name);
            builder.push_entry(None, module);
        }
        KernelSource::File(file) => {
            if let Err(error) = builder.build_file(file) {
                builder.push_entry(None, Err(error));
            }
            if file.prefers_stage
                && let Some(stage) = file.stage
            {
                keep_only_stage_if_present(&mut builder.result, stage);
            }
        }
    }
    builder.result
}

/// If some entry point of this stage compiled, drops all the others.
fn keep_only_stage_if_present(result: &mut CompileResult, stage: Stage) {
    let has_stage = |(_, module): &(_, Result<Module, ErrorRecord>)| {
        module.as_ref().is_ok_and(|module| module.reflection.stage == stage)
    };
    if result.entries.iter().any(has_stage) {
        result.entries.retain(has_stage);
    }
}

/// Collects the modules of one request. Its `build_` methods for files add an entry to `result` for each entry point,
/// and return an error only if it concerns the whole file.
struct ModuleBuilder<'a> {
    request: &'a CompileRequest,
    memo: &'a mut Memo,
    progress: &'a dyn Progress,
    result: CompileResult,
}

/// A request's constants, matched against those that a shader declares.
struct ResolvedConstants {
    /// The constants to set, under the keys that the user typed.
    set: Constants,
    /// The default values of the rest.
    defaults: Constants,
}

impl ModuleBuilder<'_> {
    /// Adds an entry point's module, or its error, to the result.
    fn push_entry(&mut self, entry: Option<&str>, module: Result<Module>) {
        let finished = module.and_then(|mut module| {
            module.kernel = self.request.kernel.clone();
            if let Some(entry) = entry {
                module.entry = entry.into();
            }
            if self.request.purpose == Purpose::Interface {
                module.words = Vec::new();
            }
            self.with_line_table(module, None)
        });
        self.result
            .entries
            .push((entry.map(Into::into), finished.map_err(ErrorRecord::from)));
    }

    /// Gives the module a line table, if one is wanted and it has none. `markers` are those in its WGSL.
    fn with_line_table(&self, mut module: Module, markers: Option<&MarkerPlaces>) -> Result<Module> {
        if self.request.wants_lines() && module.line_table.is_none() {
            lines::add_line_table(&mut module, markers)?;
        }
        Ok(module)
    }

    /// A built-in kernel: its committed SPIR-V where that will do, and else its GLSL or its WGSL twin compiled anew.
    fn build_builtin(&mut self, name: &str) -> Result<Module> {
        let CompileRequest { toolchain, rewritten, .. } = self.request;
        if self.request.is_committed() {
            return builtin::module(name);
        }
        if toolchain.compiler == Compiler::Shaderc {
            return self.build_builtin_glsl(name);
        }

        let twins = TwinFinder::default();
        let mut manifest = builtin::manifest(name)?;
        let (text, markers) = self.expand_wgsl(|edit| twins.expand(name, &manifest, edit))?;
        // Only in a checkout can a twin be newer than its SPIR-V, and then Tint has to run.
        if *toolchain == Toolchain::from(Compiler::Tint)
            && rewritten.is_none()
            && markers.is_none()
            && let Some(tint_manifest) = builtin::manifest_of(Compiler::Tint, name)
            && tint_manifest.source_hash == twins.hash(&manifest)?
        {
            return builtin::committed_module(Compiler::Tint, name, tint_manifest);
        }

        let mut module = match toolchain.compiler {
            Compiler::Tint => tint::compile(&text, None, &Constants::new(), toolchain, self.progress)?,
            _ => Wgsl::parse(&text)?.compile(None, &Constants::new(), toolchain)?,
        };
        module.defines = manifest.kernels.remove(name).unwrap_or_default().defines;
        self.with_line_table(module, markers.as_ref())
    }

    /// Compiles a built-in kernel's GLSL again, since its committed module has no lines.
    fn build_builtin_glsl(&mut self, name: &str) -> Result<Module> {
        let folder = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
        let kernel = KernelSource::File(builtin::unpack(name, folder.path())?);
        let request = CompileRequest { kernel, purpose: self.request.purpose, ..CompileRequest::default() };
        let mut module = build(&request, self.memo, self.progress).into_only_module(&request.kernel)?;

        if let Some(table) = &mut module.line_table {
            let temporary = folder.path().to_string_lossy();
            table.rename_files(|file| file.replacen(&*temporary, builtin::GLSL_FOLDER, 1));
        }
        Ok(module)
    }

    /// The WGSL to compile, and the places of its markers if lines are wanted.
    fn expand_wgsl(
        &self,
        expand: impl Fn(SourceEditor) -> Result<Expanded>,
    ) -> Result<(Expanded, Option<MarkerPlaces>)> {
        if self.request.wants_lines() {
            let (wgsl, markers) = lines::expand_with_markers(expand)?;
            return Ok((wgsl, Some(markers)));
        }
        let mut wgsl = expand(AS_WRITTEN)?;
        if let Some(rewritten) = &self.request.rewritten {
            wgsl.text.clone_from(rewritten);
        }
        Ok((wgsl, None))
    }

    /// Builds a user's file. A file that was only found in a folder, and is no shader, gets no entries.
    fn build_file(&mut self, file: &ShaderFile) -> Result<()> {
        let has_preprocessor = !self.request.preprocess.is_empty();
        if self.request.in_folder && !external::may_be_shader(file, has_preprocessor) {
            return Ok(());
        }
        if has_preprocessor && compile::language(file) != Some(Language::Spirv) {
            self.build_through_preprocessor(file)
        } else {
            self.build_by_language(file.clone())
        }
    }

    /// Runs the user's preprocessor on a file, and builds its output from a temporary file.
    fn build_through_preprocessor(&mut self, file: &ShaderFile) -> Result<()> {
        // The output keeps the file's name, which tells its stage, and the file's folder for includes.
        let folder = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
        let temporary = folder.path().join(file.path.file_name().unwrap_or_default());
        let mut preprocessed = ShaderFile { path: temporary.clone(), ..file.clone() };
        if let Some(own_folder) = file.path.parent() {
            preprocessed.includes.insert(0, own_folder.into());
        }

        let output = external::run_preprocessor(&self.request.preprocess, &file.path)?;
        if reflect::words(&output).is_ok() {
            preprocessed.language = Some(Language::Spirv);
        }
        saving::create(&temporary, output)?;
        if let Err(error) = self.build_by_language(preprocessed) {
            self.push_entry(None, Err(error));
        }

        let shown_name = format!("{} (preprocessed)", file.path.display());
        let hide_temporary = |text: &str| text.replace(&*temporary.to_string_lossy(), &shown_name);
        for (_, module) in &mut self.result.entries {
            match module {
                Ok(Module { line_table: Some(table), .. }) => table.rename_files(hide_temporary),
                Err(
                    ErrorRecord::Input(why) | ErrorRecord::Unsupported(why) | ErrorRecord::Environment(why),
                ) => *why = hide_temporary(why),
                _ => {}
            }
        }
        Ok(())
    }

    /// Builds a file with the compiler for its language.
    fn build_by_language(&mut self, mut file: ShaderFile) -> Result<()> {
        if compile::language(&file).is_none() && external::is_spirv(&file.path)? {
            file.language = Some(Language::Spirv);
        }
        let language = compile::required_language(&file)?;
        if matches!(language, Language::Spirv | Language::Wgsl)
            && file.compiler_choice != CompilerChoice::default()
        {
            let why = format!(
                "it is {}, and `compiler`, `target_env` and `optimise` are for GLSL, HLSL and Slang; remove them",
                language.prose_name()
            );
            return Err(Error::Input(why).about(file.path.display()));
        }
        match language {
            Language::Spirv => {
                file.defines.clear();
                let spirv = compile::read_spirv(&file.path)?;
                self.build_from_spirv(&file, &spirv, None).map_err(about_file(&file.path))?;
            }
            Language::Slang => {
                let spirv = self.memo.compile_slang(&file, self.request.wants_lines())?;
                self.build_from_spirv(&file, &spirv, None).map_err(about_file(&file.path))?;
            }
            Language::Wgsl => self.build_wgsl(&file)?,
            Language::Glsl | Language::Hlsl => self.build_glsl_or_hlsl(&file, language)?,
        }

        if self.result.entries.is_empty() && !self.request.in_folder {
            return Err(Error::Input(NO_ENTRY_POINT.into()).about(file.path.display()));
        }
        Ok(())
    }

    /// Matches the request's constants against those that a shader declares, and notes in the result which of the shared
    /// ones apply. A request's own value for a constant wins over a shared one.
    fn resolve_constants(&mut self, declared: &[SpecConstant]) -> Result<ResolvedConstants> {
        let CompileRequest { constants: own, shared_constants: shared, .. } = self.request;
        SpecConstant::check_known(own, declared)?;

        let mut resolved = ResolvedConstants { set: Constants::new(), defaults: Constants::new() };
        for constant in declared {
            let applied = shared.keys().filter(|key| constant.answers_to(key));
            self.result.applied.extend(applied.cloned());

            let given = if constant.given(own)?.is_some() { own } else { shared };
            let mut is_set = false;
            for (key, value) in given.iter().filter(|(key, _)| constant.answers_to(key)) {
                resolved.set.insert(key.clone(), value.clone());
                is_set = true;
            }
            if !is_set
                && let Some(key) = constant.name.clone().or(constant.id.map(|id| id.to_string()))
                && let Some(default) = &constant.default
            {
                resolved.defaults.insert(key, default.clone());
            }
        }
        Ok(resolved)
    }

    /// The indices of the entry points to compile. In a folder, `--entry` only selects, so a file may lack it.
    fn choose_entries(&self, names: &[&str], wanted: Option<&str>) -> Result<Vec<usize>> {
        if wanted.is_some() && !self.request.in_folder {
            reflect::choose_entry(names, wanted)?;
        }
        let is_wanted = |&index: &usize| wanted.is_none_or(|wanted| names[index] == wanted);
        Ok((0..names.len()).filter(is_wanted).collect())
    }

    /// Reflects each chosen entry point of compiled SPIR-V. If an optimiser has stripped the names from `spirv`, then
    /// `unoptimised` is a build of the same source that has them.
    fn build_from_spirv(
        &mut self,
        file: &ShaderFile,
        spirv: &Spirv,
        unoptimised: Option<&Spirv>,
    ) -> Result<()> {
        let parsed = ParsedModule::new(&spirv.words)?;
        let unoptimised = unoptimised.map(|spirv| ParsedModule::new(&spirv.words)).transpose()?;
        let named = unoptimised.as_ref().unwrap_or(&parsed);

        let declared = named.constants(&Constants::new())?;
        let constants = self.resolve_constants(&declared)?;
        // A bad value is refused here, where its constant still has a name.
        named.constants(&constants.set)?;

        // The optimised module knows its constants only by id, and may have lost some.
        let surviving = parsed.constants(&Constants::new())?;
        let mut constants_by_id = Constants::new();
        for constant in &declared {
            if surviving.iter().any(|survivor| survivor.id == constant.id)
                && let Some(value) = constant.given(&constants.set)?
            {
                constants_by_id.insert(constant.id.unwrap_or_default().to_string(), value.to_owned());
            }
        }

        let make_module = |index: usize| -> Result<Module> {
            let reflection = parsed.reflect(&parsed.entry_points[index], &constants_by_id)?;
            let named_reflection = named.reflect(&named.entry_points[index], &constants.set)?;
            Ok(Module {
                placements: Placement::unmoved(&named_reflection, &reflection),
                defines: file.defines.clone(),
                constants: constants.set.clone(),
                default_constants: constants.defaults.clone(),
                notes: spirv.notes.clone(),
                ..Module::new(spirv.words.clone(), reflection, spirv.compiler.clone(), spirv.options.clone())
            })
        };
        let names: Vec<_> = parsed.entry_points.iter().map(|entry| entry.name.as_str()).collect();
        // HLSL was compiled for one entry point already, unless dxc made a library of all its ray-tracing ones.
        let is_already_chosen = compile::language(file) == Some(Language::Hlsl) && names.len() == 1;
        let wanted = if is_already_chosen { None } else { file.entry.as_deref() };
        for index in self.choose_entries(&names, wanted)? {
            self.push_entry(Some(names[index]), make_module(index).map_err(about_file(&file.path)));
        }
        Ok(())
    }

    /// Builds GLSL or HLSL, whose compilers take one entry point at a time.
    fn build_glsl_or_hlsl(&mut self, file: &ShaderFile, language: Language) -> Result<()> {
        let text = compile::text_of(file)?;
        let language = compile::true_language(file, language, &text);
        let file = &ShaderFile { language: Some(language), ..file.clone() };

        let mut entries = compile::entry_points(file, language, &text);
        // With a stage given but no `main` to be seen, the compiler decides whether there is one.
        if entries.is_empty()
            && !self.request.in_folder
            && let Some(stage) = file.stage
        {
            entries.push(("main".into(), Ok(stage)));
        }

        let with_lines = self.request.wants_lines();
        for (entry, stage) in entries {
            let outcome = match stage {
                Ok(stage) => {
                    let source =
                        ResolvedSource { file, text: &text, language, stage, entry: &entry, with_lines };
                    self.build_entry_point(&source)
                }
                Err(error) => Err(error.about(file.path.display())),
            };
            if let Err(error) = outcome {
                self.push_entry(Some(&entry), Err(error));
            }
        }
        Ok(())
    }

    /// Builds one entry point of GLSL or HLSL: without the optimiser, for its names, and then with it, for the driver.
    fn build_entry_point(&mut self, source: &ResolvedSource) -> Result<()> {
        let Some(mut named) = self.memo.compile_entry_point(source, Optimise::No)? else { return Ok(()) };
        let mut optimised = None;
        let is_for_driver = matches!(self.request.purpose, Purpose::Driver | Purpose::Lines);
        if !named.optimised && is_for_driver && source.file.compiler_choice.optimises() {
            optimised = match self.memo.compile_entry_point(source, Optimise::Yes) {
                // A compiler that crashed may not crash the next time, so the shader must not pass for unoptimisable.
                Err(error @ Error::Environment(_)) => return Err(error),
                outcome => outcome.ok().flatten(),
            };
            if optimised.is_none() {
                named.notes.push(format!("{}{UNOPTIMISED_NOTE}", named.compiler));
            }
        }

        let file = ShaderFile { entry: Some(source.entry.into()), ..source.file.clone() };
        let outcome = match &optimised {
            Some(optimised) => self.build_from_spirv(&file, optimised, Some(&named)),
            None => self.build_from_spirv(&file, &named, None),
        };
        outcome.map_err(about_file(&file.path))
    }

    /// Builds WGSL through naga or Tint.
    fn build_wgsl(&mut self, file: &ShaderFile) -> Result<()> {
        let toolchain = &self.request.toolchain;
        let uses_tint = toolchain.compiler == Compiler::Tint;
        let (text, markers) = self.expand_wgsl(|edit| compile::expand(file, edit))?;

        // Tint may accept WGSL that naga cannot read. But only naga can list the overrides, which constants need.
        let parsed = match Wgsl::parse(&text) {
            Ok(parsed) => Some(parsed),
            Err(_) if uses_tint && self.request.constants.is_empty() => None,
            Err(error) => return Err(error),
        };
        let entries: Vec<String> = match &parsed {
            Some(parsed) => parsed.entry_points().map(String::from).collect(),
            None => tint::declarations::scan(&text.text)
                .entries
                .into_iter()
                .map(|(name, _)| name)
                .collect(),
        };
        let overrides = parsed.as_ref().map(Wgsl::overrides).unwrap_or_default();
        let constants = self.resolve_constants(&overrides).map_err(about_file(&file.path))?;

        let names: Vec<_> = entries.iter().map(String::as_str).collect();
        let chosen = self
            .choose_entries(&names, file.entry.as_deref())
            .map_err(about_file(&file.path))?;
        for entry in chosen.into_iter().map(|index| names[index]) {
            let compiled = match &parsed {
                Some(parsed) if !uses_tint => parsed.compile(Some(entry), &constants.set, toolchain),
                _ => tint::compile(&text, Some(entry), &constants.set, toolchain, self.progress),
            };
            let module = compiled.and_then(|mut module| {
                module.reflection.default_workgroup_size = parsed
                    .as_ref()
                    .is_some_and(|parsed| parsed.has_default_workgroup_size(entry, &constants.set));
                module.defines = file.defines.clone();
                module.constants = constants.set.clone();
                module.default_constants = constants.defaults.clone();
                self.with_line_table(module, markers.as_ref())
            });
            self.push_entry(Some(entry), module);
        }
        Ok(())
    }
}

/// For `map_err`: puts a file's name before an error's message.
fn about_file(path: &Path) -> impl Fn(Error) -> Error {
    move |error| error.about(path.display())
}
