//! Format A from a thread per pair of a light and a cell in its box.

use super::frame::ListBuffers;
use super::{Declaration, FramePlanner};
use crate::plan::{PassBuilder, ResourceId};
use crate::suites::ArmSet;
use crate::suites::lights::oracle::{CullingTest, ListOrder, Promise};
use crate::{Error, Result};

/// The byte offsets of the three indirect dispatches' arguments.
const PAIRS_ARGUMENTS: u64 = 0;
const ALLOCATE_ARGUMENTS: u64 = 12;
const FILL_ARGUMENTS: u64 = 24;
/// The workgroups that share out the cells over the cap: enough to fill a large GPU, and few
/// enough to cost little when there are no such cells.
const FIX_UP_GROUPS: u32 = 512;

pub const ARMS: &[Declaration] = &[
    Declaration {
        name: "L1",
        summary: "a thread per light and nearby cell, with atomics",
        set: ArmSet::Default,
        promise: Promise::Lists(CullingTest::PlanesAndCone, ListOrder::Any),
        build: |frame| pairs(frame, Counters::ReadOnly, FixUp::Yes),
    },
    Declaration {
        name: "L1-atomicload",
        summary: "L1 that reads its counters with atomics, as Tint does on D3D12",
        set: ArmSet::All,
        promise: Promise::Lists(CullingTest::PlanesAndCone, ListOrder::Any),
        build: |frame| pairs(frame, Counters::Atomic, FixUp::Yes),
    },
    Declaration {
        name: "L1-nofix",
        summary: "L1 without its fix-up: a cell over the cap keeps whichever lights came first",
        set: ArmSet::All,
        promise: Promise::Lists(CullingTest::PlanesAndCone, ListOrder::Racy),
        build: |frame| pairs(frame, Counters::ReadOnly, FixUp::No),
    },
];

/// How later dispatches read what the pairs counted.
#[derive(Clone, Copy)]
enum Counters {
    ReadOnly,
    Atomic,
}

#[derive(PartialEq)]
enum FixUp {
    Yes,
    No,
}

impl Counters {
    fn pass<'a>(
        self,
        frame: &'a mut FramePlanner,
        kernel: &str,
        name: &str,
        counted: ResourceId,
    ) -> PassBuilder<'a> {
        match self {
            Self::ReadOnly => frame.plan.pass(kernel).read(name, counted),
            Self::Atomic => frame.plan.pass(&format!("{kernel}.atomicload")).write(name, counted),
        }
    }
}

fn pairs(frame: &mut FramePlanner, counters: Counters, fix_up: FixUp) -> Result<()> {
    let slots = u64::from(frame.light_slots());
    let cell_count = frame.grid.cell_count() as u64;
    // Folding rounds the threads up, so leave room below 2^32 for one more row of workgroups.
    if slots * cell_count > u64::from(u32::MAX - (1 << 24)) {
        return Err(Error::Unsupported(
            "lights times cells could overflow its 32-bit count of candidates".into(),
        ));
    }
    let ListBuffers { cells, list } = frame.lists();
    let starts = frame.plan.scratch::<u32>("starts", slots + 1);
    let arguments = frame.plan.scratch::<[u32; 3]>("arguments", 3);
    let hits = frame.growing("hits", 2, 2);
    let occupied = frame.plan.scratch::<u32>("occupied", 1 + cell_count);
    let crowded = frame.plan.scratch::<u32>("crowded", 1 + cell_count);

    let prepared = frame.prepass(list);
    frame.pass("lights/pairs_clear").write("cells", cells).folded(cell_count);
    (frame.pass_after(prepared, "lights/pairs_scan"))
        .write("starts", starts)
        .write("arguments", arguments)
        .write("hits", hits)
        .write("occupied", occupied)
        .groups([1; 3]);
    (frame.pass_after(prepared, "lights/pairs_test"))
        .read("starts", starts)
        .write("cells", cells)
        .write("hits", hits)
        .write("occupied", occupied)
        .indirect(arguments, PAIRS_ARGUMENTS);
    (frame.plan.pass("lights/pairs_arguments"))
        .read("hits", hits)
        .read("occupied", occupied)
        .write("arguments", arguments)
        .write("counter", crowded)
        .groups([1; 3]);
    (counters.pass(frame, "lights/pairs_allocate", "occupied", occupied))
        .write("cells", cells)
        .write("list", list)
        .write("crowded", crowded)
        .indirect(arguments, ALLOCATE_ARGUMENTS);
    (counters.pass(frame, "lights/pairs_fill", "hits", hits))
        .read("cells", cells)
        .write("list", list)
        .indirect(arguments, FILL_ARGUMENTS);
    if fix_up == FixUp::Yes {
        (frame.pass_after(prepared, "lights/pairs_fix_up"))
            .read("crowded", crowded)
            .read("cells", cells)
            .write("list", list)
            .groups([FIX_UP_GROUPS, 1, 1]);
    }
    Ok(())
}
