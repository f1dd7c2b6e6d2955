//! A diff as tables.

use crate::results::Diff;
use crate::table::terminal::Screen;
use crate::table::{Cell, Table};

impl Diff {
    /// Tables for a terminal.
    pub fn to_text(&self) -> String {
        Screen::default().tables(&tables(self))
    }

    /// The same as Markdown, as for a pull request.
    pub fn to_markdown(&self) -> String {
        tables(self).iter().map(Table::to_markdown).collect::<Vec<_>>().join("\n")
    }
}

pub fn tables(diff: &Diff) -> Vec<Table> {
    let mut changes = Table::new("Changes", &["row", "figure", ">old", ">new", ">change", "verdict"]);
    let fixed = if diff.fixed.is_empty() { String::new() } else { format!(", {} fixed", diff.fixed.len()) };
    changes.lead.push(format!(
        "{} compared, {} changed, {} regressed{fixed}, {} added, {} removed.",
        diff.compared,
        diff.changes.len(),
        diff.regressions(),
        diff.added.len(),
        diff.removed.len()
    ));
    changes
        .lead
        .extend(diff.warnings.iter().map(|warning| format!("Warning: {}.", first_line(warning))));
    for change in &diff.changes {
        let name = || Cell::from(change.name.as_str());
        for figure in &change.figures {
            let verdict = match (figure.regression, figure.hurt) {
                (true, _) => "REGRESSION",
                (_, true) => "hurt",
                _ => "helped",
            };
            let cells = before_and_after(figure.name, figure.old, figure.new);
            changes.rows.push(
                [name(), label(figure.name)]
                    .into_iter()
                    .chain(cells)
                    .chain([verdict.into()])
                    .collect(),
            );
        }
        if let Some(error) = &change.error {
            changes.rows.push(vec![
                name(),
                if change.is_new { "error" } else { "became an error" }.into(),
                "".into(),
                "".into(),
                "".into(),
                "REGRESSION".into(),
            ]);
            changes.notes.push(format!("{}: {}", change.name, first_line(error)));
        }
    }
    for name in &diff.fixed {
        changes
            .rows
            .push([name, "passes its checks", "", "", "", "fixed"].map(Cell::from).into());
    }

    let mut totals = Table::new("Totals", &["figure", ">old", ">new", ">change", ">helped", ">hurt"]);
    for total in &diff.totals {
        // A sum of fractions would mean nothing.
        let (name, rows) = match total.name {
            "occupancy" => ("mean occupancy".into(), total.rows as f64),
            other => (label(other), 1.0),
        };
        let cells = before_and_after(total.name, total.old / rows, total.new / rows);
        let counts = [total.helped, total.hurt].map(|count| Cell::count(Some(count as u64)));
        totals.rows.push([name].into_iter().chain(cells).chain(counts).collect());
    }

    let mut unmatched = Table::new("Added and removed", &["row", "change"]);
    for (names, how) in [(&diff.added, "added"), (&diff.removed, "removed")] {
        unmatched
            .rows
            .extend(names.iter().map(|name| vec![name.as_str().into(), how.into()]));
    }
    [changes]
        .into_iter()
        .chain([totals, unmatched].into_iter().filter(|table| !table.rows.is_empty()))
        .collect()
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

fn label(name: &str) -> Cell {
    match name {
        "p50_us" => "median µs".into(),
        "scalar_registers" => "SGPRs".into(),
        other => other.replace('_', " ").into(),
    }
}

fn before_and_after(name: &str, old: f64, new: f64) -> [Cell; 3] {
    let cell = |value: f64| match name {
        "occupancy" => Cell::percent(Some(value)),
        "p50_us" => Cell::figure(Some(value)),
        _ => Cell::count(Some(value as u64)),
    };
    let change = match name {
        _ if old == new => String::new(),
        "occupancy" => format!("{:+.1} points", (new - old) * 100.0),
        _ if old == 0.0 => "new".into(),
        _ => format!("{:+.1}%", (new / old - 1.0) * 100.0),
    };
    [cell(old), cell(new), change.into()]
}
