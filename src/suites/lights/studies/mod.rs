//! What a page says of this suite, from several saved results.

mod contest;
mod floors;
mod proposal;

use crate::results::Case;
use crate::suites::Study;

pub const STUDIES: &[Study] = &[
    Study { title: "Light assignment against its floor", tables: floors::tables },
    Study { title: "The cluster proposal, reproduced", tables: proposal::tables },
];

/// Whether a case has the proposal's tiles and slices, and no decals, as the studies' tables assume.
fn has_the_proposals_job(case: &Case) -> bool {
    ["tile", "slices", "decals"].iter().all(|axis| case.get(axis).is_none())
}
