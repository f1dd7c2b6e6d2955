//! What the rows of two runs are matched by.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use crate::results::Pipeline;

/// The further words are used only where they are needed to tell rows apart.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RowKey {
    pub path: String,
    pub entry: String,
    pub variant: Option<String>,
    pub target: String,
    pub further: Vec<String>,
}

/// What else can tell rows apart, in the order in which it is tried.
const FURTHER: [fn(&Pipeline) -> String; 3] =
    [|row| row.stage.clone(), settings, |row| row.executable.clone().unwrap_or_default()];

fn settings(row: &Pipeline) -> String {
    let settings = row
        .defines
        .iter()
        .chain(&row.constants)
        .map(|(name, value)| format!(" {name}={value}"));
    let wave = row.subgroup_size.map(|size| format!(" wave{size}"));
    row.compiler.clone() + &settings.chain(wave).collect::<String>()
}

/// Each side's rows, under keys that no two of them share.
pub fn keyed(sides: [&[Pipeline]; 2]) -> [IndexMap<RowKey, &Pipeline>; 2] {
    let plain = |row: &Pipeline| RowKey {
        path: row.relative_path.clone().unwrap_or(row.name.clone()),
        entry: row.entry.clone(),
        variant: row.variant.clone(),
        target: row.target.clone(),
        further: Vec::new(),
    };
    let mut sides = sides.map(|rows| rows.iter().map(|row| (plain(row), row)).collect::<Vec<_>>());
    for word in FURTHER {
        let mut varying = HashSet::new();
        for side in &sides {
            let mut first = HashMap::new();
            let differs = |(key, row): &&(RowKey, &Pipeline)| {
                *first.entry(key.clone()).or_insert_with(|| word(row)) != word(row)
            };
            varying.extend(side.iter().filter(differs).map(|(key, _)| key.clone()));
        }
        sides
            .iter_mut()
            .flatten()
            .filter(|(key, _)| varying.contains(key))
            .for_each(|(key, row)| key.further.push(word(row)));
    }
    sides.map(|side| {
        let mut counts = HashMap::<_, usize>::new();
        let numbered = |(mut key, row): (RowKey, _)| {
            let count = *counts.entry(key.clone()).and_modify(|count| *count += 1).or_insert(1);
            key.further.extend((count > 1).then(|| format!("#{count}")));
            (key, row)
        };
        side.into_iter().map(numbered).collect()
    })
}
