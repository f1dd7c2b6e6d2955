//! Where in the source a module's instructions come from. `shader/lines/` makes these tables.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A place in a shader's source. A place with no known part stands for code that the compiler itself added.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Place {
    /// The source file, as its compiler was given it or found it.
    pub file: Option<String>,
    /// The line, from 1.
    pub line: Option<u32>,
    /// The function. It is known in WGSL, and in modules that have no lines.
    pub function: Option<String>,
}

impl Place {
    /// The place's line in the text of its file.
    pub(crate) fn line_in<'a>(&self, text: &'a str) -> Option<&'a str> {
        text.lines().nth((self.line? as usize).checked_sub(1)?)
    }

    /// The shortest text that identifies the place: its file and line, or else its file and any function.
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

/// The places of a module's instructions, by number. Every `OpLine` of the module names one made-up file, and has a
/// place's number as its line. So a driver need only repeat a number, whatever form the module's own debug information
/// had.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LineTable {
    /// The name of the made-up file. It differs from module to module, since a driver may merge stages.
    pub name: String,
    /// The places, in order. The first has the number 1.
    pub places: Vec<Place>,
    /// The text of the places' files, where it could be found.
    pub sources: BTreeMap<String, String>,
}

impl LineTable {
    /// The place that an `OpLine` with this line number stands for.
    pub fn place(&self, number: u32) -> Option<&Place> {
        self.places.get((number as usize).checked_sub(1)?)
    }

    /// Applies `rename` to the name of every source file.
    pub fn rename_files(&mut self, rename: impl Fn(&str) -> String) {
        for place in &mut self.places {
            place.file = place.file.as_deref().map(&rename);
        }
        let sources = std::mem::take(&mut self.sources);
        self.sources = sources.into_iter().map(|(file, text)| (rename(&file), text)).collect();
    }
}
