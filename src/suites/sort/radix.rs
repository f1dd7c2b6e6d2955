//! The dispatches of the two radix sorts of many workgroups: Onesweep, and a plain tiled sort for
//! devices that cannot run Onesweep.

use super::constants::{
    BINS, DIGIT_BITS, DIGITS, NARROWEST_TEAM, STARTS_ITEMS, SWEEP_ITEMS, SWEEP_THREADS, TILED_BINS,
    TILED_BITS, TILED_ITEMS, TILED_THREADS, WIDE_SWEEP_ITEMS, WIDE_SWEEP_THREADS,
};
use super::job::{SortBuffers, SortJob, UNSORTED, bind_lists};
use crate::plan::{Draft, Limits};
use crate::{Error, Result};

/// The most keys that Onesweep sorts in small tiles. Up to this count a large GPU runs all the tiles at once, and a
/// large tile gains little or loses. Past it the writes take the time, and a large tile makes longer runs of writes.
const MAX_SMALL_TILE_COUNT: u32 = 1 << 20;
/// The shared memory that `sort/sweep.wide` needs, rounded up.
const WIDE_SHARED_BYTES: u32 = 24 << 10;
/// The most workgroups of `sort/starts`. Each ends with 1,024 atomics on the same words, so they must stay few.
const MAX_STARTS_GROUPS: u32 = 256;

/// A variant of Onesweep's main kernel, `sort/sweep`.
pub struct SweepKernel {
    name: String,
    /// The number of keys that one workgroup sorts.
    tile_size: u32,
}

impl SweepKernel {
    const SMALL_TILE: u32 = SWEEP_THREADS * SWEEP_ITEMS;
    const WIDE_TILE: u32 = WIDE_SWEEP_THREADS * WIDE_SWEEP_ITEMS;

    /// The fastest variant for this job that the device can run.
    pub fn fastest(job: &SortJob, limits: &Limits) -> Self {
        let wide_fits =
            limits.row_threads() >= WIDE_SWEEP_THREADS && limits.shared_bytes >= WIDE_SHARED_BYTES;
        if wide_fits && job.capacity > MAX_SMALL_TILE_COUNT {
            Self { name: job.kernel_variant("sort/sweep.wide"), tile_size: Self::WIDE_TILE }
        } else {
            Self { name: job.kernel_variant("sort/sweep"), tile_size: Self::SMALL_TILE }
        }
    }

    /// The variant for pairs in which some tiles never publish their counts, which tests the look-back's fallback.
    pub fn withheld() -> Self {
        Self { name: "sort/sweep.withheld".into(), tile_size: Self::SMALL_TILE }
    }
}

/// Fails with the reason if the device cannot run Onesweep.
pub fn require_onesweep(limits: &Limits) -> Result<()> {
    let narrowest_subgroup = limits.subgroup_sizes.map_or(limits.subgroup_size, |[min, _]| min);
    if !limits.subgroup_operations || narrowest_subgroup < NARROWEST_TEAM {
        return Err(Error::Unsupported(format!(
            "needs ballots and shuffles in subgroups of at least {NARROWEST_TEAM}, which this device lacks"
        )));
    }
    limits.require_full_subgroups()?;
    limits.require_threads(SWEEP_THREADS)
}

/// Adds Onesweep: a dispatch that clears its state, one that counts every digit, and one of `sweep` for each digit.
pub fn add_onesweep(plan: &mut Draft, job: &SortJob, sweep: &SweepKernel) {
    let tiles = job.capacity.div_ceil(sweep.tile_size).max(1);
    // The state has a row of bins for each digit, and one for each tile.
    let state_words = (DIGITS + tiles) * BINS;
    let state = plan.scratch::<u32>("state", state_words.into());
    plan.pass("sort/clear").write("state", state).threads([state_words / 4, 1, 1]);

    let starts_groups = job.capacity.div_ceil(BINS * STARTS_ITEMS).clamp(1, MAX_STARTS_GROUPS);
    plan.pass("sort/starts")
        .uniform("size", &job.count)
        .write("state", state)
        .read("unsorted", job.input.keys)
        .groups([starts_groups, 1, 1]);

    for stage in digit_stages(plan, job, DIGIT_BITS) {
        let pass = plan
            .pass(&sweep.name)
            .uniform("size", &job.count)
            .uniform("stage", &stage.digit)
            .write("state", state);
        bind_lists(pass, UNSORTED, stage.source, stage.destination).groups([tiles, 1, 1]);
    }
}

/// Adds the tiled sort: for each digit, a dispatch that counts, one that scans and one that scatters.
pub fn add_tiled(plan: &mut Draft, job: &SortJob) {
    let tiles = job.capacity.div_ceil(TILED_THREADS * TILED_ITEMS).max(1);
    let table = plan.scratch::<u32>("table", ((1 + tiles) * TILED_BINS).into());
    for stage in digit_stages(plan, job, TILED_BITS) {
        plan.pass("sort/tiled_count")
            .uniform("size", &job.count)
            .uniform("stage", &stage.digit)
            .write("table", table)
            .read("unsorted", stage.source.keys)
            .groups([tiles, 1, 1]);
        plan.pass("sort/tiled_scan")
            .uniform("size", &job.count)
            .write("table", table)
            .groups([TILED_BINS, 1, 1]);
        let scatter = plan
            .pass(&job.kernel_variant("sort/tiled_scatter"))
            .uniform("size", &job.count)
            .uniform("stage", &stage.digit)
            .write("table", table);
        bind_lists(scatter, UNSORTED, stage.source, stage.destination).groups([tiles, 1, 1]);
    }
}

/// The part of a radix sort that orders the list by one digit.
struct DigitStage {
    /// The digit's index, from the least significant.
    digit: u32,
    source: SortBuffers,
    destination: SortBuffers,
}

/// Adds a spare list to the plan, and returns a stage for each digit. The stages write the spare list and the job's
/// output by turns, so that the last one writes the output.
fn digit_stages(plan: &mut Draft, job: &SortJob, digit_bits: u32) -> Vec<DigitStage> {
    let digit_count = job.key_bits.div_ceil(digit_bits);
    let spare = job.add_scratch(plan, "spare", job.capacity);
    let mut stages = Vec::new();
    let mut source = job.input;
    for digit in 0..digit_count {
        let stages_left = digit_count - digit;
        let destination = if stages_left % 2 == 1 { job.output } else { spare };
        stages.push(DigitStage { digit, source, destination });
        source = destination;
    }
    stages
}
