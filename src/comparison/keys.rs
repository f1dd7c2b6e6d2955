//! Gives each row of statistics the key by which it is matched with a row of the other run.
//!
//! A key has no more in it than is needed to tell a run's rows apart. So a row still matches after one of its defines
//! has changed, unless the defines are what tells it from another row.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use crate::results::Pipeline;

/// What identifies a row within its run.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RowKey {
    pub path: String,
    pub entry: String,
    pub variant: Option<String>,
    pub target: String,
    /// More words, which are added only if several rows agree in all the other fields.
    pub qualifiers: Vec<String>,
}

/// A row, with its key so far.
type KeyedRow<'a> = (RowKey, &'a Pipeline);

/// The qualifiers that can tell rows apart, in the order in which they are tried.
const QUALIFIERS: [fn(&Pipeline) -> String; 3] =
    [|row| row.stage.clone(), compiler_and_settings, executable_name];

/// The name of a row's executable, in a form that lasts: RADV 22.3 has `Vertex Shader` where 26.1 has `vertex`.
fn executable_name(row: &Pipeline) -> String {
    let name = row.executable.as_deref().unwrap_or_default().to_lowercase();
    name.trim_end_matches(" shaders").trim_end_matches(" shader").into()
}

/// A row's compiler, defines, constants and subgroup size, as in `naga TILE=16 wave32`.
fn compiler_and_settings(row: &Pipeline) -> String {
    let mut text = row.compiler.clone();
    for (name, value) in row.defines.iter().chain(&row.constants) {
        text += &format!(" {name}={value}");
    }
    if let Some(size) = row.subgroup_size {
        text += &format!(" wave{size}");
    }
    text
}

/// The old and the new rows by their keys. No two rows of one run share a key.
pub fn rows_by_key<'a>(
    old: &'a [Cow<Pipeline>],
    new: &'a [Cow<Pipeline>],
) -> (IndexMap<RowKey, &'a Pipeline>, IndexMap<RowKey, &'a Pipeline>) {
    let mut old = with_plain_keys(old);
    let mut new = with_plain_keys(new);
    // If a key needs a qualifier in either run, it gets that qualifier in both, so that the rows still match.
    for qualifier in QUALIFIERS {
        let mut ambiguous = keys_split_by(qualifier, &old);
        ambiguous.extend(keys_split_by(qualifier, &new));
        for (key, row) in old.iter_mut().chain(&mut new) {
            if ambiguous.contains(key) {
                key.qualifiers.push(qualifier(row));
            }
        }
    }
    (number_duplicates(old), number_duplicates(new))
}

fn with_plain_keys<'a>(rows: &'a [Cow<Pipeline>]) -> Vec<KeyedRow<'a>> {
    let plain_key = |row: &Pipeline| RowKey {
        path: row.relative_path.as_ref().unwrap_or(&row.name).clone(),
        entry: row.entry.clone(),
        variant: row.variant.clone(),
        target: row.target.clone(),
        qualifiers: Vec::new(),
    };
    rows.iter().map(|row| (plain_key(row), &**row)).collect()
}

/// The keys that are shared by rows which differ in this qualifier.
fn keys_split_by(qualifier: fn(&Pipeline) -> String, rows: &[KeyedRow]) -> HashSet<RowKey> {
    let mut first_values = HashMap::new();
    let mut split = HashSet::new();
    for (key, row) in rows {
        let value = qualifier(row);
        let first_value = first_values.entry(key).or_insert_with(|| value.clone());
        if *first_value != value {
            split.insert(key.clone());
        }
    }
    split
}

/// Tells apart the rows that still share a key, by adding `#2`, `#3` and so on to all but the first.
fn number_duplicates(rows: Vec<KeyedRow<'_>>) -> IndexMap<RowKey, &Pipeline> {
    let mut counts = HashMap::<RowKey, usize>::new();
    let mut rows_by_key = IndexMap::with_capacity(rows.len());
    for (mut key, row) in rows {
        if rows_by_key.contains_key(&key) {
            let count = counts.entry(key.clone()).or_insert(1);
            *count += 1;
            key.qualifiers.push(format!("#{count}"));
        }
        rows_by_key.insert(key, row);
    }
    rows_by_key
}
