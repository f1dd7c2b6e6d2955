//! Where a module's instructions come from.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A place in a shader's source. With no part known, it stands for what the compiler itself made.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Place {
    /// The source file, as its compiler was given it or found it.
    pub file: Option<String>,
    /// The line, from 1.
    pub line: Option<u32>,
    /// The function, in WGSL and where there is no line.
    pub function: Option<String>,
}

impl Place {
    /// The least that tells where it is: the file and line, or else the file and any function.
    pub(crate) fn shortest(&self) -> String {
        match (&self.file, self.line, &self.function) {
            (Some(file), None, Some(function)) => format!("{file}, function {function}"),
            (Some(file), None, None) => file.clone(),
            _ => self.to_string(),
        }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.file, self.line, &self.function) {
            (Some(file), Some(line), _) => write!(f, "{file}:{line}"),
            (_, _, Some(function)) => write!(f, "function {function}"),
            _ => f.write_str("no line"),
        }
    }
}

/// The key to a module whose every `OpLine` names one made-up file, and has the number of a place for its line.
/// So a driver need only repeat a number, whatever form the module's own debug information had.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LineTable {
    /// That file. It differs from module to module, since a driver may merge stages.
    pub name: String,
    /// Line 1 is the first.
    pub places: Vec<Place>,
    /// The text of the places' files, where it is to be had.
    pub sources: BTreeMap<String, String>,
}

impl LineTable {
    pub fn place(&self, number: u32) -> Option<&Place> {
        self.places.get((number as usize).checked_sub(1)?)
    }

    pub fn rename_files(&mut self, rename: impl Fn(&str) -> String) {
        self.places
            .iter_mut()
            .filter_map(|place| place.file.as_mut())
            .for_each(|file| *file = rename(file));
        let sources = std::mem::take(&mut self.sources).into_iter();
        self.sources = sources.map(|(file, text)| (rename(&file), text)).collect();
    }
}
