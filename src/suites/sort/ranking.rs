//! The dispatches that sort a short list by ranking.

use super::job::{SortJob, UNSORTED};
use super::layout::SortParams;
use crate::plan::{Draft, Limits};

/// A variant of sort/rank.
#[derive(Clone, Copy)]
struct RankKernel {
    kernel: &'static str,
    /// The keys that a workgroup owns.
    own: u32,
    threads: u32,
    /// The longest list that it sorts alone.
    reach: u32,
}

// Fewer own keys make a shallower search but more workgroups. The reaches stop at 128 workgroups,
// about one for each core of a large GPU.
const SMALL: RankKernel = RankKernel { kernel: "sort/rank.small", own: 32, threads: 512, reach: 4096 };
const WIDE: RankKernel = RankKernel { kernel: "sort/rank.wide", own: 128, threads: 1024, reach: 16_384 };
/// Quicker than [`WIDE`] once several workgroups share a core.
const PLAIN: RankKernel = RankKernel { kernel: "sort/rank", own: 128, threads: 512, reach: 16_384 };
const NARROW: RankKernel = RankKernel { kernel: "sort/rank.narrow", own: 64, threads: 128, reach: 8192 };

/// Ranking is quadratic in the length of a run, so a longer list is ranked in up to this many runs,
/// which are then merged.
const MERGED_RUNS: u32 = 8;
/// The keys that a workgroup of sort/merge places, and its threads.
const MERGE_OWN: u32 = 32;
const MERGE_THREADS: u32 = 256;

pub fn sort(plan: &mut Draft, job: &SortJob, limits: &Limits) {
    let threads = limits.row_threads();
    let capacity = job.capacity;
    let fits = |each: &RankKernel| each.threads <= threads && capacity <= each.reach;
    let alone = [SMALL, WIDE, PLAIN, NARROW].into_iter().find(fits);
    let ranker = alone.unwrap_or(if PLAIN.threads <= threads { PLAIN } else { NARROW });
    let run = alone.map_or(capacity.next_power_of_two() / MERGED_RUNS, |ranker| ranker.reach);

    let params = SortParams { count: job.count, run, ..SortParams::default() };
    let runs = if alone.is_some() {
        job.to
    } else {
        job.scratch(plan, "runs", capacity.next_multiple_of(MERGE_OWN))
    };
    let rank = plan.pass(&job.variant(ranker.kernel)).uniform("params", &params);
    job.from
        .moved(rank, UNSORTED, runs)
        .groups([capacity.div_ceil(ranker.own).max(1), 1, 1]);
    if alone.is_none() {
        let kernel = if threads < MERGE_THREADS { "sort/merge.narrow" } else { "sort/merge" };
        let merge = plan.pass(&job.variant(kernel)).uniform("params", &params);
        runs.moved(merge, ["runs", "run_values"], job.to)
            .groups([capacity.div_ceil(MERGE_OWN), 1, 1]);
    }
}
