//! Compiles users' shader files to SPIR-V.
//!
//! This module works out a file's language, stage and entry points, and hands the file to that language's compiler.
//! `build.rs` calls it, and then reflects the SPIR-V.

mod expanded;
#[cfg(feature = "glsl")]
mod glsl;
mod glsl_programs;
mod glslang;
mod hlsl;
mod inference;
mod linked_names;
mod oil;
mod preprocess;
mod program;
pub mod slang;
mod undefined_macros;
mod wesl;
mod wgsl;
mod workgroup_layout;

use std::path::{Path, PathBuf};

pub use self::expanded::Expanded;
pub use self::inference::{ends_in_a_stage, language_of_path, stage_of_name_part, tokens, usual_extension};
pub use self::linked_names::{source_name, usual_name};
pub use self::preprocess::preprocess;
pub use self::program::CompilerProgram;
pub use self::wgsl::Wgsl;
use super::reflect;
use crate::paths::{has_ending, tidy};
use crate::plan::{CompilerKind, Language, ShaderFile, Stage};
use crate::{Error, Result, files};

/// The most bytes that one source file, or WGSL with its imports, may hold.
pub const TEXT_LIMIT: u64 = 16 * files::MIB;
/// The most bytes that a SPIR-V file may hold.
pub const SPIRV_LIMIT: u64 = 64 * files::MIB;
/// How many lines of a compiler's error message are shown.
const SHOWN_ERROR_LINES: usize = 12;

/// The default remedy for an error in linked WGSL. Most of an engine's shaders compile only with some of the
/// definitions that the engine gives them.
const ENGINE_DEFINES_REMEDY: &str = "if its engine sets definitions for it, add them with -D";

/// A SPIR-V module, and how it was made.
#[derive(Clone, Debug)]
pub struct Spirv {
    /// The module, in the host's byte order.
    pub words: Vec<u32>,
    /// `shaderc`, a program's name, or `spirv` for a binary that was only read.
    pub compiler: String,
    /// The compiler's version and options.
    pub options: String,
    /// Whether the module is final. shaderc, glslc and glslang make an unoptimised build first, to keep the names.
    pub optimised: bool,
    /// What the user should know about how the module was compiled.
    pub notes: Vec<String>,
}

/// Whether GLSL and HLSL go through the optimiser, which strips names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Optimise {
    Yes,
    No,
}

/// A function that rewrites each WGSL file as it is read. It takes the file's path and text, and returns the new text.
pub type SourceEditor<'a> = &'a dyn Fn(&Path, String) -> String;
/// The editor that changes nothing.
pub const AS_WRITTEN: SourceEditor = &|_, text| text;

/// One entry point of GLSL or HLSL, with nothing left to infer.
pub struct ResolvedSource<'a> {
    pub file: &'a ShaderFile,
    pub text: &'a str,
    pub language: Language,
    pub stage: Stage,
    pub entry: &'a str,
    /// Whether the SPIR-V is to have source lines.
    pub with_lines: bool,
}

/// The language that was given, or else the one that the file's name implies.
pub fn language(file: &ShaderFile) -> Option<Language> {
    file.language.or_else(|| language_of_path(&file.path))
}

/// The language of GLSL or HLSL text, where `named` is the one that was given or that the file's name implies.
pub fn true_language(file: &ShaderFile, named: Language, text: &str) -> Language {
    let is_misnamed_hlsl = file.language.is_none() && inference::is_hlsl(text);
    if is_misnamed_hlsl { Language::Hlsl } else { named }
}

/// The file's language, or an error that says how to give it.
pub fn required_language(file: &ShaderFile) -> Result<Language> {
    language(file).ok_or_else(|| {
        let path = file.path.display();
        Error::Input(format!(
            "{path}: its name does not tell its language; add --language glsl, hlsl, slang, wgsl or spirv"
        ))
    })
}

/// Reads a SPIR-V file.
pub fn read_spirv(path: &Path) -> Result<Spirv> {
    let bytes = files::read(path, SPIRV_LIMIT)?;
    let words = reflect::words(&bytes).map_err(|error| error.about(path.display()))?;
    Ok(Spirv { words, compiler: "spirv".into(), options: String::new(), optimised: true, notes: Vec::new() })
}

/// The entry points of GLSL or HLSL text, each with its stage or with why it has none. An include has no entry points.
pub fn entry_points(file: &ShaderFile, language: Language, text: &str) -> Vec<(String, Result<Stage>)> {
    let tokens = tokens(text);
    let mut entries = if language == Language::Hlsl {
        hlsl_entry_points(file, text)
    } else if has_glsl_main(&file.path, &tokens) {
        vec![("main".to_owned(), None)]
    } else {
        Vec::new()
    };

    if let Some(wanted) = &file.entry {
        let declared_stage = entries.iter().find(|(name, _)| name == wanted).and_then(|(_, stage)| *stage);
        entries = vec![(wanted.clone(), declared_stage)];
    }
    entries
        .into_iter()
        .map(|(name, declared_stage)| (name, infer_stage(file, declared_stage, &tokens)))
        .collect()
}

/// Whether GLSL has a `main`. A file with a `#version` and a stage's own extension may take it from an include.
fn has_glsl_main(path: &Path, tokens: &[&str]) -> bool {
    let is_whole_shader = tokens.contains(&"version") && path.extension().unwrap_or_default() != "glsl";
    is_whole_shader || tokens.windows(3).any(|window| window == ["void", "main", "("])
}

/// An entry point's stage. `declared_stage` is the one that its attributes or its name give, which comes first.
fn infer_stage(file: &ShaderFile, declared_stage: Option<Stage>, tokens: &[&str]) -> Result<Stage> {
    let stage = declared_stage
        .or(file.stage)
        .or_else(|| inference::stage_of_pragma(tokens))
        .or_else(|| inference::stage_of_file_name(&file.path));
    match stage {
        Some(stage) => Ok(stage),
        None if tokens.iter().any(|token| token.starts_with("local_size_")) => Ok(Stage::Compute),
        None => Err(Error::Input(
            "its name does not tell its stage; add --stage, such as compute or fragment".into(),
        )),
    }
}

/// The entry points of HLSL. A macro may make one, so the text is preprocessed first if that is possible.
fn hlsl_entry_points(
    #[cfg_attr(not(feature = "glsl"), expect(unused_variables))] file: &ShaderFile,
    text: &str,
) -> Vec<(String, Option<Stage>)> {
    #[cfg(feature = "glsl")]
    {
        // The preprocessor ignores the stage and the entry point.
        let source = ResolvedSource {
            file,
            text,
            language: Language::Hlsl,
            stage: Stage::Compute,
            entry: "main",
            with_lines: false,
        };
        if let Some(preprocessed) = glsl::preprocess(&source) {
            return hlsl::entry_points(&preprocessed);
        }
    }
    hlsl::entry_points(text)
}

impl ResolvedSource<'_> {
    /// Compiles the entry point: with the compiler that the user named, or else HLSL with dxc if that is installed,
    /// and anything else with shaderc. Returns `None` if shaderc's preprocessor leaves no such entry point.
    pub fn compile(&self, optimise: Optimise) -> Result<Option<Spirv>> {
        let path = self.file.path.display();
        let is_malformed = |text: &str| text.contains(['\0', '\n']);
        let mut defines = self.file.defines.iter();
        if is_malformed(self.entry) || defines.any(|(name, value)| is_malformed(name) || is_malformed(value))
        {
            return Err(Error::Input(format!(
                "{path}: a definition or entry point holds a line break or NUL; remove it"
            )));
        }

        let program = CompilerProgram::for_file(self.file, self.language)?;
        if let Some(dxc) = program.as_ref().filter(|program| program.kind == CompilerKind::Dxc) {
            return hlsl::compile_with_dxc(dxc, self).map(Some);
        }
        if self.language == Language::Hlsl && hlsl::needs_dxc(self.stage) {
            let stage = self.stage.prose_name();
            let is_named = self.file.compiler_choice.compiler.is_some();
            let remedy = if is_named { "as their `compiler`" } else { "on PATH" };
            return Err(Error::Environment(format!(
                "{path}: HLSL's {stage} shaders need dxc {remedy}; it comes with the Vulkan SDK"
            )));
        }
        if let Some(program) = &program {
            return glsl_programs::compile(program, self, optimise).map(Some);
        }

        #[cfg(feature = "glsl")]
        return glsl::compile(self, optimise);
        #[cfg(not(feature = "glsl"))]
        Err(Error::Environment(format!(
            "{path}: this vkarms was built without shaderc; build it with `--features glsl`, give it SPIR-V, \
             or set `compiler = \"glslc\"` in a bench file's pass or a list of variants"
        )))
    }
}

/// Reads a WGSL file, and makes plain WGSL of whichever dialect it is in.
pub fn expand(file: &ShaderFile, edit: SourceEditor) -> Result<Expanded> {
    let text = edit(&file.path, text_of(file)?);
    if has_ending(&file.path, "wesl") {
        return wesl::link(file, edit);
    }
    if oil::is_oil_dialect(&text) {
        return oil::compose(file, &text, edit);
    }

    let load = |name: &str, includer: &Path| {
        let (path, text) = read_include(name, includer, &file.includes)?;
        let edited = edit(&path, text);
        Ok((path, edited))
    };
    preprocess(&file.path, &text, &file.defines, &load)
}

/// A shader's text: what was given in memory, or else its file's.
pub fn text_of(file: &ShaderFile) -> Result<String> {
    match &file.text {
        Some(text) => Ok(text.clone()),
        None => read_source(&file.path),
    }
}

/// Reads a source file, and refuses a binary.
pub fn read_source(path: &Path) -> Result<String> {
    let text = files::read_text(path, TEXT_LIMIT)?;
    if text.contains('\0') {
        let why = "it is not text; save it as UTF-8, or add --language spirv if it is a binary";
        return Err(Error::Input(why.into()).about(path.display()));
    }
    Ok(text)
}

/// Finds an included file beside `includer`, and then in each of `folders`. Returns its tidied path and its text.
fn read_include(name: &str, includer: &Path, folders: &[PathBuf]) -> Result<(PathBuf, String)> {
    let relative = name.replace('\\', "/");
    let look_in = |folder: &Path| Some(folder.join(&relative)).filter(|path| path.is_file());
    let beside = includer.parent().and_then(look_in);
    let Some(path) = beside.or_else(|| folders.iter().find_map(|folder| look_in(folder))) else {
        return Err(Error::Input(format!("cannot find `{name}`; add its folder with -I")));
    };
    Ok((tidy(&path), read_source(&path)?))
}

/// The error for a shader that could not be linked with its imports. `place` is a file and line, which may be an
/// import's.
fn link_error(file: &ShaderFile, place: Option<String>, why: &str, remedy: &str) -> Error {
    let root = file.path.display().to_string();
    let place = match place {
        None => root,
        Some(place) if place.starts_with(&root) => place,
        Some(place) => format!("{root}: in {place}"),
    };
    Error::Input(format!("{place}: {why}; {remedy}"))
}

/// The error for linked WGSL that asks for the value of a definition that was not given.
fn missing_value_error(file: &ShaderFile, name: &str) -> Error {
    link_error(file, None, &format!("`{name}` has no value"), &undefined_macros::how_to_define(name))
}

/// The error for a failed compile: the start of the compiler's message, and advice on any undefined macro. It names
/// the file if the compiler did not. `preprocessed` is the shader's preprocessed text, if the compiler can give it.
fn compile_error(path: &Path, message: &str, preprocessed: Option<&str>) -> Error {
    let first_lines: Vec<&str> = message.trim().lines().take(SHOWN_ERROR_LINES).collect();
    let shown = first_lines.join("\n");
    let names_the_file = shown.contains(&*path.to_string_lossy());
    let error = Error::Input(shown + &undefined_macros::advice(message, preprocessed));
    if names_the_file { error } else { error.about(path.display()) }
}
