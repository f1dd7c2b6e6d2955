//! Sets the model's figures beside the hardware's counters, so that a reader can see how far to trust the model.

use super::add_arm_columns;
use super::passes::{PassRow, pass_rows};
use crate::report::suite_results::SuiteResults;
use crate::results::{Counters, ModelTotals};
use crate::table::{Cell, ColumnRole, Table, Tone, Weight, figure, percent};
use crate::words::{amount, change};

/// The model agrees with a counter if it is within this share of it.
const AGREEMENT: f64 = 0.1;

/// A figure that both the model and the counters give.
struct SharedFigure {
    name: &'static str,
    of_model: fn(&ModelTotals) -> Option<f64>,
    of_counters: fn(&Counters) -> Option<f64>,
    format: fn(f64) -> String,
}

const FIGURES: [SharedFigure; 3] = [
    SharedFigure {
        name: "sectors",
        of_model: |model| Some(model.sectors? as f64),
        of_counters: |counters| Some(counters.sectors? as f64),
        format: amount,
    },
    SharedFigure {
        name: "bank ways",
        of_model: |model| model.bank_ways,
        of_counters: |counters| counters.bank_ways,
        format: figure,
    },
    SharedFigure {
        name: "active lanes",
        of_model: |model| model.active_lanes,
        of_counters: |counters| counters.active_lanes,
        format: percent,
    },
];

impl SharedFigure {
    /// The model's figure for a pass and the counted one, if it has both.
    fn of(&self, row: &PassRow) -> Option<[f64; 2]> {
        let counted = (self.of_counters)(row.pass.counters.as_ref()?).filter(|counted| *counted > 0.0)?;
        Some([(self.of_model)(row.pass.model.as_ref()?)?, counted])
    }
}

fn is_miss([modelled, counted]: [f64; 2]) -> bool {
    (modelled / counted - 1.0).abs() > AGREEMENT
}

/// A row for each pass that has any figure from both.
pub fn table(suite: &SuiteResults) -> Table {
    let pairs =
        |row: &PassRow| -> Vec<[f64; 2]> { FIGURES.iter().filter_map(|figure| figure.of(row)).collect() };
    let mut rows = pass_rows(suite);
    rows.retain(|row| !pairs(row).is_empty());

    let mut table = Table::over(format!("{}, the model against the counters", suite.name), &rows);
    add_arm_columns(&mut table, |row| row.arm);
    if rows.iter().any(|row| row.number > 1) {
        table.column(ColumnRole::Answer, "pass", PassRow::label);
    }
    for figure in &FIGURES {
        table.column(ColumnRole::Answer, &format!(">{}", figure.name), |row| {
            let Some(pair @ [modelled, counted]) = figure.of(row) else { return Cell::default() };
            let format = figure.format;
            let miss =
                if is_miss(pair) { format!(" ({})", change(modelled / counted)) } else { String::new() };
            let text = format!("{} / {}{miss}", format(modelled), format(counted));
            Cell::ordered(text, modelled / counted).toned(Tone::Poor, is_miss(pair))
        });
    }

    let agreeing = rows.iter().filter(|row| !pairs(row).into_iter().any(is_miss)).count();
    let lead = format!(
        "Each cell has the model's figure, then the counted one, and any difference over {:.0}%. All agree in {agreeing} of {}.",
        100.0 * AGREEMENT,
        rows.len()
    );
    Table { lead: vec![lead], weight: Weight::Reference, ..table.finish() }
}
