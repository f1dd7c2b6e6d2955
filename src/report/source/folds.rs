//! Divides a file's rows into stretches, so that a page shows the lines around its findings and folds the rest.

use serde::Serialize;

use super::rows::SourceRow;
use crate::table::Severity;
use crate::words::counted;

/// The lines that stay in view on each side of a finding.
const CONTEXT_LINES: usize = 2;
/// A shorter stretch is not folded, since the fold would save no room.
const MIN_FOLDED_LINES: usize = 4;
/// A longer run of lines without code, such as the unused part of an include, is shortened.
const MAX_LINES_WITHOUT_CODE: usize = 40;
/// The lines that are kept at each end of a shortened run.
const KEPT_LINES_WITHOUT_CODE: usize = 6;

/// One file of a view.
#[derive(Serialize)]
pub struct FoldedFile {
    pub name: String,
    /// Whether any of its lines are in view at first.
    pub is_open: bool,
    /// The first figure of its line with the longest bar. A file that is folded as a whole shows it.
    pub highest: Option<String>,
    pub stretches: Vec<RowStretch>,
}

/// Consecutive rows that are either all in view or all folded.
#[derive(Serialize)]
pub struct RowStretch {
    /// The row that stands for the others while they are folded. It is `None` if they are in view.
    pub fold: Option<SourceRow>,
    pub rows: Vec<SourceRow>,
}

impl FoldedFile {
    /// `has_figures` says whether the view has figures, so that a line without any is known to have no code.
    pub fn new(name: String, rows: Vec<SourceRow>, has_figures: bool) -> Self {
        let rows = if has_figures { shorten_runs_without_code(rows) } else { rows };
        let rows = mark_unknown_lines(rows);
        let is_open = rows.iter().any(|row| row.stays_in_view);
        let highest = longest_bar(&rows).map(|row| row.figures[0].clone());
        // A file that is folded as a whole has no folds inside, so one click shows all of it.
        let stretches = if is_open { fold_quiet_rows(rows) } else { vec![RowStretch { fold: None, rows }] };
        Self { name, is_open, highest, stretches }
    }

    /// The lines that the file takes on a page before any fold is opened.
    pub fn lines_in_view(&self) -> usize {
        let lines = |stretch: &RowStretch| if stretch.fold.is_some() { 1 } else { stretch.rows.len() };
        if self.is_open { 1 + self.stretches.iter().map(lines).sum::<usize>() } else { 1 }
    }
}

/// Splits rows into runs that have the same key. `keys` has one for each row.
fn split_into_runs(rows: Vec<SourceRow>, keys: &[bool]) -> Vec<(bool, Vec<SourceRow>)> {
    let mut rows = rows.into_iter();
    let runs = keys.chunk_by(|a, b| a == b);
    runs.map(|run| (run[0], rows.by_ref().take(run.len()).collect())).collect()
}

/// A row that stands for lines which the page does not hold.
fn omission(count: usize, description: &str) -> SourceRow {
    SourceRow { text: format!("… {} {description} …", counted(count, "line")), ..SourceRow::default() }
}

fn shorten_runs_without_code(rows: Vec<SourceRow>) -> Vec<SourceRow> {
    let lacks_code: Vec<bool> = rows.iter().map(|row| row.figures.is_empty() && row.mark.is_none()).collect();
    let mut kept = Vec::new();
    for (lacks_code, mut run) in split_into_runs(rows, &lacks_code) {
        if lacks_code && run.len() > MAX_LINES_WITHOUT_CODE {
            let omitted = KEPT_LINES_WITHOUT_CODE..run.len() - KEPT_LINES_WITHOUT_CODE;
            let replacement = omission(omitted.len(), "with no code");
            run.splice(omitted, [replacement]);
        }
        kept.append(&mut run);
    }
    kept
}

/// Adds a row wherever the numbers jump, as they do if a record has single lines and not their whole file.
fn mark_unknown_lines(rows: Vec<SourceRow>) -> Vec<SourceRow> {
    let mut marked: Vec<SourceRow> = Vec::new();
    for row in rows {
        if let Some(previous) = marked.last().and_then(|previous| previous.number)
            && let Some(step @ 2..) = row.number.map(|number| number - previous)
        {
            marked.push(omission(step as usize - 1, "that the result does not hold"));
        }
        marked.push(row);
    }
    marked
}

fn fold_quiet_rows(rows: Vec<SourceRow>) -> Vec<RowStretch> {
    let is_near_finding = |index: usize| {
        let neighbours = index.saturating_sub(CONTEXT_LINES)..rows.len().min(index + CONTEXT_LINES + 1);
        rows[neighbours].iter().any(|row| row.stays_in_view)
    };
    let is_in_view: Vec<bool> = (0..rows.len()).map(is_near_finding).collect();

    let mut stretches = Vec::new();
    for (is_in_view, rows) in split_into_runs(rows, &is_in_view) {
        let is_folded = !is_in_view && rows.len() >= MIN_FOLDED_LINES;
        stretches.push(RowStretch { fold: is_folded.then(|| fold_row(&rows)), rows });
    }
    stretches
}

/// The row that names folded lines. It has the longest bar among them, so that a fold hides no surprise.
fn fold_row(rows: &[SourceRow]) -> SourceRow {
    let mut numbers = rows.iter().filter_map(|row| row.number);
    let mut text = match (numbers.next(), numbers.next_back()) {
        (Some(first), Some(last)) => format!("lines {first}–{last}"),
        _ => counted(rows.len(), "more row"),
    };
    let is_severe = |row: &&SourceRow| row.mark.is_some_and(|mark| mark != Severity::Note);
    let severe_count = rows.iter().filter(is_severe).count();
    if severe_count > 0 {
        text += &format!(", {severe_count} of them marked");
    }

    let mut fold = SourceRow { text, ..SourceRow::default() };
    if let Some(longest) = longest_bar(rows) {
        fold.figures = vec![format!("≤{}", longest.figures[0])];
        fold.bar = longest.bar;
    }
    fold
}

/// The row with the longest bar, among those that have figures.
fn longest_bar(rows: &[SourceRow]) -> Option<&SourceRow> {
    let with_figures = rows.iter().filter(|row| !row.figures.is_empty());
    with_figures.max_by(|a, b| a.bar.total_cmp(&b.bar))
}
