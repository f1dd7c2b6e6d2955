//! Users' shader files to SPIR-V.

#[cfg(feature = "glsl")]
mod glsl;
mod hlsl;
mod layout;
mod names;
mod preprocess;
mod wgsl;

use std::path::{Component, Path, PathBuf};

pub use self::names::tokens;
pub use self::preprocess::{Expanded, preprocess};
pub use self::wgsl::Wgsl;
use super::{Guards, reflect};
use crate::plan::{Constants, Language, Source, Stage};
use crate::{Error, Result, files};

/// The most that one source file, or WGSL with its imports, may hold.
pub const TEXT_LIMIT: u64 = 16 * files::MIB;
pub const SPIRV_LIMIT: u64 = 64 * files::MIB;
/// How many lines of a compiler's complaint are shown.
const COMPLAINT_LINES: usize = 12;

/// SPIR-V, and what made it.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// In the host's byte order.
    pub words: Vec<u32>,
    /// `shaderc`, `dxc`, `naga`, or `spirv` for a binary that was only read.
    pub compiler: String,
    /// The compiler's version and options.
    pub options: String,
    /// The constants that are still to be set as specialization constants. WGSL bakes its own in.
    pub constants: Constants,
}

/// Whether GLSL and HLSL go through the optimiser, which strips names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Optimise {
    Yes,
    No,
}

/// One entry point of GLSL or HLSL, with nothing left to infer.
struct Unit<'a> {
    source: &'a Source,
    text: &'a str,
    language: Language,
    stage: Stage,
    entry: &'a str,
}

/// The language that was given, or else the one that the file's name implies.
pub fn language(source: &Source) -> Option<Language> {
    source.language.or_else(|| names::language_of(&source.path))
}

/// The same, or an error that says how to give it.
pub fn required_language(source: &Source) -> Result<Language> {
    language(source).ok_or_else(|| {
        let path = source.path.display();
        Error::Input(format!(
            "{path}: its name does not tell its language; add --language glsl, hlsl, wgsl or spirv"
        ))
    })
}

/// Compiles a file in any language; WGSL goes through naga with these guards.
pub fn file(source: &Source, constants: &Constants, guards: Guards, optimise: Optimise) -> Result<Compiled> {
    match required_language(source)? {
        Language::Spirv => {
            let bytes = files::read(&source.path, SPIRV_LIMIT)?;
            let words = reflect::words(&bytes).map_err(|error| in_file(&source.path, error))?;
            Ok(Compiled {
                words,
                compiler: "spirv".into(),
                options: String::new(),
                constants: constants.clone(),
            })
        }
        Language::Wgsl => Wgsl::parse(&expand(source)?)?.compile(source.entry.as_deref(), constants, guards),
        language => {
            let text = read_source(&source.path)?;
            let mut entries = entry_points(source, language, &text);
            let names: Vec<_> = entries.iter().map(|(name, _)| name.as_str()).collect();
            // With no `main` to be seen, the compiler has the last word.
            let chosen = if names.is_empty() { Ok(0) } else { reflect::choose_entry(&names, None) };
            let chosen = chosen.map_err(|error| in_file(&source.path, error))?;
            entries.push(("main".into(), stage(source, None, &[])));
            let (entry, stage) = entries.swap_remove(chosen);
            let stage = stage.map_err(|error| in_file(&source.path, error))?;
            native(&Unit { source, text: &text, language, stage, entry: &entry }, constants, optimise)
        }
    }
}

/// The entry points of GLSL or HLSL text, each with its stage or why it has none. An include has
/// no entry points.
pub fn entry_points(source: &Source, language: Language, text: &str) -> Vec<(String, Result<Stage>)> {
    let tokens = names::tokens(text);
    let mut found = match language {
        Language::Hlsl => hlsl::entry_points(text),
        _ => {
            // A stage's own file may take its `main` from an include.
            let extension = source.path.extension().unwrap_or_default();
            let whole = tokens.contains(&"version") && extension != "glsl";
            let has_main = whole || tokens.windows(3).any(|window| window == ["void", "main", "("]);
            Vec::from_iter(has_main.then(|| ("main".to_owned(), None)))
        }
    };
    if let Some(wanted) = &source.entry {
        let marked = found.iter().find(|(name, _)| name == wanted).and_then(|(_, stage)| *stage);
        found = vec![(wanted.clone(), marked)];
    }
    found.into_iter().map(|(name, marked)| (name, stage(source, marked, &tokens))).collect()
}

fn stage(source: &Source, marked: Option<Stage>, tokens: &[&str]) -> Result<Stage> {
    let sized = || tokens.iter().any(|token| token.starts_with("local_size_")).then_some(Ok(Stage::Compute));
    (marked.or(source.stage).map(Ok))
        .or_else(|| names::stage_of_pragma(tokens))
        .or_else(|| names::stage_of_name(&source.path))
        .or_else(sized)
        .unwrap_or_else(|| {
            Err(Error::Input(
                "its name does not tell its stage; add --stage compute, vertex or fragment".into(),
            ))
        })
}

fn native(unit: &Unit, constants: &Constants, optimise: Optimise) -> Result<Compiled> {
    let defines = unit.source.defines.iter().flat_map(|(name, value)| [name, value]);
    if defines.map(String::as_str).chain([unit.entry]).any(|text| text.contains(['\0', '\n'])) {
        let why = "a definition or entry point holds a line break or NUL; remove it";
        return Err(in_file(&unit.source.path, Error::Input(why.into())));
    }
    if unit.language == Language::Hlsl
        && let Ok(program) = which::which("dxc")
    {
        return hlsl::dxc(&program, unit, constants);
    }
    #[cfg(feature = "glsl")]
    return glsl::compile(unit, constants, optimise);
    #[cfg(not(feature = "glsl"))]
    {
        let _ = optimise;
        Err(Error::Environment(format!(
            "{}: this vkarms was built without shaderc; build it with `--features glsl`, or give it SPIR-V",
            unit.source.path.display()
        )))
    }
}

/// Reads and preprocesses a WGSL file.
pub fn expand(source: &Source) -> Result<Expanded> {
    let load = |name: &str, from: &Path| include(name, from, &source.includes);
    preprocess(&source.path, &read_source(&source.path)?, &source.defines, &load)
}

pub fn read_source(path: &Path) -> Result<String> {
    let text = files::read_text(path, TEXT_LIMIT)?;
    if text.contains('\0') {
        let why = "it is not text; save it as UTF-8, or add --language spirv if it is a binary";
        return Err(in_file(path, Error::Input(why.into())));
    }
    Ok(text)
}

/// Finds an included file beside the one that names it, and then in each of `folders`.
fn include(name: &str, from: &Path, folders: &[PathBuf]) -> Result<(PathBuf, String)> {
    let beside = from.parent().into_iter().chain(folders.iter().map(PathBuf::as_path));
    let found = beside.map(|folder| folder.join(name.replace('\\', "/"))).find(|path| path.is_file());
    let found = found.ok_or_else(|| Error::Input(format!("cannot find `{name}`; add its folder with -I")))?;
    Ok((tidy(&found), read_source(&found)?))
}

/// A path without `.` and `folder/..`, so that two spellings of it compare equal.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if tidied.file_name().is_some() && !tidied.is_symlink() => _ = tidied.pop(),
            other => tidied.push(other),
        }
    }
    tidied
}

/// Puts a file's name before an error that does not have it, such as one from reflection.
pub fn in_file(path: &Path, error: Error) -> Error {
    match error {
        Error::Input(why) => Error::Input(format!("{}: {why}", path.display())),
        Error::Unsupported(why) => Error::Unsupported(format!("{}: {why}", path.display())),
        other => other,
    }
}

/// The start of what a compiler said, naming the file if it did not.
fn complaint(path: &Path, said: &str) -> Error {
    let said = said.trim().lines().take(COMPLAINT_LINES).collect::<Vec<_>>().join("\n");
    let named = said.contains(&*path.to_string_lossy());
    if named { Error::Input(said) } else { in_file(path, Error::Input(said)) }
}
