//! A parsed TOML file whose errors name their line: a bench file, or a list of variants or of passes.

use std::collections::HashMap;
use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use toml::Spanned;

use crate::data::{OutputOracle, TypedValues};
use crate::suggestion::suggest;
use crate::{Error, Result};

/// A value with its place in the file. Its form depends on its key: most keys take a number, an expression or
/// a list of them.
pub type SpannedValue = Spanned<toml::Value>;
/// A name with its place in the file.
pub type SpannedName = Spanned<String>;
/// A table whose keys the user chooses, in the order of the file.
pub type NamedEntries<T> = IndexMap<SpannedName, T>;

/// A TOML file parsed into the schema `S`, with its text kept so that errors can quote a line.
pub struct TomlFile<S> {
    pub path: PathBuf,
    text: FileText,
    pub schema: S,
    pub attached: Attachments,
}

/// The data that an experiment holds in memory, which the bench file generated from it refers to.
#[derive(Clone, Default)]
pub struct Attachments {
    /// Shader sources, by the path that stands for each in the file.
    pub shaders: HashMap<PathBuf, String>,
    /// Arrays, by the path that stands for each in the file.
    pub arrays: HashMap<PathBuf, TypedValues>,
    /// Checking closures, by the name of the output that each checks.
    pub oracles: HashMap<String, OutputOracle>,
    /// Whether a pass may name its compiler by a path. It may if the caller's own code wrote the passes.
    pub allows_compiler_paths: bool,
}

/// A file's text, for quoting in errors.
struct FileText {
    /// What errors call the file.
    title: String,
    body: String,
    /// False for text that vkarms generated and never saved, in which the user could not look up a line.
    has_line_numbers: bool,
}

/// Rewords serde's message for an unknown key, which lists every known key, to suggest the nearest one.
fn describe_unknown_key(message: &str) -> Option<String> {
    let (key, known) = message.strip_prefix("unknown field `")?.rsplit_once("`, expected ")?;
    let known = known.split('`').skip(1).step_by(2);
    Some(format!("unknown key `{key}`; {}", suggest(key, known)))
}

impl<S: DeserializeOwned> TomlFile<S> {
    pub fn parse(path: &Path, body: String) -> Result<Self> {
        Self::from_text(path, FileText { title: path.display().to_string(), body, has_line_numbers: true })
    }

    /// Parses text that was generated from an experiment. Paths in the text are relative to the folder of
    /// `path`.
    pub fn generated(path: &Path, body: String, attached: Attachments) -> Result<Self> {
        let text = FileText { title: path.display().to_string(), body, has_line_numbers: false };
        Ok(Self { attached, ..Self::from_text(path, text)? })
    }

    fn from_text(path: &Path, text: FileText) -> Result<Self> {
        let schema = toml::from_str(&text.body).map_err(|error| {
            // The parser's errors have no kinds, so its wording is all that there is to improve on.
            let problem = match error.message() {
                "duplicate key" => "this is set twice; keep one, or write [[arm]] for each arm".into(),
                "invalid type: map, expected a sequence" => {
                    "a list is needed; write [[arm]], [[arm.pass]] or pass = [{ ... }]".into()
                }
                other => describe_unknown_key(other).unwrap_or_else(|| other.replacen("field `", "key `", 1)),
            };
            into_input_error(text.misfit(error.span().unwrap_or_default(), problem))
        })?;
        Ok(Self { path: path.into(), text, schema, attached: Attachments::default() })
    }
}

impl<S> TomlFile<S> {
    /// An [`Error::Input`] that names and quotes the line of `place`.
    pub fn error<T>(&self, place: &Spanned<T>, problem: impl Display) -> Error {
        into_input_error(self.misfit(place, problem))
    }

    /// Like [`Self::error`], but an [`Error::Misfit`]: a problem that other values of the parameters might
    /// not have, so that a sweep can skip this combination.
    pub fn misfit<T>(&self, place: &Spanned<T>, problem: impl Display) -> Error {
        self.text.misfit(place.span(), problem)
    }

    /// Whether the file exists on the disk, so that a command line can name it.
    pub fn is_saved(&self) -> bool {
        self.text.has_line_numbers
    }

    /// Resolves a path that the file gives, which is relative to the file's folder.
    pub fn resolve(&self, path: &str) -> PathBuf {
        resolve_beside(&self.path, path)
    }
}

/// Resolves `path` against the folder of `file`. Backslashes count as separators on every system.
pub fn resolve_beside(file: &Path, path: &str) -> PathBuf {
    file.with_file_name("").join(path.replace('\\', "/"))
}

impl FileText {
    /// An error that names and quotes the line on which `span` starts.
    fn misfit(&self, span: Range<usize>, problem: impl Display) -> Error {
        let lines_before = self.body.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
        let line = self.body.lines().nth(lines_before).unwrap_or_default().trim();
        let line_number =
            if self.has_line_numbers { format!(":{}", lines_before + 1) } else { String::new() };
        Error::Misfit {
            problem: format!("{}{line_number}: {problem}", self.title),
            line: format!("{line:.200}"),
        }
    }
}

/// Turns an [`Error::Misfit`] into an [`Error::Input`], for places where no other values of the parameters
/// are left to try. Any other error passes through.
pub fn into_input_error(error: Error) -> Error {
    match error {
        Error::Misfit { .. } => Error::Input(error.to_string()),
        other => other,
    }
}

/// Gives a part of a value the span of the whole, so that an error about the part quotes the right line.
pub fn part_of<T>(whole: &Spanned<T>, part: impl Into<toml::Value>) -> SpannedValue {
    Spanned::new(whole.span(), part.into())
}

/// The items of a list. Any other value counts as a list of one.
pub fn items(value: &SpannedValue) -> Vec<SpannedValue> {
    match value.get_ref() {
        toml::Value::Array(items) => items.iter().map(|item| part_of(value, item.clone())).collect(),
        _ => vec![value.clone()],
    }
}

/// The [`items`] of a key that may be absent.
pub fn optional_items(value: Option<&SpannedValue>) -> Vec<SpannedValue> {
    value.map(items).unwrap_or_default()
}

/// The scalars of a value, with lists and tables flattened in order.
pub fn leaves(value: &toml::Value) -> Vec<&toml::Value> {
    match value {
        toml::Value::Array(items) => items.iter().flat_map(leaves).collect(),
        toml::Value::Table(table) => table.values().flat_map(leaves).collect(),
        scalar => vec![scalar],
    }
}
