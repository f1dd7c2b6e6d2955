//! The tables of the study "The cluster proposal, reproduced", which sets the cluster proposal of meep-engine
//! 3.50 beside saved results. It has a verdict on each of the proposal's claims, answers to the questions that
//! it left open, and the counterpart of each of its tables.

mod answers;
mod claims;
mod published;
mod runs;

use crate::results::Document;
use crate::table::Table;
use runs::DeviceRuns;

pub fn tables(documents: &[Document]) -> Vec<Table> {
    let Some(runs) = DeviceRuns::gather(documents) else { return Vec::new() };
    let mut tables = vec![claims::table(&runs)];
    tables.extend(answers::tables(&runs));
    tables.extend(published::tables(&runs));
    tables.retain(|table| !table.rows.is_empty());
    tables
}
