//! A parsed TOML file whose errors name their line: a bench file, or a list of variants or of passes.

use std::collections::HashMap;
use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use toml::Spanned;

use crate::data::{OutputOracle, TypedValues};
use crate::{Error, Result};

/// A value whose form depends on its key: most take a number, an expression or a list of them.
pub type SpannedValue = Spanned<toml::Value>;
pub type SpannedName = Spanned<String>;
pub type NamedEntries<T> = IndexMap<SpannedName, T>;

pub struct TomlFile<S> {
    pub path: PathBuf,
    text: FileText,
    pub schema: S,
    pub attached: Attachments,
}

/// What an experiment holds in memory, for the bench file that is written from it.
#[derive(Clone, Default)]
pub struct Attachments {
    /// By the path that stands for each in the file.
    pub shaders: HashMap<PathBuf, String>,
    pub arrays: HashMap<PathBuf, TypedValues>,
    /// By the name of the output that each one checks.
    pub oracles: HashMap<String, OutputOracle>,
}

/// A file's text, for quoting in errors.
struct FileText {
    /// What errors call the file.
    title: String,
    body: String,
    /// The user cannot look up a line in text that vkarms wrote and never saved.
    has_line_numbers: bool,
}

impl<S: DeserializeOwned> TomlFile<S> {
    pub fn parse(path: &Path, body: String) -> Result<Self> {
        Self::from_text(path, FileText { title: path.display().to_string(), body, has_line_numbers: true })
    }

    /// Parses text that was written from an experiment. Its paths are taken as beside `path`.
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
                other => other.replacen("field `", "key `", 1),
            };
            firm(text.misfit(error.span().unwrap_or_default(), problem))
        })?;
        Ok(Self { path: path.into(), text, schema, attached: Attachments::default() })
    }
}

impl<S> TomlFile<S> {
    /// An error that names and shows the line of `place`.
    pub fn error<T>(&self, place: &Spanned<T>, problem: impl Display) -> Error {
        firm(self.misfit(place, problem))
    }

    /// The same, for a problem that other values of the parameters might not have.
    pub fn misfit<T>(&self, place: &Spanned<T>, problem: impl Display) -> Error {
        self.text.misfit(place.span(), problem)
    }

    /// Whether it is a file on the disk, which a command can be given.
    pub fn is_saved(&self) -> bool {
        self.text.has_line_numbers
    }

    /// A path that the file gives, which is relative to the file.
    pub fn beside(&self, path: &str) -> PathBuf {
        beside(&self.path, path)
    }
}

pub fn beside(file: &Path, path: &str) -> PathBuf {
    file.with_file_name("").join(path.replace('\\', "/"))
}

impl FileText {
    fn misfit(&self, span: Range<usize>, problem: impl Display) -> Error {
        let lines_before = self.body.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
        let line = self.body.lines().nth(lines_before).unwrap_or_default().trim();
        let number = if self.has_line_numbers { format!(":{}", lines_before + 1) } else { String::new() };
        Error::Misfit { problem: format!("{}{number}: {problem}", self.title), line: format!("{line:.200}") }
    }
}

/// Makes bad input of a misfit, where no other values of the parameters are left to try.
pub fn firm(error: Error) -> Error {
    match error {
        Error::Misfit { .. } => Error::Input(error.to_string()),
        other => other,
    }
}

/// A part of a value, which errors blame on the line of the whole.
pub fn part_of<T>(whole: &Spanned<T>, part: impl Into<toml::Value>) -> SpannedValue {
    Spanned::new(whole.span(), part.into())
}

/// The items of a list, or else the value alone.
pub fn items(value: &SpannedValue) -> Vec<SpannedValue> {
    let items = value
        .get_ref()
        .as_array()
        .map_or(std::slice::from_ref(value.get_ref()), Vec::as_slice);
    items.iter().map(|item| part_of(value, item.clone())).collect()
}

/// The scalars of a value, with lists and tables flattened in order.
pub fn leaves(value: &toml::Value) -> Vec<&toml::Value> {
    match value {
        toml::Value::Array(items) => items.iter().flat_map(leaves).collect(),
        toml::Value::Table(table) => table.values().flat_map(leaves).collect(),
        scalar => vec![scalar],
    }
}
