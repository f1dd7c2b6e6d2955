//! The dispatches of the two radix sorts of many workgroups.

use super::constants::{
    BINS, DIGIT_BITS, DIGITS, NARROWEST_TEAM, STARTS_ITEMS, SWEEP_ITEMS, SWEEP_THREADS, TILED_BINS,
    TILED_BITS, TILED_ITEMS, TILED_THREADS, WIDE_SWEEP_ITEMS, WIDE_SWEEP_THREADS,
};
use super::job::{SortBuffers, SortJob, UNSORTED};
use crate::plan::{Draft, Limits};
use crate::{Error, Result};

/// A variant of sort/sweep, and the keys in its tile.
pub struct SweepKernel {
    kernel: String,
    tile: u32,
}

/// Up to this many keys a large GPU runs all tiles at once, and a large tile gains little or loses. Past it the
/// writes take the time, and a large tile makes longer runs of them.
const MOST_IN_SMALL_TILES: u32 = 1 << 20;
/// What sort/sweep.wide needs, rounded up.
const WIDE_SHARED_BYTES: u32 = 24 << 10;

impl SweepKernel {
    const SMALL_TILE: u32 = SWEEP_THREADS * SWEEP_ITEMS;

    pub fn fastest(job: &SortJob, limits: &Limits) -> Self {
        let fits = limits.row_threads() >= WIDE_SWEEP_THREADS && limits.shared_bytes >= WIDE_SHARED_BYTES;
        if fits && job.capacity > MOST_IN_SMALL_TILES {
            Self { kernel: job.variant("sort/sweep.wide"), tile: WIDE_SWEEP_THREADS * WIDE_SWEEP_ITEMS }
        } else {
            Self { kernel: job.variant("sort/sweep"), tile: Self::SMALL_TILE }
        }
    }

    pub fn withheld() -> Self {
        Self { kernel: "sort/sweep.withheld".into(), tile: Self::SMALL_TILE }
    }
}

/// Each workgroup of sort/starts ends with 1,024 atomics on the same words, so a long list has no more than this.
const MOST_COUNTING_GROUPS: u32 = 256;

pub fn require_onesweep(limits: &Limits) -> Result<()> {
    let narrowest = limits.subgroup_sizes.map_or(limits.subgroup_size, |[least, _]| least);
    if !limits.subgroup_operations || narrowest < NARROWEST_TEAM {
        return Err(Error::Unsupported(format!(
            "needs ballots and shuffles in subgroups of at least {NARROWEST_TEAM}, which this device lacks"
        )));
    }
    limits.require_full_subgroups()?;
    limits.require_threads(SWEEP_THREADS)
}

/// A clear, a count of every digit, and a dispatch of `sweep` for each.
pub fn onesweep(plan: &mut Draft, job: &SortJob, sweep: &SweepKernel) {
    let tiles = job.capacity.div_ceil(sweep.tile).max(1);
    let words = (DIGITS + tiles) * BINS;
    let state = plan.scratch::<u32>("state", words.into());
    plan.pass("sort/clear").write("state", state).threads([words / 4, 1, 1]);
    plan.pass("sort/starts")
        .uniform("size", &job.count)
        .write("state", state)
        .read("unsorted", job.from.keys)
        .groups([job.capacity.div_ceil(BINS * STARTS_ITEMS).clamp(1, MOST_COUNTING_GROUPS), 1, 1]);
    for (stage, from, to) in stages(plan, job, DIGIT_BITS) {
        let pass = plan
            .pass(&sweep.kernel)
            .uniform("size", &job.count)
            .uniform("stage", &stage)
            .write("state", state);
        from.moved(pass, UNSORTED, to).groups([tiles, 1, 1]);
    }
}

/// A count, a scan and a scatter for each digit.
pub fn tiled(plan: &mut Draft, job: &SortJob) {
    let tiles = job.capacity.div_ceil(TILED_THREADS * TILED_ITEMS).max(1);
    let table = plan.scratch::<u32>("table", ((1 + tiles) * TILED_BINS).into());
    for (stage, from, to) in stages(plan, job, TILED_BITS) {
        plan.pass("sort/tiled_count")
            .uniform("size", &job.count)
            .uniform("stage", &stage)
            .write("table", table)
            .read("unsorted", from.keys)
            .groups([tiles, 1, 1]);
        plan.pass("sort/tiled_scan")
            .uniform("size", &job.count)
            .write("table", table)
            .groups([TILED_BINS, 1, 1]);
        let scatter = plan
            .pass(&job.variant("sort/tiled_scatter"))
            .uniform("size", &job.count)
            .uniform("stage", &stage)
            .write("table", table);
        from.moved(scatter, UNSORTED, to).groups([tiles, 1, 1]);
    }
}

/// Each digit's index, with the lists that it reads and writes. They alternate so that the last writes the job's.
fn stages(plan: &mut Draft, job: &SortJob, digit_bits: u32) -> Vec<(u32, SortBuffers, SortBuffers)> {
    let digits = job.bits.div_ceil(digit_bits);
    let spare = job.scratch(plan, "spare", job.capacity);
    let written = |stage: u32| if (digits - stage) % 2 == 1 { job.to } else { spare };
    (0..digits)
        .map(|stage| (stage, stage.checked_sub(1).map_or(job.from, written), written(stage)))
        .collect()
}
