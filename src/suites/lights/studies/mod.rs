//! The suite's studies: the sections that a report page makes from several saved results.

mod floors;
mod proposal;
mod rivals;

use crate::results::Case;
use crate::suites::Study;

pub const STUDIES: &[Study] = &[
    Study { title: "Light assignment against its floor", tables: floors::tables },
    Study { title: "The cluster proposal, reproduced", tables: proposal::tables },
];

/// Whether a case has the proposal's tiles and slices, and no decals, as the studies' tables assume.
fn has_proposal_grid_and_no_decals(case: &Case) -> bool {
    ["tile", "slices", "decals"].iter().all(|axis| case.get(axis).is_none())
}
