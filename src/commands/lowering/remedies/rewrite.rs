//! The edits that remedies make to source files.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::paths::absolute;

/// Replaces some bytes of a file. With an empty range, it inserts.
#[derive(Clone, Debug)]
pub struct TextEdit {
    pub bytes: Range<usize>,
    pub replacement: String,
}

impl TextEdit {
    pub fn insert(at: usize, text: String) -> Self {
        Self { bytes: at..at, replacement: text }
    }
}

/// Edits to some files, grouped by *site*: the loop or function that they change together.
#[derive(Clone, Debug, Default)]
pub struct Rewrite {
    /// For each file's absolute path, the edits by the byte at which their site starts.
    files: BTreeMap<PathBuf, BTreeMap<usize, Vec<TextEdit>>>,
}

impl Rewrite {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// Adds the edits of the loop or function that starts at the byte `site`.
    pub(super) fn add(&mut self, path: &Path, site: usize, edits: Vec<TextEdit>) {
        self.files.entry(absolute(path)).or_default().insert(site, edits);
    }

    /// Copies the edits of `other` for each site that has none yet. Returns whether there was any such site.
    pub fn merge(&mut self, other: &Self) -> bool {
        let mut has_added = false;
        for (path, other_sites) in &other.files {
            let own_sites = self.files.entry(path.clone()).or_default();
            for (&site, edits) in other_sites {
                if let Entry::Vacant(vacant) = own_sites.entry(site) {
                    vacant.insert(edits.clone());
                    has_added = true;
                }
            }
        }
        has_added
    }

    /// Returns the `text` of the file at `path`, with that file's edits made.
    pub fn apply(&self, path: &Path, text: &str) -> String {
        let Some(sites) = self.files.get(&absolute(path)) else { return text.into() };
        let mut edits: Vec<&TextEdit> = sites.values().flatten().collect();
        edits.sort_by_key(|edit| (edit.bytes.start, edit.bytes.end));

        let mut edited = String::new();
        let mut copied_up_to = 0;
        for edit in edits {
            edited += text.get(copied_up_to..edit.bytes.start).unwrap_or_default();
            edited += &edit.replacement;
            copied_up_to = edit.bytes.end;
        }
        edited + text.get(copied_up_to..).unwrap_or_default()
    }
}
