//! A parsed TOML file whose errors name their line: a bench file, or a list of variants.

use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use toml::Spanned;

use crate::{Error, Result};

/// A value whose form depends on its key: most take a number, an expression or a list of them.
pub type Value = Spanned<toml::Value>;
pub type Name = Spanned<String>;
pub type Named<T> = IndexMap<Name, T>;

#[derive(Debug)]
pub struct File<S> {
    pub path: PathBuf,
    text: String,
    pub schema: S,
}

impl<S> File<S> {
    pub fn parse(path: &Path, text: String) -> Result<Self>
    where
        S: serde::de::DeserializeOwned,
    {
        let schema = toml::from_str(&text).map_err(|error| {
            let problem = match error.message() {
                "duplicate key" => "this is set twice; keep one, or write [[arm]] for each arm".into(),
                "invalid type: map, expected a sequence" => {
                    "a list is needed; write [[arm]], [[arm.pass]] or pass = [{ ... }]".into()
                }
                other => other.replacen("field `", "key `", 1),
            };
            located(path, &text, error.span().unwrap_or_default(), problem)
        })?;
        Ok(Self { path: path.into(), text, schema })
    }

    /// An error that names and shows the line of `place`.
    pub fn error<T>(&self, place: &Spanned<T>, problem: impl Display) -> Error {
        located(&self.path, &self.text, place.span(), problem)
    }

    /// A path that the file gives, which is relative to the file.
    pub fn beside(&self, path: &str) -> PathBuf {
        self.path.with_file_name("").join(path.replace('\\', "/"))
    }
}

fn located(path: &Path, text: &str, span: Range<usize>, problem: impl Display) -> Error {
    let before = text.as_bytes().iter().take(span.start).filter(|&&byte| byte == b'\n').count();
    let line = text.lines().nth(before).unwrap_or_default().trim();
    Error::Input(format!("{}:{}: {problem}\n    {line:.200}", path.display(), before + 1))
}

/// A part of a value, which errors blame on the line of the whole.
pub fn part_of<T>(whole: &Spanned<T>, part: impl Into<toml::Value>) -> Value {
    Spanned::new(whole.span(), part.into())
}

/// The items of a list, or else the value alone.
pub fn items(value: &Value) -> Vec<Value> {
    let items = value.get_ref().as_array().map_or(std::slice::from_ref(value.get_ref()), Vec::as_slice);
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

/// The end of a sentence about an unknown name: the nearest known one, or else all of them.
pub fn suggest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    let folded = |text: &str| format!("{text:.64}").to_lowercase();
    let distance = |other: &str| strsim::osa_distance(&folded(name), &folded(other));
    match known.iter().min_by_key(|other| distance(other)) {
        Some(nearest) if distance(nearest) <= name.len() / 3 => format!("did you mean `{nearest}`?"),
        Some(_) => format!("use one of `{}`", known.join("`, `")),
        None => "there are none".into(),
    }
}
