//! The tables of `diff`: the changes under their summary, the totals, and the rows that were added or removed.

use crate::report::answer::failures;
use crate::results::Diff;
use crate::table::terminal::Screen;
use crate::table::{Cell, Table};
use crate::words::joined;

impl Diff {
    /// The comparison as tables of plain text.
    pub fn to_text(&self) -> String {
        Screen::default().tables(&tables(self))
    }

    /// The comparison as Markdown, such as for a pull request.
    pub fn to_markdown(&self) -> String {
        joined(tables(self).iter().map(Table::to_markdown), "\n")
    }
}

pub fn tables(diff: &Diff) -> Vec<Table> {
    // The first table holds the summary, so it is shown even with no rows.
    let mut tables = vec![changes_table(diff)];
    for table in [totals_table(diff), unmatched_table(diff)] {
        if !table.rows.is_empty() {
            tables.push(table);
        }
    }
    tables
}

/// The lines above the changes: what regressed, the counts, and the warnings.
fn summary(diff: &Diff) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(regressions) = failures::of_diff(diff) {
        lines.push(regressions);
    }

    let fixed = if diff.fixed.is_empty() { String::new() } else { format!(", {} fixed", diff.fixed.len()) };
    lines.push(format!(
        "{} compared, {} changed, {} regressed{fixed}, {} added, {} removed.",
        diff.compared,
        diff.changes.len(),
        diff.regressions(),
        diff.added.len(),
        diff.removed.len()
    ));
    lines.extend(diff.warnings.iter().map(|warning| format!("Warning: {}.", first_line(warning))));
    lines
}

fn changes_table(diff: &Diff) -> Table {
    let mut table = Table::new("Changes", &["row", "figure", ">old", ">new", ">change", "verdict"]);
    table.lead = summary(diff);

    let row_without_figures =
        |name: &str, what: &str, verdict: &str| Vec::from([name, what, "", "", "", verdict].map(Cell::from));
    for change in &diff.changes {
        for figure in &change.figures {
            let verdict = if figure.regression {
                "REGRESSION"
            } else if figure.hurt {
                "hurt"
            } else {
                "helped"
            };
            let mut row = vec![Cell::from(&change.name), figure_label(figure.name)];
            row.extend(old_new_and_change(figure.name, figure.old, figure.new));
            row.push(verdict.into());
            table.rows.push(row);
        }
        if let Some(error) = &change.error {
            let what = if change.is_new { "error" } else { "became an error" };
            table.rows.push(row_without_figures(&change.name, what, "REGRESSION"));
            table.notes.push(format!("{}: {}", change.name, first_line(error)));
        }
    }
    for name in &diff.fixed {
        table.rows.push(row_without_figures(name, "passes its checks", "fixed"));
    }
    table
}

fn totals_table(diff: &Diff) -> Table {
    let mut table = Table::new("Totals", &["figure", ">old", ">new", ">change", ">helped", ">hurt"]);
    for total in &diff.totals {
        // Occupancy is shown as a mean, since a sum of fractions would mean nothing.
        let (label, divisor) = match total.name {
            "occupancy" => ("mean occupancy".into(), total.rows as f64),
            other => (figure_label(other), 1.0),
        };
        let mut row = vec![label];
        row.extend(old_new_and_change(total.name, total.old / divisor, total.new / divisor));
        row.push(Cell::count(Some(total.helped as u64)));
        row.push(Cell::count(Some(total.hurt as u64)));
        table.rows.push(row);
    }
    table
}

fn unmatched_table(diff: &Diff) -> Table {
    let mut table = Table::new("Added and removed", &["row", "change"]);
    for name in &diff.added {
        table.rows.push(vec![name.into(), "added".into()]);
    }
    for name in &diff.removed {
        table.rows.push(vec![name.into(), "removed".into()]);
    }
    table
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

/// What a table calls the figure that has this name in JSON.
fn figure_label(name: &str) -> Cell {
    match name {
        "p50_us" => "median µs".into(),
        "scalar_registers" => "SGPRs".into(),
        other => other.replace('_', " ").into(),
    }
}

/// The three cells that show how the figure of this name changed.
fn old_new_and_change(name: &str, old: f64, new: f64) -> [Cell; 3] {
    let cell = |value: f64| match name {
        "occupancy" => Cell::percent(Some(value)),
        "p50_us" => Cell::figure(Some(value)),
        _ => Cell::count(Some(value as u64)),
    };
    let change = if old == new {
        String::new()
    } else if name == "occupancy" {
        format!("{:+.1} points", (new - old) * 100.0)
    } else if old == 0.0 {
        "new".into()
    } else {
        format!("{:+.1}%", (new / old - 1.0) * 100.0)
    };
    [cell(old), cell(new), change.into()]
}
