//! L1 and its variants, which write Format A with a thread for each pair of a light and a cell in that light's
//! box.

use super::frame::ListBuffers;
use super::{Declaration, FramePlanner};
use crate::plan::{PassBuilder, ResourceId};
use crate::suites::ArmSet;
use crate::suites::lights::oracle::{CullingTest, ListOrder, Promise};
use crate::{Error, Result};

// The byte offsets of the three indirect dispatches' arguments.
const PAIRS_ARGUMENTS: u64 = 0;
const ALLOCATE_ARGUMENTS: u64 = 12;
const FILL_ARGUMENTS: u64 = 24;

/// How many workgroups share out the cells that are over the cap. They are enough to fill a large GPU, and few
/// enough to cost little when there are no such cells.
const FIX_UP_GROUPS: u32 = 512;

pub const ARMS: &[Declaration] = &[
    Declaration {
        name: "L1",
        summary: "a thread per light and nearby cell, with atomics",
        set: ArmSet::Default,
        promise: Promise::Lists(CullingTest::PlanesAndCone, ListOrder::Any),
        build: |frame| add_pair_passes(frame, CounterAccess::ReadOnly, FixUp::Included),
    },
    Declaration {
        name: "L1-atomicload",
        summary: "L1 that reads its counters with atomics, as Tint does on D3D12",
        set: ArmSet::All,
        promise: Promise::Lists(CullingTest::PlanesAndCone, ListOrder::Any),
        build: |frame| add_pair_passes(frame, CounterAccess::Atomic, FixUp::Included),
    },
    Declaration {
        name: "L1-nofix",
        summary: "L1 without its fix-up: a cell over the cap keeps whichever lights came first",
        set: ArmSet::All,
        promise: Promise::Lists(CullingTest::PlanesAndCone, ListOrder::Racy),
        build: |frame| add_pair_passes(frame, CounterAccess::ReadOnly, FixUp::Omitted),
    },
];

/// How later dispatches read the counters that the test of the pairs wrote.
#[derive(Clone, Copy)]
enum CounterAccess {
    ReadOnly,
    /// With `atomicOr(counter, 0)`, which needs the buffer to be writable.
    Atomic,
}

/// Whether a last dispatch rewrites each cell that is over the cap, so that it keeps the smallest ids.
#[derive(PartialEq)]
enum FixUp {
    Included,
    Omitted,
}

impl CounterAccess {
    /// Starts a dispatch of the variant of `kernel` that reads counters in this way, with their buffer bound as
    /// `name`.
    fn start_pass<'a>(
        self,
        frame: &'a mut FramePlanner,
        kernel: &str,
        name: &str,
        counter_buffer: ResourceId,
    ) -> PassBuilder<'a> {
        match self {
            Self::ReadOnly => frame.plan.pass(kernel).read(name, counter_buffer),
            Self::Atomic => frame.plan.pass(&format!("{kernel}.atomicload")).write(name, counter_buffer),
        }
    }
}

/// Adds the prepass and L1's dispatches. The numbers of candidate pairs, of hits and of occupied cells are
/// known only on the GPU, so the dispatches over those are indirect.
fn add_pair_passes(frame: &mut FramePlanner, counter_access: CounterAccess, fix_up: FixUp) -> Result<()> {
    let light_capacity = u64::from(frame.light_capacity());
    let cell_count = frame.grid.cell_count() as u64;
    // Folding rounds the threads up, so leave room below 2^32 for one more row of workgroups.
    if light_capacity * cell_count > u64::from(u32::MAX - (1 << 24)) {
        return Err(Error::Unsupported(
            "lights times cells could overflow its 32-bit count of candidates; use fewer lights or a coarser grid".into(),
        ));
    }

    let ListBuffers { cells, list } = frame.add_list_outputs();
    // The number of each light's first candidate pair.
    let starts = frame.plan.scratch::<u32>("starts", light_capacity + 1);
    let arguments = frame.plan.scratch::<[u32; 3]>("arguments", 3);
    // The pairs that pass the test.
    let hits = frame.add_growing_buffer("hits", 2, 2);
    // The cells that have a hit, and those that have more than the cap, each after a count.
    let occupied = frame.plan.scratch::<u32>("occupied", 1 + cell_count);
    let crowded = frame.plan.scratch::<u32>("crowded", 1 + cell_count);

    let prepass = frame.add_prepass(list);
    frame.pass("lights/pairs_clear").write("cells", cells).folded(cell_count);

    // Number the candidate pairs, and test each.
    frame
        .pass_after_prepass(prepass, "lights/pairs_scan")
        .write("starts", starts)
        .write("arguments", arguments)
        .write("hits", hits)
        .write("occupied", occupied)
        .groups([1; 3]);
    frame
        .pass_after_prepass(prepass, "lights/pairs_test")
        .read("starts", starts)
        .write("cells", cells)
        .write("hits", hits)
        .write("occupied", occupied)
        .indirect(arguments, PAIRS_ARGUMENTS);

    // Give each occupied cell its part of the list, and write each hit there.
    frame
        .plan
        .pass("lights/pairs_arguments")
        .read("hits", hits)
        .read("occupied", occupied)
        .write("arguments", arguments)
        .write("counter", crowded)
        .groups([1; 3]);
    counter_access
        .start_pass(frame, "lights/pairs_allocate", "occupied", occupied)
        .write("cells", cells)
        .write("list", list)
        .write("crowded", crowded)
        .indirect(arguments, ALLOCATE_ARGUMENTS);
    counter_access
        .start_pass(frame, "lights/pairs_fill", "hits", hits)
        .read("cells", cells)
        .write("list", list)
        .indirect(arguments, FILL_ARGUMENTS);

    if fix_up == FixUp::Included {
        frame
            .pass_after_prepass(prepass, "lights/pairs_fix_up")
            .read("crowded", crowded)
            .read("cells", cells)
            .write("list", list)
            .groups([FIX_UP_GROUPS, 1, 1]);
    }
    Ok(())
}
