//! The dispatches of the `fast` sort, which the lbvh suite shares.

use super::SENTINEL;
use super::layout::Params;
use crate::plan::{Draft, Id, Limits};

/// A variant of sort/rank.
#[derive(Clone, Copy)]
struct Ranker {
    kernel: &'static str,
    /// The keys that a workgroup owns.
    own: u32,
    threads: u32,
    /// The longest list that it sorts alone.
    reach: u32,
}

// Fewer own keys make a shallower search but more workgroups. The reaches stop at 128 workgroups,
// about one for each core of a large GPU.
const SMALL: Ranker = Ranker { kernel: "sort/rank.small", own: 32, threads: 512, reach: 4096 };
const WIDE: Ranker = Ranker { kernel: "sort/rank.wide", own: 128, threads: 1024, reach: 16_384 };
/// Quicker than [`WIDE`] once several workgroups share a core.
const PLAIN: Ranker = Ranker { kernel: "sort/rank", own: 128, threads: 512, reach: 16_384 };
const NARROW: Ranker = Ranker { kernel: "sort/rank.narrow", own: 64, threads: 128, reach: 8192 };

/// Ranking is quadratic in the length of a run, so a longer list is ranked in up to this many runs,
/// which are then merged.
const MERGED_RUNS: u32 = 8;
/// The keys that a workgroup of sort/merge places, and its threads.
const MERGE_OWN: u32 = 32;
const MERGE_THREADS: u32 = 256;

/// The keys as sort/rank reads them: a whole number of quads, and at least one.
pub fn padded(keys: &[u32]) -> Vec<u32> {
    let mut padded = keys.to_vec();
    padded.resize(keys.len().max(1).next_multiple_of(4), SENTINEL);
    padded
}

/// Sorts `count` keys of `unsorted`, which is padded as by [`padded`], into `sorted`.
pub fn sort(plan: &mut Draft, unsorted: Id, sorted: Id, count: u32, limits: &Limits) {
    let threads = limits.threads.min(limits.workgroup_size[0]);
    let alone =
        [SMALL, WIDE, PLAIN, NARROW].into_iter().find(|each| each.threads <= threads && count <= each.reach);
    let (ranker, run) = match alone {
        Some(ranker) => (ranker, ranker.reach),
        None => {
            (if PLAIN.threads <= threads { PLAIN } else { NARROW }, count.next_power_of_two() / MERGED_RUNS)
        }
    };

    let params = Params { count, run, ..Params::default() };
    let runs = if alone.is_some() { sorted } else { plan.scratch::<u32>("runs", count.into()) };
    plan.pass(ranker.kernel)
        .uniform("params", &params)
        .read("unsorted", unsorted)
        .write("keys", runs)
        .groups([count.div_ceil(ranker.own).max(1), 1, 1]);
    if alone.is_none() {
        plan.pass(if threads < MERGE_THREADS { "sort/merge.narrow" } else { "sort/merge" })
            .uniform("params", &params)
            .read("runs", runs)
            .write("keys", sorted)
            .groups([count.div_ceil(MERGE_OWN), 1, 1]);
    }
}
