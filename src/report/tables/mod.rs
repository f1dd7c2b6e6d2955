//! The tables of each kind of result, as the terminal and saved pages show them.

mod bench;
mod calibration;
mod cross;
mod lowering;
mod peer;
pub mod stats;
mod tightness;

use super::table::Table;
use crate::results::Document;

/// A document's tables. The first is the main one.
pub fn of(document: &Document) -> Vec<Table> {
    match document {
        Document::Bench(record) | Document::Verify(record) => bench::tables(record),
        Document::Stats(record) => stats::tables(record),
        Document::Calibrate(record) => calibration::tables(record),
        Document::Cross(record) => cross::tables(record),
        Document::Lowering(record) => lowering::tables(record),
        Document::Tightness(record) => tightness::tables(record),
        Document::Peer(record) => peer::tables(record),
    }
}

/// The one table that CSV output holds.
pub fn flat(document: &Document) -> Table {
    match document {
        Document::Bench(record) | Document::Verify(record) => bench::flat(record),
        Document::Stats(record) => stats::flat(record),
        _ => of(document).into_iter().next().unwrap_or_default(),
    }
}
