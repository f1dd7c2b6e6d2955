//! The arms that write Format A with a thread for each cell: A0 to A3, their variants, and UE.

use super::frame::ListBuffers;
use super::{Declaration, FramePlanner, SORTED_LISTS};
use crate::suites::ArmSet;
use crate::suites::lights::constants::COARSE_SIDE;
use crate::suites::lights::oracle::{CullingTest, ListOrder, Promise};
use crate::{Error, Result};

/// The promise of the engine's pass as it shipped.
const SHIPPED: Promise = Promise::Lists(CullingTest::Shipped, ListOrder::Any);

pub const ARMS: &[Declaration] = &[
    Declaration {
        name: "A0",
        summary: "the shipped pass: every cell tests every light",
        set: ArmSet::Default,
        promise: SHIPPED,
        build: |frame| add_shipped_pass(frame, "lights/assign_private", "lights/assign_private.decals"),
    },
    Declaration {
        name: "A0fix",
        summary: "A0 without every spot in the last slice",
        set: ArmSet::Default,
        promise: Promise::Lists(CullingTest::Cone, ListOrder::Any),
        build: |frame| {
            add_shipped_pass(frame, "lights/assign_private.fix", "lights/assign_private.fix_decals")
        },
    },
    Declaration {
        name: "A0-atomic",
        summary: "A0 with its atomic only in cells that have lights",
        set: ArmSet::All,
        promise: SHIPPED,
        build: |frame| add_private_list_pass(frame, "lights/assign_private.atomic"),
    },
    Declaration {
        name: "A0-slice",
        summary: "A0 without the slice mapping; zero lights only",
        set: ArmSet::All,
        promise: SHIPPED,
        build: |frame| add_ablation(frame, "lights/assign_private.slice"),
    },
    Declaration {
        name: "A0-frustum",
        summary: "A0 without the cell's frustum or slice mapping; zero lights only",
        set: ArmSet::All,
        promise: SHIPPED,
        build: |frame| add_ablation(frame, "lights/assign_private.frustum"),
    },
    Declaration {
        name: "A0-array",
        summary: "A0 with a private list of 2 entries, not 256; zero lights only",
        set: ArmSet::All,
        promise: SHIPPED,
        build: |frame| add_ablation(frame, "lights/assign_private.array"),
    },
    Declaration {
        name: "A0-bare",
        summary: "A0 without the list, the atomic or the frustum; zero lights only",
        set: ArmSet::All,
        promise: SHIPPED,
        build: |frame| add_ablation(frame, "lights/assign_private.bare"),
    },
    Declaration {
        name: "floor",
        summary: "A0 reduced to writing empty cells; zero lights only",
        set: ArmSet::All,
        promise: SHIPPED,
        build: |frame| add_ablation(frame, "lights/assign_private.floor"),
    },
    Declaration {
        name: "A1",
        summary: "each cell counts, then writes, its sorted lights",
        set: ArmSet::Default,
        promise: SORTED_LISTS,
        build: |frame| add_prepass_and_cell_pass(frame, "lights/assign_sorted"),
    },
    Declaration {
        name: "A1-lossy",
        summary: "A1 that forgets a light, to show that the oracle notices",
        set: ArmSet::Control,
        promise: SORTED_LISTS,
        build: |frame| add_prepass_and_cell_pass(frame, "lights/assign_sorted.lossy"),
    },
    Declaration {
        name: "A2",
        summary: "4x4x4 cells cull together, then test the survivors",
        set: ArmSet::Default,
        promise: SORTED_LISTS,
        build: |frame| add_prepass_and_cell_pass(frame, "lights/assign_cooperative"),
    },
    Declaration {
        name: "A2-lazy",
        summary: "A2 that builds a cell's sphere at its first spot",
        set: ArmSet::All,
        promise: SORTED_LISTS,
        build: |frame| add_prepass_and_cell_pass(frame, "lights/assign_cooperative.lazy"),
    },
    Declaration {
        name: "A2-cone",
        summary: "A2 with one more plane against each spot, for shorter lists",
        set: ArmSet::All,
        promise: Promise::Lists(CullingTest::ConePlane, ListOrder::Ascending),
        build: |frame| add_prepass_and_cell_pass(frame, "lights/assign_cooperative.cone"),
    },
    Declaration {
        name: "A2-atomic",
        summary: "A2 with an atomic for each thread, not each subgroup",
        set: ArmSet::All,
        promise: SORTED_LISTS,
        build: |frame| add_prepass_and_cell_pass(frame, "lights/assign_cooperative.atomic"),
    },
    Declaration {
        name: "A3",
        summary: "each light marks the coarse cells that it touches, then A2's fine pass",
        set: ArmSet::All,
        promise: SORTED_LISTS,
        build: add_coarse_and_fine_passes,
    },
    Declaration {
        name: "UE",
        summary: "Unreal Engine 5.4's scheme: cell boxes against every light, linked lists, compaction",
        set: ArmSet::All,
        promise: Promise::Lists(CullingTest::Boxes, ListOrder::Ascending),
        build: add_linked_list_passes,
    },
];

/// A0 and A0fix, whose kernel depends on what the scene holds. A frame with only decals does not pay for the
/// lights' private list.
fn add_shipped_pass(
    frame: &mut FramePlanner,
    lights_kernel: &str,
    lights_and_decals_kernel: &str,
) -> Result<()> {
    let kernel = if !frame.has_decals() {
        lights_kernel
    } else if frame.light_count() == 0 {
        "lights/assign_private.decals_alone"
    } else {
        lights_and_decals_kernel
    };
    add_private_list_pass(frame, kernel)
}

/// A0 and its variants, in which each thread gathers its cell's lights in a private list. They have no prepass,
/// so they read the visible list whatever form was asked for.
fn add_private_list_pass(frame: &mut FramePlanner, kernel: &str) -> Result<()> {
    if frame.grid.is_orthographic {
        return Err(Error::Unsupported(
            "the shipped pass needs a perspective camera: its side planes meet at the eye".into(),
        ));
    }

    let decals = if frame.has_decals() { Some(frame.add_decal_table()) } else { None };
    let ListBuffers { cells, list } = frame.add_list_outputs();
    let visible = frame.add_visible_list();
    let size = frame.grid.size;

    frame.plan.pass("lights/clear_counter").write("counter", list).groups([1; 3]);
    let mut pass = frame.pass_with_tables(kernel).read("visible", visible);
    if let Some(decals) = decals {
        pass = pass.read("decals", decals);
    }
    pass.write("cells", cells).write("list", list).threads(size.into());
    Ok(())
}

/// A variant of A0 with parts removed, to measure what those parts cost in an empty frame.
fn add_ablation(frame: &mut FramePlanner, kernel: &str) -> Result<()> {
    frame.require_no_visible_lights()?;
    add_private_list_pass(frame, kernel)
}

/// A1, A2 and their variants: the prepass, and then one dispatch of `kernel` over the cells.
fn add_prepass_and_cell_pass(frame: &mut FramePlanner, kernel: &str) -> Result<()> {
    let ListBuffers { cells, list } = frame.add_list_outputs();
    let size = frame.grid.size;
    let prepass = frame.add_prepass(list);
    frame
        .pass_after_prepass(prepass, kernel)
        .write("cells", cells)
        .write("list", list)
        .threads(size.into());
    Ok(())
}

/// A3: each light marks the coarse cells that it touches, and then each cell tests only the marked lights.
fn add_coarse_and_fine_passes(frame: &mut FramePlanner) -> Result<()> {
    let ListBuffers { cells, list } = frame.add_list_outputs();
    let size = frame.grid.size;
    let light_capacity = frame.light_capacity();
    let coarse_cells = size.map(|side| side.div_ceil(COARSE_SIDE)).element_product();
    // Each coarse cell has a bit for each light, in pairs of words.
    let word_pairs = u64::from(coarse_cells) * u64::from(light_capacity.div_ceil(64));
    let coarse = frame.plan.zeroed::<[u32; 2]>("coarse", word_pairs);

    let prepass = frame.add_prepass(list);
    frame
        .pass_after_prepass(prepass, "lights/coarse_mark")
        .write("coarse", coarse)
        .groups([light_capacity, 1, 1]);
    let fine = frame
        .pass_after_prepass(prepass, "lights/assign_coarse")
        .write("coarse", coarse);
    fine.write("cells", cells).write("list", list).threads(size.into());
    Ok(())
}

/// UE: each cell links the lights that pass into a list, and a second dispatch compacts the lists.
fn add_linked_list_passes(frame: &mut FramePlanner) -> Result<()> {
    let ListBuffers { cells, list } = frame.add_list_outputs();
    let size = frame.grid.size;
    let heads = frame.plan.scratch::<u32>("heads", frame.grid.cell_count() as u64);
    let links = frame.add_growing_buffer("links", 2, 2);

    let prepass = frame.add_prepass(links);
    let inject = frame.pass_after_prepass(prepass, "lights/linked_inject").write("counter", list);
    inject.write("heads", heads).write("links", links).threads(size.into());
    let compact = frame.pass("lights/linked_compact").read("heads", heads).read("links", links);
    compact.write("cells", cells).write("list", list).threads(size.into());
    Ok(())
}
