//! The one way from a kernel's source to a module for each of its entry points.

use std::path::Path;

use super::compile::{self, AS_WRITTEN, Expanded, Optimise, ResolvedSource, SourceEditor, Spirv, Wgsl};
use super::lines::{self, MarkerPlaces};
use super::reflect::{self, ParsedModule, SpecConstant};
use super::twin::TwinFinder;
use super::{CompileRequest, CompileResult, Compiler, Memo, Purpose, builtin, external, tint};
use crate::error::ErrorRecord;
use crate::plan::{Constants, KernelSource, Language, Module, Placement, ShaderFile};
use crate::{Error, Progress, Result, saving};

const NO_ENTRY: &str = "no entry point was found; if it is an include, give a shader that uses it, and else name one with --entry";

/// Compilers can crash or hang on a user's shader, so commands call this in a worker.
pub fn build(request: &CompileRequest, memo: &mut Memo, progress: &dyn Progress) -> CompileResult {
    let mut builder = ModuleBuilder { request, memo, progress, built: CompileResult::default() };
    let done = match &request.kernel {
        KernelSource::Builtin(name) => builder.builtin(name).map(|module| builder.push(None, Ok(module))),
        KernelSource::File(source) => builder.file(source),
    };
    done.unwrap_or_else(|error| builder.push(None, Err(error)));
    let preferred = request
        .kernel
        .source()
        .filter(|source| source.prefers_stage)
        .and_then(|source| source.stage);
    let is_preferred = |(_, module): &(_, Result<Module, ErrorRecord>)| {
        module.as_ref().is_ok_and(|module| Some(module.reflection.stage) == preferred)
    };
    if builder.built.entries.iter().any(is_preferred) {
        builder.built.entries.retain(is_preferred);
    }
    builder.built
}

struct ModuleBuilder<'a> {
    request: &'a CompileRequest,
    memo: &'a mut Memo,
    progress: &'a dyn Progress,
    built: CompileResult,
}

impl ModuleBuilder<'_> {
    fn push(&mut self, entry: Option<&str>, module: Result<Module>) {
        let named = |module: Module| Module {
            kernel: self.request.kernel.clone(),
            entry: entry.map_or(module.entry.clone(), Into::into),
            words: if self.request.purpose == Purpose::Interface { Vec::new() } else { module.words },
            ..module
        };
        let module = module.map(named).and_then(|module| self.traced(module, None));
        self.built
            .entries
            .push((entry.map(Into::into), module.map_err(ErrorRecord::from)));
    }

    /// The module with a trace, if one is wanted. `marks` are those in its WGSL.
    fn traced(&self, mut module: Module, marks: Option<&MarkerPlaces>) -> Result<Module> {
        if self.request.wants_lines() && module.trace.is_none() {
            lines::trace(&mut module, marks)?;
        }
        Ok(module)
    }

    fn builtin(&mut self, name: &str) -> Result<Module> {
        let CompileRequest { toolchain, rewritten, .. } = self.request;
        if self.request.is_committed() {
            return builtin::module(name);
        } else if toolchain.compiler == Compiler::Shaderc {
            return self.builtin_glsl(name);
        }
        let twins = TwinFinder::default();
        let mut manifest = builtin::manifest(name)?;
        let (text, marks) = self.expand(|edit| twins.expand(name, &manifest, edit))?;
        // Only in a checkout can a twin be newer than its SPIR-V, and then Tint has to run.
        if (*toolchain, rewritten) == (Compiler::Tint.into(), &None)
            && marks.is_none()
            && let Some(committed) = builtin::manifest_of(Compiler::Tint, name)
            && committed.source_hash == twins.hash(&manifest)?
        {
            return builtin::committed(Compiler::Tint, name, committed);
        }
        let module = match toolchain.compiler {
            Compiler::Tint => tint::compile(&text, None, &Constants::new(), toolchain, self.progress)?,
            _ => Wgsl::parse(&text)?.compile(None, &Constants::new(), toolchain)?,
        };
        self.traced(
            Module { defines: manifest.kernels.remove(name).unwrap_or_default().defines, ..module },
            marks.as_ref(),
        )
    }

    /// Compiles a built-in kernel's GLSL again, since its committed module has no lines.
    fn builtin_glsl(&mut self, name: &str) -> Result<Module> {
        let folder = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
        let kernel = KernelSource::File(builtin::unpack(name, folder.path())?);
        let request = CompileRequest { kernel, purpose: self.request.purpose, ..CompileRequest::default() };
        let mut module = build(&request, self.memo, self.progress).only(&request.kernel)?;
        let in_checkout =
            |file: &str| file.replacen(&*folder.path().to_string_lossy(), builtin::GLSL_FOLDER, 1);
        module.trace.iter_mut().for_each(|trace| trace.rename_files(in_checkout));
        Ok(module)
    }

    /// The WGSL to compile, and its markers if lines are wanted.
    fn expand(
        &self,
        expand: impl Fn(SourceEditor) -> Result<Expanded>,
    ) -> Result<(Expanded, Option<MarkerPlaces>)> {
        if self.request.wants_lines() {
            return lines::marked(expand).map(|(wgsl, marks)| (wgsl, Some(marks)));
        }
        let mut wgsl = expand(AS_WRITTEN)?;
        wgsl.text = self.request.rewritten.clone().unwrap_or(wgsl.text);
        Ok((wgsl, None))
    }

    fn file(&mut self, source: &ShaderFile) -> Result<()> {
        let CompileRequest { preprocess, in_folder, .. } = self.request;
        if *in_folder && !external::may_be_shader(source, !preprocess.is_empty()) {
            return Ok(());
        }
        if preprocess.is_empty() || compile::language(source) == Some(Language::Spirv) {
            return self.source(source.clone());
        }
        // The output keeps the file's name, which tells its stage, and its folder for includes.
        let folder = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
        let path = folder.path().join(source.path.file_name().unwrap_or_default());
        let mut stand_in = ShaderFile { path: path.clone(), ..source.clone() };
        stand_in.includes.splice(..0, source.path.parent().map(Into::into));
        let output = external::run_preprocessor(preprocess, &source.path)?;
        if reflect::words(&output).is_ok() {
            stand_in.language = Some(Language::Spirv);
        }
        saving::create(&path, output)?;
        self.source(stand_in).unwrap_or_else(|error| self.push(None, Err(error)));
        let own = |text: &str| {
            text.replace(&*path.to_string_lossy(), &format!("{} (preprocessed)", source.path.display()))
        };
        for (_, module) in &mut self.built.entries {
            match module {
                Ok(module) => module.trace.iter_mut().for_each(|trace| trace.rename_files(own)),
                Err(
                    ErrorRecord::Input(why) | ErrorRecord::Unsupported(why) | ErrorRecord::Environment(why),
                ) => *why = own(why),
                Err(_) => {}
            }
        }
        Ok(())
    }

    fn source(&mut self, mut source: ShaderFile) -> Result<()> {
        if compile::language(&source).is_none() && external::is_spirv(&source.path)? {
            source.language = Some(Language::Spirv);
        }
        match compile::required_language(&source)? {
            Language::Spirv => {
                source.defines.clear();
                self.spirv(&source, &compile::binary(&source.path)?, None)
                    .map_err(within(&source.path))?;
            }
            Language::Slang => {
                let spirv = self.memo.slang(&source, self.request.wants_lines())?;
                self.spirv(&source, &spirv, None).map_err(within(&source.path))?;
            }
            Language::Wgsl => self.wgsl(&source)?,
            language => self.text(&source, language)?,
        }
        if self.built.entries.is_empty() && !self.request.in_folder {
            return Err(Error::Input(NO_ENTRY.into()).about(source.path.display()));
        }
        Ok(())
    }

    /// The constants to set in a shader that declares these, and the defaults of the rest.
    fn constants(&mut self, declared: &[SpecConstant]) -> Result<(Constants, Constants)> {
        let CompileRequest { constants: own, shared_constants: shared, .. } = self.request;
        SpecConstant::check_known(own, declared)?;
        let mut constants = Constants::new();
        let mut defaults = Constants::new();
        for constant in declared {
            self.built
                .applied
                .extend(shared.keys().filter(|key| constant.answers_to(key)).cloned());
            let given = if constant.given(own)?.is_some() { own } else { shared };
            let set: Vec<_> = given.iter().filter(|(key, _)| constant.answers_to(key)).collect();
            if set.is_empty() {
                let key = constant.name.clone().or(constant.id.map(|id| id.to_string()));
                defaults.extend(key.zip(constant.default.clone()));
            }
            constants.extend(set.into_iter().map(|(key, value)| (key.clone(), value.clone())));
        }
        Ok((constants, defaults))
    }

    /// The indices of the entry points to compile. In a folder, `--entry` only selects.
    fn chosen(&self, names: &[&str], wanted: Option<&str>) -> Result<Vec<usize>> {
        if wanted.is_some() && !self.request.in_folder {
            reflect::choose_entry(names, wanted)?;
        }
        Ok((0..names.len())
            .filter(|&index| wanted.is_none_or(|wanted| names[index] == wanted))
            .collect())
    }

    /// `named` is a build of the same source that has kept its names, if `spirv` has not.
    fn spirv(&mut self, source: &ShaderFile, spirv: &Spirv, named: Option<&Spirv>) -> Result<()> {
        let parsed = ParsedModule::new(&spirv.words)?;
        let named = named.map(|named| ParsedModule::new(&named.words)).transpose()?;
        let named = named.as_ref().unwrap_or(&parsed);
        let declared = named.constants(&Constants::new())?;
        let mut by_id = Constants::new();
        let (constants, default_constants) = self.constants(&declared)?;
        // A bad value is refused here, where its constant still has a name.
        named.constants(&constants)?;
        let kept = parsed.constants(&by_id)?;
        for constant in declared.iter().filter(|one| kept.iter().any(|other| other.id == one.id)) {
            let id = constant.id.unwrap_or_default().to_string();
            by_id.extend(constant.given(&constants)?.map(|value| (id, value.to_owned())));
        }
        let names: Vec<_> = parsed.entry_points.iter().map(|entry| entry.name.as_str()).collect();
        // HLSL was compiled for one entry point already, unless dxc made a library of all its ray-tracing ones.
        let is_chosen = compile::language(source) == Some(Language::Hlsl) && names.len() == 1;
        let wanted = source.entry.as_deref().filter(|_| !is_chosen);
        for index in self.chosen(&names, wanted)? {
            let module = parsed.reflect(&parsed.entry_points[index], &by_id).and_then(|reflection| {
                Ok(Module {
                    placements: Placement::unmoved(
                        &named.reflect(&named.entry_points[index], &constants)?,
                        &reflection,
                    ),
                    defines: source.defines.clone(),
                    constants: constants.clone(),
                    default_constants: default_constants.clone(),
                    notes: spirv.notes.clone(),
                    ..Module::new(
                        spirv.words.clone(),
                        reflection,
                        spirv.compiler.into(),
                        spirv.options.clone(),
                    )
                })
            });
            self.push(Some(names[index]), module.map_err(within(&source.path)));
        }
        Ok(())
    }

    fn text(&mut self, source: &ShaderFile, language: Language) -> Result<()> {
        let text = compile::text_of(source)?;
        let is_misnamed = source.language.is_none() && compile::is_hlsl(&text);
        let language = if is_misnamed { Language::Hlsl } else { language };
        let source = &ShaderFile { language: Some(language), ..source.clone() };
        let mut entries = compile::entry_points(source, language, &text);
        // With a stage given but no `main` to be seen, the compiler has the last word.
        if let Some(stage) = source.stage.filter(|_| entries.is_empty() && !self.request.in_folder) {
            entries.push(("main".into(), Ok(stage)));
        }
        for (entry, stage) in entries {
            let stage = stage.map_err(within(&source.path));
            let lines = self.request.wants_lines();
            let done = stage.and_then(|stage| {
                self.entry(&ResolvedSource { source, text: &text, language, stage, entry: &entry, lines })
            });
            done.unwrap_or_else(|error| self.push(Some(&entry), Err(error)));
        }
        Ok(())
    }

    fn entry(&mut self, text: &ResolvedSource) -> Result<()> {
        let Some(mut named) = self.memo.text(text, Optimise::No)? else { return Ok(()) };
        let wanted = !named.optimised && matches!(self.request.purpose, Purpose::Driver | Purpose::Lines);
        let optimised = wanted.then(|| self.memo.text(text, Optimise::Yes).ok()).flatten().flatten();
        if wanted && optimised.is_none() {
            named
                .notes
                .push("shaderc's optimiser failed on it, so the driver was given it unoptimised".into());
        }
        let source = ShaderFile { entry: Some(text.entry.into()), ..text.source.clone() };
        let (spirv, named) = optimised.as_ref().map_or((&named, None), |optimised| (optimised, Some(&named)));
        self.spirv(&source, spirv, named).map_err(within(&source.path))
    }

    fn wgsl(&mut self, source: &ShaderFile) -> Result<()> {
        let CompileRequest { toolchain, constants, .. } = self.request;
        let (text, marks) = self.expand(|edit| compile::expand(source, edit))?;
        let through_tint = toolchain.compiler == Compiler::Tint;
        // Tint has the last word on WGSL that naga cannot read, though only naga can tell of its overrides.
        let wgsl = match Wgsl::parse(&text) {
            Err(_) if through_tint && constants.is_empty() => None,
            parsed => Some(parsed?),
        };
        let entries: Vec<_> = match &wgsl {
            Some(wgsl) => wgsl.entry_points().map(String::from).collect(),
            None => tint::declarations::scan(&text.text)
                .entries
                .into_iter()
                .map(|(name, _)| name)
                .collect(),
        };
        let overrides = wgsl.as_ref().map(Wgsl::overrides).unwrap_or_default();
        let (constants, default_constants) = self.constants(&overrides).map_err(within(&source.path))?;
        let names: Vec<_> = entries.iter().map(String::as_str).collect();
        let chosen = self.chosen(&names, source.entry.as_deref()).map_err(within(&source.path))?;
        for entry in chosen.into_iter().map(|index| names[index]) {
            let module = match &wgsl {
                Some(wgsl) if !through_tint => wgsl.compile(Some(entry), &constants, toolchain),
                _ => tint::compile(&text, Some(entry), &constants, toolchain, self.progress),
            };
            let module = module.map(|mut module| {
                module.reflection.default_workgroup_size = wgsl
                    .as_ref()
                    .is_some_and(|wgsl| wgsl.has_default_workgroup_size(entry, &constants));
                let defines = source.defines.clone();
                let default_constants = default_constants.clone();
                Module { defines, constants: constants.clone(), default_constants, ..module }
            });
            self.push(Some(entry), module.and_then(|module| self.traced(module, marks.as_ref())));
        }
        Ok(())
    }
}

fn within(path: &Path) -> impl Fn(Error) -> Error {
    move |error| error.about(path.display())
}
