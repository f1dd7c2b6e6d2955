//! The tables of each kind of result, as the terminal and saved pages show them.

pub mod bench;
mod calibration;
pub mod capture;
pub mod cross;
pub mod devices;
pub mod diff;
pub mod explain;
pub mod lowering;
mod peer;
pub mod stats;
pub mod tune;

use indexmap::IndexSet;

use super::suite_records;
use crate::results::{Case, Document};
use crate::saving::OutputKind;
use crate::suites;
use crate::table::{ColumnRole, Table, TableBuilder};

const CPU_CAVEAT: &str = "This is a CPU driver: its times say nothing about GPUs.";

/// A document's tables, with the most telling first.
pub fn of(document: &Document) -> Vec<Table> {
    match document {
        Document::Bench(record) | Document::Verify(record) => bench::tables(record),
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

/// A saved [`flat`] table.
pub const CSV: OutputKind = OutputKind { name: "a table from vkarms", recognises: is_csv };

/// For each command, columns that its [`flat`] table always has.
const TELLING_COLUMNS: [&[&str]; 7] = [
    &["suite", "arm", "compiler", "output"],
    &["suite", "arm", "compiler", "outputs"],
    &["name", "relative_path", "entry"],
    &["name", "entry", "live", "held"],
    &["arm", "fate", "at s"],
    &["target", "kernel", "compiler"],
    &["quantity", "measured", "unit"],
];

fn is_csv(bytes: &[u8]) -> bool {
    let mut reader = csv::Reader::from_reader(bytes);
    let Ok(header) = reader.headers().cloned() else { return false };
    let has = |column: &&str| header.iter().any(|name| name == *column);
    // A table with no rows may have lost all its columns.
    let is_blank = header.as_slice().is_empty() && reader.records().next().is_none();
    let of_suites = suites::recordings().map(|(_, recording)| recording.telling_columns);
    is_blank
        || TELLING_COLUMNS
            .into_iter()
            .chain(of_suites)
            .any(|columns| columns.iter().all(has))
}

/// The one table that CSV output holds.
pub fn flat(document: &Document) -> Table {
    match document {
        Document::Bench(record) | Document::Verify(record) => bench::flat(record),
        Document::Stats(record) => stats::flat(record),
        Document::Cross(record) => cross::flat(record),
        Document::Lowering(record) => lowering::flat(record),
        Document::Tune(record) => tune::flat(record),
        Document::Explain(record) => explain::flat(record),
        Document::Capture(record) => capture::flat(record),
        _ => of(document).into_iter().next().unwrap_or_default(),
    }
}

/// ` at PLACE`, or nothing for a case with no parameters.
pub fn at_case(place: impl ToString) -> String {
    let place = place.to_string();
    if place.is_empty() { place } else { format!(" at {place}") }
}

/// A column for each axis of the rows' cases, or for each parameter of their arms.
fn add_axes<'a, T>(table: &mut TableBuilder<'a, T>, case: impl Fn(&'a T) -> &'a Case) {
    let axes: IndexSet<_> = table
        .items()
        .iter()
        .flat_map(|row| case(row).iter())
        .map(|(axis, _)| axis)
        .collect();
    for axis in axes {
        table.parameter(ColumnRole::Key, axis, |row| case(row).spelt(axis));
    }
}
