//! The hazards that were found inside an arm's kernels, and how much of the kernels' work was checked.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{HazardKind, Place};

/// A fault in a kernel that may not show in its output.
///
/// The fields of its [`Location`] read as its own, as in `hazard.line`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hazard {
    /// The kind of hazard.
    pub kind: HazardKind,
    /// What happens, such as ``a race on `s[3]` ``.
    pub message: String,
    /// Where it happens.
    #[serde(flatten)]
    pub location: Location,
    /// For a race, the other access. For a barrier, the branch at which the threads diverge.
    pub other: Option<Location>,
    /// The variable, as the shader names it.
    pub variable: Option<String>,
    /// The innermost index into the variable, or the index that is out of bounds.
    pub index: Option<i64>,
    /// The pass in which it was seen, from 1.
    pub pass: usize,
    /// What to do about it.
    pub help: String,
    /// Whether the arm accepts its kind, and so is not wrong for it.
    pub accepted: bool,
    /// For each file in which it has a line, the file's key in the record's `sources`. A note has none.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, String>,
    /// The text for each of those keys, until [`hazard_sources`] collects it for the record.
    #[serde(skip)]
    pub(crate) texts: BTreeMap<String, Arc<str>>,
}

super::reads_as!(Hazard, location: Location);

impl Hazard {
    /// Its location, and then the other one if it has two.
    pub(crate) fn locations(&self) -> impl Iterator<Item = &Location> {
        std::iter::once(&self.location).chain(&self.other)
    }
}

/// The text of the files in which these hazards were found, by its SHA-256. A record holds each text once, however
/// many arms and cases have a hazard in it.
pub(crate) fn hazard_sources<'a>(hazards: impl IntoIterator<Item = &'a Hazard>) -> BTreeMap<String, String> {
    let mut sources = BTreeMap::new();
    for (key, text) in hazards.into_iter().flat_map(|hazard| &hazard.texts) {
        sources.entry(key.clone()).or_insert_with(|| text.to_string());
    }
    sources
}

impl std::fmt::Display for Hazard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} at {}", self.message, self.place.shortest())?;
        match &self.other {
            Some(other) if self.kind == HazardKind::Race && other.place != self.place => {
                write!(f, " and {}", other.place.shortest())
            }
            _ => Ok(()),
        }
    }
}

/// A line of a shader, and what a thread does there.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Location {
    /// The file and the line.
    #[serde(flatten)]
    pub place: Place,
    /// The text of that line.
    pub source: Option<String>,
    /// Which thread does what on that line, such as `thread 3 of workgroup (0, 0, 0) reads it`.
    pub label: String,
    /// That thread's index in its workgroup.
    pub thread: Option<u32>,
    /// The ID of that thread's workgroup.
    pub workgroup: Option<[u32; 3]>,
}

super::reads_as!(Location, place: Place);

/// How much of an arm was searched for races. Every workgroup is checked for the other kinds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Coverage {
    /// The workgroups of all its dispatches.
    pub workgroups: u64,
    /// The workgroups that were traced.
    pub traced_workgroups: u64,
    /// The traced workgroups' accesses and barriers that were recorded.
    pub events: u64,
    /// The accesses and barriers for which the trace had no room.
    pub dropped_events: u64,
    /// Whether a dispatch had to be traced in parts, whose workgroups were not compared with each other.
    pub in_parts: bool,
    /// What could not be checked, each with the reason as its label.
    pub unchecked: Vec<Location>,
}
