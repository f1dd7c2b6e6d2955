//! The tables of a comparison that name rows: the regressions, the worst and best, and every change.

use super::figures::{
    FigureId, FigureVerdict, MovedFigure, all_figures, first_line, short_row_name, shortened, shown_figures,
    uses_drivers_names,
};
use super::sentences::{MAX_SENTENCE_WIDTH, at_most, defaults_caveat};
use super::{DiffView, SummarySize};
use crate::report::{distinct, grouped};
use crate::results::{Change, Diff};
use crate::table::{Cell, ColumnRole, Table};
use crate::words::counted;

/// The figures that stand beside the one by which rows are ranked, if there is room.
const COMPANION_FIGURES: [&str; 5] = ["instructions", "cycles", "registers", "code_bytes", "occupancy"];
/// The most rows in a table of a page. A browser takes seconds for each few thousand.
const MAX_PAGE_ROWS: usize = 5000;
const FIGURE_COLUMNS: [&str; 5] = ["row", "figure", ">old", ">new", ">change"];

fn figure_row(name: &str, figure: &MovedFigure) -> Vec<Cell> {
    let mut row = vec![name.into(), figure.id.label().into()];
    row.extend(figure.cells());
    row
}

fn row_without_figures(name: &str, what: &str) -> Vec<Cell> {
    [name, what, "", "", ""].map(Cell::from).into()
}

/// What stands in place of a figure for a change that is an error.
pub fn error_label(change: &Change) -> &'static str {
    if change.is_new { "error" } else { "became an error" }
}

/// A table with a line for each figure of each row that changed.
pub fn every_figure(diff: &Diff) -> Table {
    let mut table = Table::new("Changed rows", &[&FIGURE_COLUMNS[..], &["verdict"]].concat());
    let mut add = |mut row: Vec<Cell>, verdict: Cell| {
        row.push(verdict);
        table.rows.push(row);
    };
    let mut notes = Vec::new();
    for change in &diff.changes {
        for figure in shown_figures(change, uses_drivers_names(diff)) {
            add(figure_row(&change.name, &figure), figure.verdict.cell());
        }
        if let Some(error) = &change.error {
            add(row_without_figures(&change.name, error_label(change)), FigureVerdict::Regression.cell());
            notes.push(format!("{}: {}", change.name, first_line(error)));
        }
    }
    for name in &diff.fixed {
        add(row_without_figures(name, "passes its checks"), "fixed".into());
    }
    Table { notes, ..table }
}

/// A table of the first `limit` rows that fail the gate, each with the first reason why. Errors come first, and
/// last the stages that share their code with an earlier one.
pub fn regressions(diff: &Diff, SummarySize { regressions: limit, name_width, .. }: SummarySize) -> Table {
    let failing = || diff.changes.iter().filter(|change| change.regression);
    let mut ordered: Vec<&Change> = failing().collect();
    ordered.sort_by_key(|change| (change.error.is_none(), change.is_repeat));
    let mut table = Table::new("Regressions", &FIGURE_COLUMNS);
    let mut messages = Vec::new();
    for change in ordered.into_iter().take(limit) {
        let name = short_row_name(&change.name, name_width);
        match all_figures(change).find(|figure| figure.verdict == FigureVerdict::Regression) {
            Some(figure) => table.rows.push(figure_row(&name, &figure)),
            None => table.rows.push(row_without_figures(&name, error_label(change))),
        }
        messages.extend(change.error.as_deref().map(|error| first_line(error).to_owned()));
    }
    let messages: Vec<String> = distinct(messages).into_iter().collect();
    table.notes = at_most(&messages, limit.div_ceil(3), "error");

    if table.rows.len() < diff.regressions() {
        let causes = failing().flat_map(|change| {
            let figures = change.figures.iter().filter(|figure| figure.regression);
            figures.map(|figure| figure.name).chain(change.error.as_ref().map(|_| "error"))
        });
        let counts = grouped(causes, |&cause| cause);
        let counts = counts
            .iter()
            .map(|(cause, rows)| format!("{} in {}", FigureId::Common(cause).label(), rows.len()));
        let counts: Vec<String> = counts.collect();
        table.title = format!(
            "The first {} of {} regressions ({})",
            table.rows.len(),
            diff.regressions(),
            counts.join(", ")
        );
    }
    table
}

/// A row in which the ranking figure moved.
struct RankedRow<'a> {
    change: &'a Change,
    figure: MovedFigure<'a>,
}

/// The rows in which the ranking figure got worse, and those in which it got better, each with the largest move first.
#[derive(Default)]
pub struct Ranking<'a> {
    hurt: Vec<RankedRow<'a>>,
    helped: Vec<RankedRow<'a>>,
}

/// Ranks the rows by how far a figure moved, as a share of its old value. An old value below the median counts as the
/// median, or else the tiniest shaders would always lead.
pub fn rank<'a>(view: &DiffView<'a>) -> Ranking<'a> {
    let Some(id) = view.ranking.map(|index| view.totals[index].id) else { return Ranking::default() };
    let ranked_row =
        |change| Some(RankedRow { change, figure: all_figures(change).find(|figure| figure.id == id)? });
    let mut rows: Vec<RankedRow> = view
        .diff
        .changes
        .iter()
        .filter(|change| !change.is_repeat)
        .filter_map(ranked_row)
        .collect();

    let mut old_values: Vec<f64> = rows.iter().map(|row| row.figure.old).collect();
    old_values.sort_by(f64::total_cmp);
    let median = old_values
        .get(old_values.len() / 2)
        .copied()
        .filter(|&median| median > 0.0)
        .unwrap_or(1.0);
    let size = |row: &RankedRow| (row.figure.new - row.figure.old).abs() / row.figure.old.max(median);
    rows.sort_by(|left, right| size(right).total_cmp(&size(left)));

    let (helped, hurt) = rows.into_iter().partition(|row| row.figure.verdict == FigureVerdict::Helped);
    Ranking { hurt, helped }
}

/// A table of the `limit` worst rows, and then as many of the best.
pub fn movers(
    view: &DiffView,
    ranking: &Ranking,
    SummarySize { movers: limit, name_width, .. }: SummarySize,
) -> Table {
    let Some(id) = view.ranking.map(|index| view.totals[index].id) else { return Table::default() };
    let rows: Vec<&RankedRow> = ranking
        .hurt
        .iter()
        .take(limit)
        .chain(ranking.helped.iter().take(limit))
        .collect();
    let worst_count = ranking.hurt.len().min(limit);
    let title = match (worst_count, rows.len() - worst_count) {
        (_, 0) => "Worst",
        (0, _) => "Best",
        _ => "Worst and best",
    };

    let mut table = Table::over(format!("{title} by {}", id.label()), &rows);
    table.column(ColumnRole::Name, "row", |row| short_row_name(&row.change.name, name_width));
    for (index, name) in [">old", ">new", ">change"].into_iter().enumerate() {
        table.column(ColumnRole::Answer, name, |row| row.figure.cells()[index].clone());
    }
    for name in COMPANION_FIGURES {
        let companion = view.totals.iter().find(|line| line.id.common() == Some(name) && line.id != id);
        if let Some(line) = companion {
            table.column(ColumnRole::Detail, &format!(">{}", line.id.label()), |row| {
                let figure = all_figures(row.change).find(|figure| figure.id == line.id);
                figure.map(|figure| figure.cells()[2].clone()).unwrap_or_default()
            });
        }
    }
    table.group(|left, right| {
        (left.figure.verdict == FigureVerdict::Helped) == (right.figure.verdict == FigureVerdict::Helped)
    });
    table.finish()
}

/// A table for a page, with a line for each row that changed and a column for each figure, which sorts by the change.
pub fn figures_in_columns(view: &DiffView) -> Table {
    let diff = view.diff;
    let shown = |change| (change, shown_figures(change, uses_drivers_names(diff)));
    let rows: Vec<(&Change, Vec<MovedFigure>)> = diff.changes.iter().take(MAX_PAGE_ROWS).map(shown).collect();
    let in_rows = distinct(rows.iter().flat_map(|(_, figures)| figures).map(|figure| figure.id));
    let in_totals = view.ranking.map(|index| &view.totals[index]).into_iter().chain(&view.totals);
    let ids = distinct(
        in_totals
            .map(|line| line.id)
            .filter(|id| in_rows.contains(id))
            .chain(in_rows.iter().copied()),
    );

    let mut table = Table::over("Changed rows", &rows);
    table.column(ColumnRole::Name, "row", |(change, _)| &change.name);
    table.column(ColumnRole::Answer, "verdict", |(change, _)| {
        if change.regression { FigureVerdict::Regression.cell() } else { Cell::default() }
    });
    for id in ids {
        table.column(ColumnRole::Answer, &format!(">{}", id.label()), |(_, figures)| {
            let Some(figure) = figures.iter().find(|figure| figure.id == id) else { return Cell::default() };
            let [_, _, change] = figure.cells();
            Cell { text: format!("{} ({})", figure.values(), change.text), ..change }
        });
    }
    table.column(ColumnRole::Answer, "error", |(change, _)| {
        shortened(change.error.as_deref().unwrap_or_default(), MAX_SENTENCE_WIDTH)
    });
    Table { notes: cut_note(diff.changes.len()).into_iter().collect(), ..table.finish() }
}

/// Cuts a table down to what a page can hold.
pub fn cut_for_page(mut table: Table) -> Table {
    table.notes.extend(cut_note(table.rows.len()));
    table.rows.truncate(MAX_PAGE_ROWS);
    table
}

fn cut_note(rows: usize) -> Option<String> {
    let left_out = rows.checked_sub(MAX_PAGE_ROWS).filter(|&count| count > 0)?;
    Some(format!(
        "{} did not fit this page; `vkarms diff` lists all with --wide or --json.",
        counted(left_out, "more row")
    ))
}

/// The tables of the rows that have no changed figures: those whose code changed all the same, those that could not be
/// compared, and those that only one side has.
pub fn without_figures(diff: &Diff) -> [Table; 3] {
    let mut same = Table::new("Same figures, other code", &["row", "what changed", "note"]);
    for row in &diff.same_figures {
        let what = if row.module_changed { "module" } else { "machine code" };
        let caveat = defaults_caveat(&[row]).filter(|_| row.module_changed).unwrap_or_default();
        same.rows.push(vec![Cell::from(&row.name), what.into(), caveat.into()]);
    }

    let mut uncompared = Table::new("Not compared", &["row", "cause"]);
    for row in &diff.uncompared {
        uncompared
            .rows
            .push(vec![Cell::from(&row.name), first_line(&row.reason).into()]);
    }

    let mut unmatched = Table::new("Added and removed", &["row", "change"]);
    for (what, names) in [("added", &diff.added), ("removed", &diff.removed)] {
        unmatched.rows.extend(names.iter().map(|name| vec![name.into(), what.into()]));
    }
    [same, uncompared, unmatched]
}
