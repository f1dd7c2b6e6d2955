//! What a record says about the source of one shader or arm. Every command that has a view of source fills in these
//! types, and leaves the layout to `view`.

use std::collections::{BTreeMap, HashMap};

use crate::results::Place;
use crate::table::Severity;

/// The lines of each source file, by the file's name.
pub type FileLines<'a> = HashMap<&'a str, Vec<&'a str>>;

/// The source of one shader or arm, with its figures and findings.
#[derive(Default)]
pub struct AnnotatedSource<'a> {
    pub title: String,
    /// The names by which a table's cells and failures link to the source.
    pub link_names: Vec<String>,
    /// A few words after the title, which stay in view when the source is folded.
    pub summary: String,
    /// Sentences above the findings.
    pub lead: Vec<String>,
    /// Whether there is something to change. If not, a page with several sources folds this one.
    pub needs_attention: bool,
    /// The findings, with the most important first.
    pub findings: Vec<SourceFinding<'a>>,
    /// The headings of the figures beside each line. The first figure is drawn on a bar.
    pub columns: Vec<String>,
    /// Sentences that say what the columns mean.
    pub key: Vec<&'static str>,
    /// The figures of each line that has code.
    pub lines: Vec<LineFigures<'a>>,
    pub files: FileLines<'a>,
    pub machine_code: Option<&'a str>,
}

/// The figures of one source line.
pub struct LineFigures<'a> {
    pub place: Place,
    /// The text under each of the source's `columns`.
    pub figures: Vec<String>,
    /// The length of the line's bar, from 0 to 1.
    pub bar: f64,
    /// The instructions that the line made. A click on the line shows them.
    pub instructions: &'a [String],
}

/// One piece of advice or one hazard, with the lines that it concerns.
pub struct SourceFinding<'a> {
    pub severity: Severity,
    pub title: String,
    /// The lines, with the most important first.
    pub places: Vec<FindingPlace<'a>>,
    /// What to do about the finding. It may be empty.
    pub help: String,
}

/// One line of a finding.
#[derive(Default)]
pub struct FindingPlace<'a> {
    pub place: Place,
    /// What the list of findings says about the line.
    pub label: String,
    /// What is said below the line itself. It is empty if the line's figures say enough.
    pub remark: String,
    /// A place to which the remark links, such as the other line of a race.
    pub related: Option<Place>,
    /// The name by which a table's cell links to the line.
    pub link_name: Option<String>,
    /// The line's text, for a record that does not hold the whole file.
    pub text: Option<&'a str>,
}

/// Splits files into lines. `keys` has each file's name with its key in a record's `sources`.
pub fn file_lines<'a>(
    keys: impl IntoIterator<Item = (&'a String, &'a String)>,
    sources: &'a BTreeMap<String, String>,
) -> FileLines<'a> {
    let mut files = FileLines::new();
    for (name, key) in keys {
        if let Some(text) = sources.get(key) {
            files.entry(name).or_insert_with(|| text.lines().collect());
        }
    }
    files
}

/// Makes a sentence of a remark that has neither its capital nor its full stop.
pub fn sentence(remark: &str) -> String {
    let mut characters = remark.trim_end_matches('.').chars();
    match characters.next() {
        Some(initial) => format!("{}{}.", initial.to_uppercase(), characters.as_str()),
        None => String::new(),
    }
}
