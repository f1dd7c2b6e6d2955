//! Tables that answer one question from several saved results. Each is empty without its data.

mod contest;
mod floors;
mod peers;
mod proposal;
mod registers;

use super::table::Table;
use crate::results::Document;

/// A question, and the tables that answer it.
pub struct Study {
    pub title: &'static str,
    pub tables: Vec<Table>,
}

/// Every study that these results have data for.
pub fn of(documents: &[Document]) -> Vec<Study> {
    let studies = [
        ("Light assignment against its floor", floors::tables(documents)),
        ("The cluster proposal, reproduced", proposal::tables(documents)),
        ("Sorting against CUB", peers::tables(documents)),
        ("Registers of the built-in kernels", registers::tables(documents)),
    ];
    let studies = studies.into_iter().filter(|(_, tables)| !tables.is_empty());
    studies.map(|(title, tables)| Study { title, tables }).collect()
}

/// Whether a case of the lights suite has the proposal's tiles and slices, and no decals, as the studies' tables assume.
fn has_the_proposals_job(case: &crate::results::Case) -> bool {
    ["tile", "slices", "decals"].iter().all(|axis| case.get(axis).is_none())
}
