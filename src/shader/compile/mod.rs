//! Users' shader files to SPIR-V.

#[cfg(feature = "glsl")]
mod glsl;
mod hlsl;
mod layout;
mod linked_names;
mod names;
mod oil;
mod preprocess;
pub mod slang;
mod undefined_macros;
mod wesl;
mod wgsl;

use std::path::{Path, PathBuf};
use std::process::Command;

pub use self::linked_names::{source_name, usual_name};
pub use self::names::{ends_in_a_stage, is_hlsl, tokens};
pub use self::preprocess::{Expanded, preprocess};
pub use self::wgsl::Wgsl;
use super::reflect;
use crate::paths::{has_ending, tidy};
use crate::plan::{Language, ShaderFile, Stage};
use crate::{Error, Result, files};

/// The most that one source file, or WGSL with its imports, may hold.
pub const TEXT_LIMIT: u64 = 16 * files::MIB;
pub const SPIRV_LIMIT: u64 = 64 * files::MIB;
/// How many lines of a compiler's complaint are shown.
const COMPLAINT_LINES: usize = 12;

/// Most shaders of an engine compile only with some of the definitions that it gives them.
const ENGINE_DEFINES: &str = "if its engine sets definitions for it, add them with -D";

/// SPIR-V, and what made it.
#[derive(Clone, Debug)]
pub struct Spirv {
    /// In the host's byte order.
    pub words: Vec<u32>,
    /// `shaderc`, `dxc`, `slangc`, or `spirv` for a binary that was only read.
    pub compiler: &'static str,
    /// The compiler's version and options.
    pub options: String,
    pub optimised: bool,
    pub notes: Vec<String>,
}

/// Whether GLSL and HLSL go through the optimiser, which strips names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Optimise {
    Yes,
    No,
}

/// What to make of a WGSL file's text as it is read.
pub type SourceEditor<'a> = &'a dyn Fn(&Path, String) -> String;
pub const AS_WRITTEN: SourceEditor = &|_, text| text;

/// One entry point of GLSL or HLSL, with nothing left to infer.
pub struct ResolvedSource<'a> {
    pub source: &'a ShaderFile,
    pub text: &'a str,
    pub language: Language,
    pub stage: Stage,
    pub entry: &'a str,
    /// Whether the SPIR-V is to have source lines.
    pub lines: bool,
}

/// The language that was given, or else the one that the file's name implies.
pub fn language(source: &ShaderFile) -> Option<Language> {
    source.language.or_else(|| names::language_of(&source.path))
}

/// The same, or an error that says how to give it.
pub fn required_language(source: &ShaderFile) -> Result<Language> {
    language(source).ok_or_else(|| {
        let path = source.path.display();
        Error::Input(format!(
            "{path}: its name does not tell its language; add --language glsl, hlsl, slang, wgsl or spirv"
        ))
    })
}

/// Reads a SPIR-V file.
pub fn binary(path: &Path) -> Result<Spirv> {
    let words =
        reflect::words(&files::read(path, SPIRV_LIMIT)?).map_err(|error| error.about(path.display()))?;
    Ok(Spirv { words, compiler: "spirv", options: String::new(), optimised: true, notes: Vec::new() })
}

/// The entry points of GLSL or HLSL text, each with its stage or why it has none. An include has
/// no entry points.
pub fn entry_points(source: &ShaderFile, language: Language, text: &str) -> Vec<(String, Result<Stage>)> {
    let tokens = names::tokens(text);
    let mut found = match language {
        Language::Hlsl => hlsl_entry_points(source, text),
        _ => {
            // A stage's own file may take its `main` from an include.
            let extension = source.path.extension().unwrap_or_default();
            let whole = tokens.contains(&"version") && extension != "glsl";
            let has_main = whole || tokens.windows(3).any(|window| window == ["void", "main", "("]);
            has_main.then(|| ("main".to_owned(), None)).into_iter().collect::<Vec<_>>()
        }
    };
    if let Some(wanted) = &source.entry {
        let marked = found.iter().find(|(name, _)| name == wanted).and_then(|(_, stage)| *stage);
        found = vec![(wanted.clone(), marked)];
    }
    found
        .into_iter()
        .map(|(name, marked)| (name, stage(source, marked, &tokens)))
        .collect()
}

fn stage(source: &ShaderFile, marked: Option<Stage>, tokens: &[&str]) -> Result<Stage> {
    let sized = || {
        tokens
            .iter()
            .any(|token| token.starts_with("local_size_"))
            .then_some(Stage::Compute)
    };
    (marked.or(source.stage))
        .or_else(|| names::stage_of_pragma(tokens))
        .or_else(|| names::stage_of_name(&source.path))
        .or_else(sized)
        .ok_or_else(|| {
            Error::Input("its name does not tell its stage; add --stage, such as compute or fragment".into())
        })
}

/// Those of the preprocessed text, where a macro may have made one, and else those of the text as it stands.
fn hlsl_entry_points(
    #[cfg_attr(not(feature = "glsl"), expect(unused_variables))] source: &ShaderFile,
    text: &str,
) -> Vec<(String, Option<Stage>)> {
    #[cfg(feature = "glsl")]
    if let Some(text) = glsl::preprocess(&ResolvedSource {
        source,
        text,
        language: Language::Hlsl,
        stage: Stage::Compute,
        entry: "main",
        lines: false,
    }) {
        return hlsl::entry_points(&text);
    }
    hlsl::entry_points(text)
}

impl ResolvedSource<'_> {
    /// `None` if the preprocessor leaves no such entry point.
    #[cfg_attr(not(feature = "glsl"), expect(unused_variables, reason = "only shaderc has the choice"))]
    pub fn compile(&self, optimise: Optimise) -> Result<Option<Spirv>> {
        let path = self.source.path.display();
        let defines = self.source.defines.iter().flat_map(|(name, value)| [name, value]);
        if defines
            .map(String::as_str)
            .chain([self.entry])
            .any(|text| text.contains(['\0', '\n']))
        {
            return Err(Error::Input(format!(
                "{path}: a definition or entry point holds a line break or NUL; remove it"
            )));
        }
        if self.language == Language::Hlsl
            && let Ok(program) = which::which("dxc")
        {
            return hlsl::dxc(&program, self).map(Some);
        } else if self.language == Language::Hlsl && hlsl::needs_dxc(self.stage) {
            let stage = self.stage.words();
            return Err(Error::Environment(format!(
                "{path}: HLSL's {stage} shaders need dxc on PATH; it comes with the Vulkan SDK"
            )));
        }
        #[cfg(feature = "glsl")]
        return glsl::compile(self, optimise);
        #[cfg(not(feature = "glsl"))]
        Err(Error::Environment(format!(
            "{path}: this vkarms was built without shaderc; build it with `--features glsl`, or give it SPIR-V"
        )))
    }
}

/// Runs a compiler that takes `-D` and `-I`, and writes SPIR-V to the file that follows `output_flag`.
fn run_compiler(mut command: Command, output_flag: &str, source: &ShaderFile) -> Result<Spirv> {
    let folder = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
    let path = folder.path().join("out.spv");
    command.arg(output_flag).arg(&path);
    command.args(source.defines.iter().map(|(name, value)| format!("-D{name}={value}")));
    for folder in &source.includes {
        command.arg("-I").arg(folder);
    }
    // The leading `./` keeps a name from being read as a flag.
    let output = command.arg(Path::new(".").join(&source.path)).output();
    let output = output.map_err(Error::io(Path::new(command.get_program())))?;
    if !output.status.success() {
        return Err(complaint(&source.path, &String::from_utf8_lossy(&output.stderr), None));
    }
    binary(&path)
}

/// Reads a WGSL file, and makes plain WGSL of whichever dialect it is in.
pub fn expand(source: &ShaderFile, edit: SourceEditor) -> Result<Expanded> {
    let text = edit(&source.path, text_of(source)?);
    if has_ending(&source.path, "wesl") {
        return wesl::link(source, edit);
    } else if oil::is_its_dialect(&text) {
        return oil::compose(source, &text, edit);
    }
    let load = |name: &str, from: &Path| {
        include(name, from, &source.includes).map(|(path, text)| (path.clone(), edit(&path, text)))
    };
    preprocess(&source.path, &text, &source.defines, &load)
}

pub fn text_of(source: &ShaderFile) -> Result<String> {
    source.text.clone().map_or_else(|| read_source(&source.path), Ok)
}

pub fn read_source(path: &Path) -> Result<String> {
    let text = files::read_text(path, TEXT_LIMIT)?;
    if text.contains('\0') {
        let why = "it is not text; save it as UTF-8, or add --language spirv if it is a binary";
        return Err(Error::Input(why.into()).about(path.display()));
    }
    Ok(text)
}

/// Finds an included file beside the one that names it, and then in each of `folders`.
fn include(name: &str, from: &Path, folders: &[PathBuf]) -> Result<(PathBuf, String)> {
    let beside = from.parent().into_iter().chain(folders.iter().map(PathBuf::as_path));
    let found = beside
        .map(|folder| folder.join(name.replace('\\', "/")))
        .find(|path| path.is_file());
    let found = found.ok_or_else(|| Error::Input(format!("cannot find `{name}`; add its folder with -I")))?;
    Ok((tidy(&found), read_source(&found)?))
}

/// Why a shader and its imports did not make one module. `place` is a file and line, which may be an import's.
fn unlinked(source: &ShaderFile, place: Option<String>, why: &str, remedy: Option<&str>) -> Error {
    let root = source.path.display().to_string();
    let remedy = remedy.unwrap_or(ENGINE_DEFINES);
    let place =
        place.map(|place| if place.starts_with(&root) { place } else { format!("{root}: in {place}") });
    Error::Input(format!("{}: {why}; {remedy}", place.unwrap_or(root)))
}

/// The error for a failed compile: the start of the compiler's message, and advice on any undefined macro. It names
/// the file if the compiler did not. `preprocessed` is the shader's preprocessed text, if the compiler can give it.
fn complaint(path: &Path, message: &str, preprocessed: Option<&str>) -> Error {
    let first_lines: Vec<&str> = message.trim().lines().take(COMPLAINT_LINES).collect();
    let said = first_lines.join("\n") + &undefined_macros::advice(message, preprocessed);
    let named = said.contains(&*path.to_string_lossy());
    if named { Error::Input(said) } else { Error::Input(said).about(path.display()) }
}
