//! The dispatches that sort a short list by ranking: each workgroup owns a few keys, and finds their final positions
//! by counting the keys that come before them. `docs/sort.md` has the details.

use super::job::{SortBuffers, SortJob, SourceBindings, UNSORTED, bind_lists};
use super::layout::SortParams;
use crate::plan::{Draft, Limits};

/// A variant of `sort/rank`.
#[derive(Clone, Copy)]
struct RankKernel {
    name: &'static str,
    /// The number of keys that a workgroup owns.
    keys_per_group: u32,
    threads: u32,
    /// The longest list that the variant sorts with no merge.
    max_count: u32,
}

// Fewer keys for a workgroup make a shallower search but more workgroups. Each `max_count` stops at 128 workgroups,
// about one for each core of a large GPU.
const SMALL: RankKernel =
    RankKernel { name: "sort/rank.small", keys_per_group: 32, threads: 512, max_count: 4096 };
const WIDE: RankKernel =
    RankKernel { name: "sort/rank.wide", keys_per_group: 128, threads: 1024, max_count: 16_384 };
/// This variant is quicker than [`WIDE`] once several workgroups share a core.
const PLAIN: RankKernel =
    RankKernel { name: "sort/rank", keys_per_group: 128, threads: 512, max_count: 16_384 };
const NARROW: RankKernel =
    RankKernel { name: "sort/rank.narrow", keys_per_group: 64, threads: 128, max_count: 8192 };

/// Ranking is quadratic in the length of a run, so a longer list is ranked in up to this many runs,
/// which are then merged.
const MERGED_RUNS: u32 = 8;
/// The number of keys that a workgroup of `sort/merge` places.
const MERGE_KEYS_PER_GROUP: u32 = 32;
/// The workgroup size of `sort/merge`.
const MERGE_THREADS: u32 = 256;
/// What `sort/merge` calls the buffers that it reads.
const RUNS: SourceBindings = SourceBindings { keys: "runs", values: "run_values" };

/// Adds one dispatch that ranks the whole list, if a variant can. Otherwise it adds one that ranks runs of the list,
/// and one that merges them.
pub fn add_sort(plan: &mut Draft, job: &SortJob, limits: &Limits) {
    let max_threads = limits.row_threads();
    let sorts_whole_list =
        |kernel: &RankKernel| kernel.threads <= max_threads && job.capacity <= kernel.max_count;
    if let Some(kernel) = [SMALL, WIDE, PLAIN, NARROW].into_iter().find(sorts_whole_list) {
        let params = SortParams { count: job.count, run: kernel.max_count, ..SortParams::default() };
        add_rank(plan, job, kernel, params, job.output);
        return;
    }

    let run = job.capacity.next_power_of_two() / MERGED_RUNS;
    let params = SortParams { count: job.count, run, ..SortParams::default() };
    let runs = job.add_scratch(plan, "runs", job.capacity.next_multiple_of(MERGE_KEYS_PER_GROUP));
    let rank_kernel = if PLAIN.threads <= max_threads { PLAIN } else { NARROW };
    add_rank(plan, job, rank_kernel, params, runs);

    let merge_kernel = if max_threads < MERGE_THREADS { "sort/merge.narrow" } else { "sort/merge" };
    let merge = plan.pass(&job.kernel_variant(merge_kernel)).uniform("params", &params);
    bind_lists(merge, RUNS, runs, job.output).groups([job.capacity.div_ceil(MERGE_KEYS_PER_GROUP), 1, 1]);
}

/// Adds the dispatch that sorts each run of the job's input into `destination`.
fn add_rank(
    plan: &mut Draft,
    job: &SortJob,
    kernel: RankKernel,
    params: SortParams,
    destination: SortBuffers,
) {
    let groups = job.capacity.div_ceil(kernel.keys_per_group).max(1);
    let pass = plan.pass(&job.kernel_variant(kernel.name)).uniform("params", &params);
    bind_lists(pass, UNSORTED, job.input, destination).groups([groups, 1, 1]);
}
