//! Format A from a thread per cell.

use super::frame::ListBuffers;
use super::{Declaration, FramePlanner, SORTED_LISTS};
use crate::suites::ArmSet;
use crate::suites::lights::constants::COARSE_SIDE;
use crate::suites::lights::oracle::{CullingTest, ListOrder, Promise};
use crate::{Error, Result};

const SHIPPED: Promise = Promise::Lists(CullingTest::Shipped, ListOrder::Any);

pub const ARMS: &[Declaration] = &[
    Declaration {
        name: "A0",
        summary: "the shipped pass: every cell tests every light",
        set: ArmSet::Default,
        promise: SHIPPED,
        build: |frame| shipped(frame, "lights/assign_private", "lights/assign_private.decals"),
    },
    Declaration {
        name: "A0fix",
        summary: "A0 without every spot in the last slice",
        set: ArmSet::Default,
        promise: Promise::Lists(CullingTest::Cone, ListOrder::Any),
        build: |frame| shipped(frame, "lights/assign_private.fix", "lights/assign_private.fix_decals"),
    },
    Declaration {
        name: "A0-atomic",
        summary: "A0 with its atomic only in cells that have lights",
        set: ArmSet::All,
        promise: SHIPPED,
        build: |frame| private(frame, "lights/assign_private.atomic"),
    },
    Declaration {
        name: "A0-slice",
        summary: "A0 without the slice mapping; zero lights only",
        set: ArmSet::All,
        promise: SHIPPED,
        build: |frame| ablation(frame, "lights/assign_private.slice"),
    },
    Declaration {
        name: "A0-frustum",
        summary: "A0 without the cell's frustum or slice mapping; zero lights only",
        set: ArmSet::All,
        promise: SHIPPED,
        build: |frame| ablation(frame, "lights/assign_private.frustum"),
    },
    Declaration {
        name: "A0-array",
        summary: "A0 with a private list of 2 entries, not 256; zero lights only",
        set: ArmSet::All,
        promise: SHIPPED,
        build: |frame| ablation(frame, "lights/assign_private.array"),
    },
    Declaration {
        name: "A0-bare",
        summary: "A0 without the list, the atomic or the frustum; zero lights only",
        set: ArmSet::All,
        promise: SHIPPED,
        build: |frame| ablation(frame, "lights/assign_private.bare"),
    },
    Declaration {
        name: "floor",
        summary: "A0 reduced to writing empty cells; zero lights only",
        set: ArmSet::All,
        promise: SHIPPED,
        build: |frame| ablation(frame, "lights/assign_private.floor"),
    },
    Declaration {
        name: "A1",
        summary: "each cell counts, then writes, its sorted lights",
        set: ArmSet::Default,
        promise: SORTED_LISTS,
        build: |frame| sweep(frame, "lights/assign_sorted"),
    },
    Declaration {
        name: "A1-lossy",
        summary: "A1 that forgets a light, to show that the oracle notices",
        set: ArmSet::Control,
        promise: SORTED_LISTS,
        build: |frame| sweep(frame, "lights/assign_sorted.lossy"),
    },
    Declaration {
        name: "A2",
        summary: "4x4x4 cells cull together, then test the survivors",
        set: ArmSet::Default,
        promise: SORTED_LISTS,
        build: |frame| sweep(frame, "lights/assign_cooperative"),
    },
    Declaration {
        name: "A2-lazy",
        summary: "A2 that builds a cell's sphere at its first spot",
        set: ArmSet::All,
        promise: SORTED_LISTS,
        build: |frame| sweep(frame, "lights/assign_cooperative.lazy"),
    },
    Declaration {
        name: "A2-cone",
        summary: "A2 with one more plane against each spot, for shorter lists",
        set: ArmSet::All,
        promise: Promise::Lists(CullingTest::ConePlane, ListOrder::Ascending),
        build: |frame| sweep(frame, "lights/assign_cooperative.cone"),
    },
    Declaration {
        name: "A2-atomic",
        summary: "A2 with an atomic for each thread, not each subgroup",
        set: ArmSet::All,
        promise: SORTED_LISTS,
        build: |frame| sweep(frame, "lights/assign_cooperative.atomic"),
    },
    Declaration {
        name: "A3",
        summary: "each light marks the coarse cells that it touches, then A2's fine pass",
        set: ArmSet::All,
        promise: SORTED_LISTS,
        build: coarse_masks,
    },
    Declaration {
        name: "UE",
        summary: "Unreal Engine 5.4's scheme: cell boxes against every light, linked lists, compaction",
        set: ArmSet::All,
        promise: Promise::Lists(CullingTest::Boxes, ListOrder::Ascending),
        build: linked_lists,
    },
];

/// A frame with only decals does not pay for the lights' private list.
fn shipped(frame: &mut FramePlanner, for_lights: &str, for_both: &str) -> Result<()> {
    let kernel = match (frame.has_decals(), frame.light_count()) {
        (false, _) => for_lights,
        (true, 0) => "lights/assign_private.decals_alone",
        (true, _) => for_both,
    };
    private(frame, kernel)
}

/// These have no prepass, so they read the visible list whatever form was asked for.
fn private(frame: &mut FramePlanner, kernel: &str) -> Result<()> {
    if frame.grid.is_orthographic {
        return Err(Error::Unsupported(
            "the shipped pass needs a perspective camera: its side planes meet at the eye".into(),
        ));
    }
    let decals = frame.has_decals().then(|| frame.decals());
    let ListBuffers { cells, list } = frame.lists();
    let visible = frame.visible_list();
    let size = frame.grid.size;
    frame.plan.pass("lights/clear_counter").write("counter", list).groups([1; 3]);
    let pass = frame.pass_with_tables(kernel).read("visible", visible);
    let pass = decals.into_iter().fold(pass, |pass, decals| pass.read("decals", decals));
    pass.write("cells", cells).write("list", list).threads(size.into());
    Ok(())
}

fn ablation(frame: &mut FramePlanner, kernel: &str) -> Result<()> {
    frame.require_darkness()?;
    private(frame, kernel)
}

fn sweep(frame: &mut FramePlanner, kernel: &str) -> Result<()> {
    let ListBuffers { cells, list } = frame.lists();
    let size = frame.grid.size;
    let prepared = frame.prepass(list);
    frame
        .pass_after(prepared, kernel)
        .write("cells", cells)
        .write("list", list)
        .threads(size.into());
    Ok(())
}

fn coarse_masks(frame: &mut FramePlanner) -> Result<()> {
    let ListBuffers { cells, list } = frame.lists();
    let size = frame.grid.size;
    let slots = frame.light_slots();
    let coarse_cells = size.map(|side| side.div_ceil(COARSE_SIDE)).element_product();
    let coarse = frame
        .plan
        .zeroed::<[u32; 2]>("coarse", u64::from(coarse_cells) * u64::from(slots.div_ceil(64)));
    let prepared = frame.prepass(list);
    frame
        .pass_after(prepared, "lights/coarse_mark")
        .write("coarse", coarse)
        .groups([slots, 1, 1]);
    let fine = frame.pass_after(prepared, "lights/assign_coarse").write("coarse", coarse);
    fine.write("cells", cells).write("list", list).threads(size.into());
    Ok(())
}

fn linked_lists(frame: &mut FramePlanner) -> Result<()> {
    let ListBuffers { cells, list } = frame.lists();
    let size = frame.grid.size;
    let heads = frame.plan.scratch::<u32>("heads", frame.grid.cell_count() as u64);
    let links = frame.growing("links", 2, 2);
    let prepared = frame.prepass(links);
    let inject = frame.pass_after(prepared, "lights/linked_inject").write("counter", list);
    inject.write("heads", heads).write("links", links).threads(size.into());
    let compact = frame.pass("lights/linked_compact").read("heads", heads).read("links", links);
    compact.write("cells", cells).write("list", list).threads(size.into());
    Ok(())
}
