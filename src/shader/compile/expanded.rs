//! Plain WGSL, as a preprocessor or linker made it from the user's files.

use std::path::{Path, PathBuf};

use super::{ENGINE_DEFINES_REMEDY, undefined_macros};

/// Preprocessed or linked WGSL. Preprocessed text also knows where each of its lines came from.
#[derive(Clone, Debug, Default)]
pub struct Expanded {
    pub text: String,
    /// The root file, then each import.
    pub files: Vec<PathBuf>,
    /// One origin for each line of `text`, or none if the text was linked.
    pub(super) origins: Vec<LineOrigin>,
}

/// Where one line of expanded text came from.
#[derive(Clone, Copy, Debug)]
pub(super) struct LineOrigin {
    /// An index into [`Expanded::files`].
    pub file: usize,
    /// The line in that file, from 1.
    pub line: usize,
}

impl Expanded {
    /// Text that a linker made from `files`, of which the first is the root. Its lines cannot be traced to theirs.
    pub fn linked(text: String, files: Vec<PathBuf>) -> Self {
        Self { text, files, origins: Vec::new() }
    }

    /// Whether the lines of the text can be traced to their files.
    pub fn has_lines(&self) -> bool {
        !self.origins.is_empty()
    }

    /// The file and line that a line of the text came from. Both lines count from 1.
    pub fn place(&self, line: usize) -> Option<(&Path, usize)> {
        let origin = self.origins.get(line.checked_sub(1)?)?;
        Some((&self.files[origin.file], origin.line))
    }

    /// The start of an error message about a line of the text, counted from 1: `file:line`, or else the root file alone.
    /// A line past the end counts as the last.
    pub fn origin(&self, line: Option<usize>) -> String {
        let index = line.and_then(|line| line.checked_sub(1));
        match index.and_then(|index| self.origins.get(index).or(self.origins.last())) {
            Some(origin) => format!("{}:{}", self.files[origin.file].display(), origin.line),
            None => self.files[0].display().to_string(),
        }
    }

    /// The end of an error message about a line of linked text, which quotes the line since no file has its number.
    /// It is empty for text whose lines can be traced.
    pub fn quote(&self, line: Option<usize>) -> String {
        if !self.has_lines()
            && let Some(index) = line.and_then(|line| line.checked_sub(1))
            && let Some(text) = self.text.lines().nth(index)
        {
            return format!(", at `{:.200}`; {ENGINE_DEFINES_REMEDY}", text.trim());
        }
        String::new()
    }

    /// A line of advice to append to a WGSL compiler's `message` if an undefined macro explains it, and else nothing.
    /// Linked text gets none, since in its dialects a definition does not replace a bare name.
    pub fn macro_advice(&self, message: &str) -> String {
        if self.has_lines() { undefined_macros::advice(message, None) } else { String::new() }
    }
}
