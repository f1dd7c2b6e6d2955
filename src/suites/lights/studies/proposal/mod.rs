//! The cluster proposal of meep-engine 3.50, beside what was measured here: a verdict on each of its
//! claims, answers to what it left open, and the counterpart of each of its tables.

mod answers;
mod claims;
mod figures;
mod published;

use crate::results::Document;
use crate::table::Table;
use figures::DeviceRuns;

pub fn tables(documents: &[Document]) -> Vec<Table> {
    let Some(figures) = DeviceRuns::gather(documents) else { return Vec::new() };
    let mut tables = vec![claims::table(&figures)];
    tables.extend(answers::tables(&figures));
    tables.extend(published::tables(&figures));
    tables.retain(|table| !table.rows.is_empty());
    tables
}
