//! The rows of a view of source: one for each line of each file that has figures or findings.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;

use super::annotated::{AnnotatedSource, LineFigures};
use crate::report::pressure::NO_LINE;
use crate::results::Place;
use crate::table::Severity;
use crate::table::diagnostic::{printable_source, truncate};
use crate::table::printable;

/// The most characters of a line that are shown. A generated shader may be all on one line.
const LONGEST_LINE: usize = 400;

/// One source line, or the code of a function or of the driver that has no line.
#[derive(Default, Serialize)]
pub struct SourceRow {
    /// The row's anchor, if a finding concerns it.
    pub anchor: Option<String>,
    pub number: Option<u32>,
    pub text: String,
    /// The text under each column. A line with no code has none.
    pub figures: Vec<String>,
    /// The length of the bar, in percent.
    pub bar: f64,
    /// The instructions that the line made, one to a line of text.
    pub instructions: String,
    /// The severity of the most severe finding that concerns the line.
    pub mark: Option<Severity>,
    pub remarks: Vec<RowRemark>,
    /// Whether the line and its neighbours must stay out of the folds.
    #[serde(skip)]
    pub stays_in_view: bool,
}

/// What a finding says below one of its lines.
#[derive(PartialEq, Serialize)]
pub struct RowRemark {
    pub text: String,
    /// The name and the anchor of another line of the finding.
    pub related: Option<(String, String)>,
}

/// The rows of all the files of one view. Code that has no file is under `None`.
pub struct RowsByFile<'a> {
    view_anchor: &'a str,
    files: IndexMap<Option<String>, BTreeMap<Place, SourceRow>>,
}

impl<'a> RowsByFile<'a> {
    /// Makes the rows. The files are in the order of their first findings, and then of their first figures.
    pub fn new(source: &AnnotatedSource, view_anchor: &'a str) -> Self {
        let mut rows = Self { view_anchor, files: IndexMap::new() };
        let found_places = || source.findings.iter().flat_map(|finding| &finding.places);
        for found in found_places() {
            rows.files.entry(found.place.file.clone()).or_default();
        }
        for line in &source.lines {
            let file = rows.files.entry(line.place.file.clone()).or_default();
            file.insert(line.place.clone(), row_with_figures(line));
        }
        for found in found_places() {
            if let Some(text) = found.text {
                rows.row(&found.place).text = shown_text(text);
            } else {
                rows.row(&found.place);
            }
        }

        for (name, file) in &mut rows.files {
            let lines = name.as_deref().and_then(|name| source.files.get(name));
            add_text(file, name, lines.map_or(&[], Vec::as_slice));
        }
        rows
    }

    /// The row of a place, which is added if there is none.
    pub fn row(&mut self, place: &Place) -> &mut SourceRow {
        let file = self.files.entry(place.file.clone()).or_default();
        let key = existing_key(file, place).unwrap_or(place).clone();
        file.entry(key).or_insert_with(|| empty_row(place))
    }

    /// Gives the row of a place an anchor, such as `source1-file2-28`, and returns it.
    pub fn anchor(&mut self, place: &Place) -> String {
        let (file_index, _, file) = self.files.get_full(&place.file).expect("each place has its file");
        let key = existing_key(file, place).unwrap_or(place);
        let row_number = file.range(..key).count() + 1;
        let anchor = format!("{}-file{}-{row_number}", self.view_anchor, file_index + 1);
        self.row(place).anchor = Some(anchor.clone());
        anchor
    }

    /// Each file's name and its rows, with the code that has no file last.
    pub fn into_files(self) -> Vec<(Option<String>, Vec<SourceRow>)> {
        let files = self.files.into_iter();
        let mut files: Vec<_> = files.map(|(name, rows)| (name, rows.into_values().collect())).collect();
        files.sort_by_key(|(name, _)| name.is_none());
        files
    }
}

/// The key of the row that shows a place: the place itself, or else the same line in any function.
fn existing_key<'a>(file: &'a BTreeMap<Place, SourceRow>, place: &Place) -> Option<&'a Place> {
    if let Some((key, _)) = file.get_key_value(place) {
        return Some(key);
    }
    let start_of_line = Place { function: None, ..place.clone() };
    let (key, _) = file.range(start_of_line..).next()?;
    (key.line.is_some() && key.line == place.line).then_some(key)
}

/// A row that has only the name of its place.
fn empty_row(place: &Place) -> SourceRow {
    let text = if *place == Place::default() { NO_LINE.into() } else { printable(&place.shortest()) };
    SourceRow { number: place.line, text, ..SourceRow::default() }
}

fn row_with_figures(line: &LineFigures) -> SourceRow {
    let instructions: Vec<String> = line.instructions.iter().map(|text| printable(text)).collect();
    SourceRow {
        figures: line.figures.clone(),
        bar: (100.0 * line.bar).clamp(0.0, 100.0),
        instructions: instructions.join("\n"),
        ..empty_row(&line.place)
    }
}

/// Gives a file's rows their text, and adds a row for each of its other `lines`.
fn add_text(file: &mut BTreeMap<Place, SourceRow>, name: &Option<String>, lines: &[&str]) {
    for number in 1..=lines.len() as u32 {
        let place = Place { file: name.clone(), line: Some(number), function: None };
        if existing_key(file, &place).is_none() {
            file.insert(place, SourceRow { number: Some(number), ..SourceRow::default() });
        }
    }
    for row in file.values_mut() {
        let index = row.number.and_then(|number| (number as usize).checked_sub(1));
        if let Some(text) = index.and_then(|index| lines.get(index)) {
            row.text = shown_text(text);
        }
    }
}

fn shown_text(line: &str) -> String {
    truncate(&printable_source(line), LONGEST_LINE)
}
