//! The tables of each kind of result, as the terminal and saved pages show them.

pub mod bench;
mod calibration;
pub mod capture;
pub mod cross;
pub mod devices;
pub mod explain;
pub mod lowering;
mod peer;
pub mod stats;
mod tightness;
pub mod tune;

use indexmap::IndexSet;

use super::races::take_apart;
use super::table::{Builder, Role, Table};
use crate::results::{Case, Document};
use crate::saving::Kind;

const CPU_CAVEAT: &str = "This is a CPU driver: its times say nothing about GPUs.";

/// A document's tables, with the most telling first.
pub fn of(document: &Document) -> Vec<Table> {
    match document {
        Document::Bench(record) | Document::Verify(record) => bench::tables(record),
        Document::Stats(record) => stats::tables(record),
        Document::Calibrate(record) => calibration::tables(record),
        Document::Cross(record) => cross::tables(record),
        Document::Lowering(record) => lowering::tables(record),
        Document::Tightness(record) => tightness::tables(record),
        Document::Peer(record) => peer::tables(record),
        Document::Tune(record) => tune::tables(record),
        Document::Explain(record) => explain::tables(record),
        Document::Capture(record) => capture::tables(record),
    }
}

/// A saved [`flat`] table.
pub const CSV: Kind = Kind { name: "a table from vkarms", recognises: is_csv };

/// For each command, columns that its [`flat`] table always has.
const TELLING_COLUMNS: [&[&str]; 8] = [
    &["suite", "arm", "compiler", "output"],
    &["suite", "arm", "compiler", "outputs"],
    &["name", "relative_path", "entry"],
    &["name", "entry", "live", "held"],
    &["arm", "fate", "at s"],
    &["target", "kernel", "compiler"],
    &["quantity", "measured", "unit"],
    &["test", "point pairs", "spot pairs"],
];

fn is_csv(bytes: &[u8]) -> bool {
    let mut reader = csv::Reader::from_reader(bytes);
    let Ok(header) = reader.headers().cloned() else { return false };
    let has = |column: &&str| header.iter().any(|name| name == *column);
    // A table with no rows may have lost all its columns.
    let is_blank = header.as_slice().is_empty() && reader.records().next().is_none();
    is_blank || TELLING_COLUMNS.iter().any(|columns| columns.iter().all(has))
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
fn at(place: impl ToString) -> String {
    let place = place.to_string();
    if place.is_empty() { place } else { format!(" at {place}") }
}

/// A column for each axis of the rows' cases.
fn add_axes<'a, T>(table: &mut Builder<'a, T>, case: impl Fn(&'a T) -> &'a Case) {
    let axes: IndexSet<_> =
        table.items().iter().flat_map(|row| case(row).iter()).map(|(axis, _)| axis).collect();
    for axis in axes {
        table.parameter(Role::Key, axis, |row| case(row).spelt(axis));
    }
}

/// A column for each parameter in the names of the rows' arms.
fn add_settings<'a, T>(table: &mut Builder<'a, T>, arm: impl Fn(&'a T) -> &'a String) {
    let names: IndexSet<_> =
        table.items().iter().flat_map(|row| take_apart(arm(row)).1.into_keys()).collect();
    for name in names {
        table.parameter(Role::Key, name, |row| take_apart(arm(row)).1.get(name).map(ToString::to_string));
    }
}
