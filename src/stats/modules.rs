//! From one job to a module for each of its entry points.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};

use super::protocol::{File, Job, Outcome, Work};
use crate::plan::{Constants, Kernel, Language, Source};
use crate::results::Pipeline;
use crate::shader::compile::{self, Compiled, Optimise, Wgsl, in_file};
use crate::shader::reflect::{self, Parsed, SpecConstant};
use crate::shader::{self, Compiler, Module, Toolchain};
use crate::{Error, Result, files};

/// One entry point, or the whole file if it could not be read that far.
pub struct Unit {
    pub entry: Option<String>,
    pub module: Result<Module>,
    /// The constants that keep their defaults.
    pub defaults: BTreeMap<String, String>,
    pub note: Option<String>,
}

#[derive(Default)]
pub struct Units {
    pub units: Vec<Unit>,
    /// The command line's constants that the shader declares.
    pub applied: Vec<String>,
}

impl Job {
    /// Whether Tint may have to run, which needs the environment that the user gave.
    pub fn needs_node(&self) -> bool {
        match &self.work {
            Work::Builtin(toolchain) | Work::File(File { toolchain, .. }) => {
                toolchain.compiler == Compiler::Tint
            }
            Work::Ready(_) => false,
        }
    }

    pub fn units(&self) -> Units {
        let (name, mut units) = (&self.label.path, Units::default());
        let builtin =
            |toolchain| shader::resolve(&Kernel::Builtin(name.clone()), &Constants::new(), toolchain);
        match &self.work {
            Work::Builtin(toolchain) => units.push(None, builtin(toolchain)),
            Work::Ready(ready) => units.push(None, ready.module(name)),
            Work::File(file) => {
                if let Err(error) = units.add_file(file) {
                    units.push(None, Err(error));
                }
            }
        }
        units
    }
}

impl Unit {
    /// Adds to a row what only the source knows.
    pub fn annotate(&self, row: &mut Pipeline) {
        row.default_constants.clone_from(&self.defaults);
        row.notes.extend(self.note.clone());
        // Tint renames its entry point.
        row.entry = self.entry.clone().unwrap_or_else(|| row.entry.replace("dawn_entry_point", "main"));
    }
}

/// What an error from before the driver counts as.
pub fn outcome_of(error: &Error) -> Outcome {
    match error {
        Error::Unsupported(why) => Outcome::Skipped(why.clone()),
        other => Outcome::Invalid(other.to_string()),
    }
}

impl Units {
    fn push(&mut self, entry: Option<&str>, module: Result<Module>) {
        self.units.push(Unit { entry: entry.map(Into::into), module, defaults: BTreeMap::new(), note: None });
    }

    fn add_file(&mut self, file: &File) -> Result<()> {
        let path = &file.source.path;
        if file.in_folder && !may_be_shader(file) {
            return Ok(());
        }
        if file.preprocess.is_empty() || compile::language(&file.source) == Some(Language::Spirv) {
            return self.add_source(file, &file.source);
        }
        // The output keeps the file's name, which tells its stage, and its folder for includes.
        let folder = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
        let mut source =
            Source { path: folder.path().join(path.file_name().unwrap_or_default()), ..file.source.clone() };
        source.includes.splice(..0, path.parent().map(Into::into));
        let output = run_preprocessor(&file.preprocess, path)?;
        if reflect::words(&output).is_ok() {
            source.language = Some(Language::Spirv);
        }
        files::write(&source.path, output)?;
        let rename = |error| {
            let rename = |why: String| {
                why.replace(&*source.path.to_string_lossy(), &format!("{} (preprocessed)", path.display()))
            };
            match error {
                Error::Unsupported(why) => Error::Unsupported(rename(why)),
                other => Error::Input(rename(other.to_string())),
            }
        };
        self.add_source(file, &source).map_err(rename)?;
        self.units = std::mem::take(&mut self.units)
            .into_iter()
            .map(|unit| Unit { module: unit.module.map_err(rename), ..unit })
            .collect();
        Ok(())
    }

    fn add_source(&mut self, file: &File, source: &Source) -> Result<()> {
        let mut source = source.clone();
        if compile::language(&source).is_none() && is_spirv(&source.path)? {
            source.language = Some(Language::Spirv);
        }
        match compile::required_language(&source)? {
            Language::Spirv => {
                let compiled =
                    compile::file(&source, &Constants::new(), file.toolchain.guards, Optimise::No)?;
                self.add_spirv(file, &source, &compiled, None)?;
            }
            Language::Wgsl => self.add_wgsl(file, &source)?,
            language => self.add_text(file, &source, language)?,
        }
        if self.units.is_empty() && !file.in_folder {
            let remedy = "if it is an include, give a shader that uses it, and else name one with --entry";
            return Err(in_file(&source.path, Error::Input(format!("no entry point was found; {remedy}"))));
        }
        Ok(())
    }

    /// The constants to set in a shader that declares these, and the defaults of the rest.
    fn constants(
        &mut self,
        file: &File,
        declared: &[SpecConstant],
    ) -> Result<(Constants, BTreeMap<String, String>)> {
        if let Some(key) = file.constants.keys().find(|key| !declared.iter().any(|one| one.answers_to(key))) {
            return Err(SpecConstant::unknown(key, declared));
        }
        let (mut constants, mut defaults) = (Constants::new(), BTreeMap::new());
        for constant in declared {
            self.applied.extend(file.shared_constants.keys().filter(|key| constant.answers_to(key)).cloned());
            let given = if constant.given(&file.constants)?.is_some() {
                &file.constants
            } else {
                &file.shared_constants
            };
            let set: Vec<_> = given.iter().filter(|(key, _)| constant.answers_to(key)).collect();
            if set.is_empty() {
                let key = constant.name.clone().or(constant.id.map(|id| id.to_string()));
                defaults.extend(key.zip(constant.default.clone()));
            }
            constants.extend(set.into_iter().map(|(key, value)| (key.clone(), value.clone())));
        }
        Ok((constants, defaults))
    }

    /// `named` is a build of the same source that has kept its constants' names.
    fn add_spirv(
        &mut self,
        file: &File,
        source: &Source,
        compiled: &Compiled,
        named: Option<&Compiled>,
    ) -> Result<()> {
        let mut add = || {
            let parsed = Parsed::new(&compiled.words)?;
            let named = named.map(|named| Parsed::new(&named.words)).transpose()?;
            let mut by_id = Constants::new();
            let kept = parsed.constants(&by_id)?;
            let declared = named.as_ref().map_or(Ok(kept.clone()), |named| named.constants(&by_id))?;
            let (constants, defaults) = self.constants(file, &declared)?;
            // A bad value is refused here, where its constant still has a name.
            named.map(|named| named.constants(&constants)).transpose()?;
            for constant in declared.iter().filter(|one| kept.iter().any(|other| other.id == one.id)) {
                let id = constant.id.unwrap_or_default().to_string();
                by_id.extend(constant.given(&constants)?.map(|value| (id, value.to_owned())));
            }
            // HLSL was compiled for one entry point already.
            let wanted =
                source.entry.as_deref().filter(|_| compile::language(source) != Some(Language::Hlsl));
            let names: Vec<_> = parsed.entry_points.iter().map(|entry| entry.name.as_str()).collect();
            for index in chosen(file, &names, wanted)? {
                let entry = &parsed.entry_points[index];
                let module = parsed.reflect(entry, &by_id).map(|reflection| Module {
                    name: file.source.path.display().to_string(),
                    words: compiled.words.clone(),
                    reflection,
                    placements: Vec::new(),
                    compiler: compiled.compiler.clone(),
                    options: compiled.options.clone(),
                    defines: if compiled.compiler == "spirv" {
                        BTreeMap::new()
                    } else {
                        source.defines.clone()
                    },
                    constants: constants.clone(),
                    relies_on_robustness: false,
                });
                let module = module.map_err(|error| in_file(&source.path, error));
                self.units.push(Unit {
                    entry: Some(entry.name.clone()),
                    module,
                    defaults: defaults.clone(),
                    note: None,
                });
            }
            Ok(())
        };
        add().map_err(|error| in_file(&source.path, error))
    }

    fn add_text(&mut self, file: &File, source: &Source, language: Language) -> Result<()> {
        let text = compile::read_source(&source.path)?;
        for (entry, stage) in compile::entry_points(source, language, &text) {
            let mut add = |stage| {
                let source = Source { stage: Some(stage), entry: Some(entry.clone()), ..source.clone() };
                let build =
                    |optimise| compile::file(&source, &Constants::new(), file.toolchain.guards, optimise);
                let named = build(Optimise::No)?;
                match (named.compiler != "dxc").then(|| build(Optimise::Yes)) {
                    None => self.add_spirv(file, &source, &named, None),
                    Some(Ok(optimised)) => self.add_spirv(file, &source, &optimised, Some(&named)),
                    Some(Err(_)) => {
                        self.add_spirv(file, &source, &named, None)?;
                        let note = "shaderc's optimiser failed on it, so the driver was given it unoptimised";
                        self.units.last_mut().into_iter().for_each(|unit| unit.note = Some(note.into()));
                        Ok(())
                    }
                }
            };
            match stage.map_err(|error| in_file(&source.path, error)).and_then(&mut add) {
                Err(Error::Input(why)) if file.in_folder && why.contains("Missing entry point") => {}
                Err(error) => self.push(Some(&entry), Err(error)),
                Ok(()) => {}
            }
        }
        Ok(())
    }

    fn add_wgsl(&mut self, file: &File, source: &Source) -> Result<()> {
        let named = |error| in_file(&source.path, error);
        let text = compile::expand(source)?;
        let wgsl = Wgsl::parse(&text)?;
        let (constants, defaults) = self.constants(file, &wgsl.overrides()).map_err(named)?;
        let (names, stages): (Vec<_>, Vec<_>) = wgsl.entry_points().unzip();
        let chosen = chosen(file, &names, source.entry.as_deref()).map_err(named)?;
        for (index, stage) in stages.into_iter().enumerate().filter(|(index, _)| chosen.contains(index)) {
            let entry = names[index];
            let module = stage.map_err(named).and_then(|_| {
                let mut module = match file.toolchain.compiler {
                    Compiler::Tint => shader::from_wgsl(&text, Some(entry), &constants, &file.toolchain)?,
                    _ => through_naga(&wgsl, entry, &constants, file.toolchain)?,
                };
                module.name = file.source.path.display().to_string();
                module.defines.clone_from(&source.defines);
                module.reflection.default_workgroup_size = wgsl.has_default_workgroup_size(entry, &constants);
                Ok(module)
            });
            self.units.push(Unit {
                entry: Some(entry.into()),
                module,
                defaults: defaults.clone(),
                note: None,
            });
        }
        Ok(())
    }
}

/// One entry point of text that is parsed already, as a file may have many.
fn through_naga(wgsl: &Wgsl, entry: &str, constants: &Constants, toolchain: Toolchain) -> Result<Module> {
    let Compiled { words, options, .. } = wgsl.compile(Some(entry), constants, toolchain.guards)?;
    Ok(Module {
        name: String::new(),
        reflection: reflect::reflect(&words, None, &Constants::new())?,
        words,
        placements: Vec::new(),
        compiler: Toolchain { compiler: Compiler::Naga, ..toolchain }.to_string(),
        options,
        defines: BTreeMap::new(),
        constants: constants.clone(),
        relies_on_robustness: false,
    })
}

/// The indices of the entry points to compile. In a folder, `--entry` only selects.
fn chosen(file: &File, names: &[&str], wanted: Option<&str>) -> Result<Vec<usize>> {
    if wanted.is_some() && !file.in_folder {
        reflect::choose_entry(names, wanted)?;
    }
    Ok((0..names.len()).filter(|&index| wanted.is_none_or(|wanted| names[index] == wanted)).collect())
}

fn is_spirv(path: &Path) -> Result<bool> {
    use std::io::Read;
    let mut magic = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(4).read_to_end(&mut magic))
        .map_err(Error::io(path))?;
    Ok(reflect::words(&magic).is_ok())
}

/// Tells shaders from includes, and from other files that only have a shader's extension.
fn may_be_shader(file: &File) -> bool {
    let source = &file.source;
    let by_name = compile::language(&Source { path: source.path.clone(), ..Source::default() });
    let language = match compile::language(source) {
        Some(Language::Spirv) | None => return by_name.is_some() || is_spirv(&source.path).unwrap_or(true),
        Some(language) => language,
    };
    let extension = source.path.extension().unwrap_or_default();
    let Ok(text) = compile::read_source(&source.path) else {
        return by_name.is_some() && extension != "mesh";
    };
    let tokens = compile::tokens(&text);
    let has = |wanted: [&str; 2]| tokens.windows(2).any(|pair| pair == wanted);
    let named = |entry: &String| has([entry, "("]);
    match language {
        Language::Wgsl => {
            ["compute", "vertex", "fragment", "mesh", "task"].iter().any(|stage| has(["@", stage]))
        }
        Language::Hlsl => source.entry.as_ref().is_none_or(named),
        // GLSL that has a `main` but no version is the body of other files.
        _ => has(["#", "version"]) || !file.preprocess.is_empty() || by_name.is_some() && extension != "glsl",
    }
}

fn run_preprocessor(words: &[String], path: &Path) -> Result<Vec<u8>> {
    // The leading `./` keeps a name from being read as a flag.
    let argument = Path::new(".").join(path);
    let mut command = Command::new(&words[0]);
    command.args(words[1..].iter().map(|word| word.replace("{}", &argument.to_string_lossy())));
    if !words.iter().any(|word| word.contains("{}")) {
        command.arg(&argument);
    }
    let failed = |why: String| in_file(path, Error::Input(format!("--preprocess `{}` {why}", words[0])));
    let output =
        command.stdin(Stdio::null()).output().map_err(|error| failed(format!("did not start: {error}")))?;
    if !output.status.success() {
        return Err(failed(format!(
            "failed ({}): {:.2000}",
            output.status,
            String::from_utf8_lossy(&output.stderr).trim()
        )));
    }
    Ok(output.stdout)
}
