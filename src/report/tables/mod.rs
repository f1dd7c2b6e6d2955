//! Builds the tables of each kind of result.
//!
//! A command's module has `tables`, which gives what the terminal and pages show, and most have `csv_table`, which
//! gives one table for a spreadsheet.

mod archives;
pub mod bench;
mod calibration;
pub mod capture;
mod capture_times;
pub mod cross;
pub mod devices;
pub mod explain;
pub mod lowering;
pub mod machine_code;
mod next_step;
mod peer;
pub mod profile;
pub mod stats;
pub mod tune;
mod unnamed;

use super::{comparison, distinct, suite_records};
use crate::results::{Case, Document};
use crate::saving::OutputKind;
use crate::suites;
use crate::table::{ColumnRole, Table, TableBuilder};

const CPU_CAVEAT: &str = "This is a CPU driver: its times say nothing about GPUs.";

/// A document's tables, with the most important first.
pub fn of(document: &Document) -> Vec<Table> {
    match document {
        Document::Bench(record) | Document::Verify(record) => bench::tables(record),
        Document::Profile(record) => profile::tables(record),
        Document::Stats(record) => stats::tables(record),
        Document::Calibrate(record) => calibration::tables(record),
        Document::Cross(record) => cross::tables(record),
        Document::Lowering(record) => lowering::tables(record),
        Document::Suite(record) => suite_records::present(record).tables,
        Document::Peer(record) => peer::tables(record),
        Document::Tune(record) => tune::tables(record),
        Document::Explain(record) => explain::tables(record),
        Document::Capture(record) => capture::tables(record),
    }
}

/// A document's tables as a page shows them. A page has the room to say why a shader has no next step. If
/// `stats` ran in several places, their comparisons come first.
pub fn for_page(document: &Document) -> Vec<Table> {
    let mut tables = of(document);
    if let Document::Stats(record) = document {
        next_step::explain_empty_cells(&mut tables[0], record);
        return comparison::places::page_tables(record, tables);
    }
    tables
}

/// A saved [`csv_table`], as a kind of output.
pub const CSV: OutputKind = OutputKind { name: "a table from vkarms", recognises: is_csv };

/// For each command, columns that its [`csv_table`] always has, and by which a saved one is recognised.
const IDENTIFYING_COLUMNS: [&[&str]; 8] = [
    &["suite", "arm", "compiler", "output"],
    &["suite", "arm", "compiler", "outputs"],
    &["suite", "arm", "line", "executions"],
    &["name", "relative_path", "entry"],
    &["name", "entry", "live", "held"],
    &["arm", "fate", "at s"],
    &["target", "kernel", "compiler"],
    &["quantity", "measured", "unit"],
];

/// Whether a file is a CSV table from vkarms, which may be replaced.
fn is_csv(bytes: &[u8]) -> bool {
    let mut reader = csv::Reader::from_reader(bytes);
    let Ok(header) = reader.headers().cloned() else { return false };
    // A table with no rows may have lost all its columns.
    if header.as_slice().is_empty() && reader.records().next().is_none() {
        return true;
    }

    let has_column = |column: &&str| header.iter().any(|name| name == *column);
    let suite_columns = suites::recording_commands().map(|(_, recording)| recording.identifying_columns);
    IDENTIFYING_COLUMNS
        .into_iter()
        .chain(suite_columns)
        .any(|columns| columns.iter().all(has_column))
}

/// The one table that CSV output holds.
pub fn csv_table(document: &Document) -> Table {
    match document {
        Document::Bench(record) | Document::Verify(record) => bench::csv_table(record),
        Document::Profile(record) => profile::csv_table(record),
        Document::Stats(record) => stats::csv_table(record),
        Document::Cross(record) => cross::csv_table(record),
        Document::Lowering(record) => lowering::csv_table(record),
        Document::Tune(record) => tune::csv_table(record),
        Document::Explain(record) => explain::csv_table(record),
        Document::Capture(record) => capture::csv_table(record),
        _ => of(document).into_iter().next().unwrap_or_default(),
    }
}

/// A phrase such as ` at n=1024`, with its leading space, or nothing for a case with no parameters.
pub fn at_case(case: impl ToString) -> String {
    let case = case.to_string();
    if case.is_empty() { case } else { format!(" at {case}") }
}

/// Adds a key column for each axis that `axes_of` gives for any row. It gives a row's case, or its arm's parameters.
fn add_axes<'a, T>(table: &mut TableBuilder<'a, T>, axes_of: impl Fn(&'a T) -> &'a Case) {
    let all_values = table.items().iter().flat_map(|row| axes_of(row).iter());
    for axis in distinct(all_values.map(|(axis, _)| axis)) {
        table.parameter(ColumnRole::Key, axis, |row| axes_of(row).display_value(axis));
    }
}
