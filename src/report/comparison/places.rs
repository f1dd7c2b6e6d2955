//! Presents a run of `stats` in several places as the comparison of each later place with the first.

use super::{DiffView, SCREEN_LINES, sentences};
use crate::comparison::with_first_place;
use crate::report::problems;
use crate::results::{Diff, Stats};
use crate::table::terminal::Screen;
use crate::table::{Table, Weight};
use crate::words::counted;

/// The lines that are left for the run's answer, which follows the tables.
const ANSWER_LINES: usize = 5;

/// The tables of the comparisons for a terminal. A run in one place has none.
pub fn terminal_tables(record: &Stats, screen: Screen) -> Vec<Table> {
    // The run's own warnings are under its table of rows, which only `--wide` shows.
    let notes = if screen.wide { Vec::new() } else { problems::warnings(&record.warnings).collect() };
    let warnings = Table { notes, ..Table::default() };
    let taken_lines = ANSWER_LINES + screen.tables(std::slice::from_ref(&warnings)).lines().count();
    let mut tables =
        tables_of_each(record, |view| view.terminal_tables(screen, SCREEN_LINES.saturating_sub(taken_lines)));
    if !tables.is_empty() {
        tables.push(warnings);
    }
    tables
}

/// Puts the comparisons before a page's `usual` tables, which are then folded if they are long.
pub fn page_tables(record: &Stats, mut usual: Vec<Table>) -> Vec<Table> {
    let mut tables = tables_of_each(record, |view| view.page_tables());
    if !tables.is_empty() {
        for table in &mut usual {
            table.weight = Weight::Usual;
        }
    }
    tables.extend(usual);
    tables
}

fn tables_of_each(record: &Stats, tables_of: impl Fn(&DiffView) -> Vec<Table>) -> Vec<Table> {
    with_first_place(record)
        .iter()
        .flat_map(|diff| tables_of(&DiffView::new(diff)))
        .collect()
}

/// A sentence for each later place, or `None` for a run in one place.
pub fn findings(record: &Stats) -> Option<Vec<String>> {
    let findings: Vec<String> = with_first_place(record).iter().map(finding).collect();
    (!findings.is_empty()).then_some(findings)
}

fn finding(diff: &Diff) -> String {
    let mut text = if diff.totals.is_empty() && diff.statistics.is_empty() {
        "no row has statistics at both".into()
    } else {
        format!("{} of {} changed", diff.changes.len(), counted(diff.compared, "row"))
    };
    if let Some(headline) = sentences::headline(&DiffView::new(diff)) {
        text += &format!("; {headline}");
    }
    sentences::between_places(diff, Some(text))
}
