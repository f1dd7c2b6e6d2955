//! Arms that intersect a mask of lights for each column, row and slice.

use super::frame::{Lists, Tiles};
use super::{Declaration, Frame, SORTED_LISTS};
use crate::Result;
use crate::plan::Id;
use crate::suites::ArmSet;
use crate::suites::lights::Visible;
use crate::suites::lights::grid::SLICES;
use crate::suites::lights::layout::{BINS, MASK_WORDS};
use crate::suites::lights::oracle::{Order, Promise, Test};

pub const ARMS: &[Declaration] = &[
    Declaration {
        name: "M1",
        summary: "ANDs a cell's column, row and slice masks of lights",
        set: ArmSet::Default,
        promise: SORTED_LISTS,
        build: |frame| intersect(frame, Form::suiting(frame), &PLAIN),
    },
    Declaration {
        name: "M1-blocks",
        summary: "M1 as on a large grid: a workgroup for each block of cells",
        set: ArmSet::All,
        promise: SORTED_LISTS,
        build: |frame| intersect(frame, Form::Blocks, &PLAIN),
    },
    Declaration {
        name: "M1-spread",
        summary: "M1 as on a small grid: a subgroup for each cell",
        set: ArmSet::All,
        promise: SORTED_LISTS,
        build: |frame| intersect(frame, Form::Spread, &PLAIN),
    },
    Declaration {
        name: "M1-cone",
        summary: "M1 with the cone plane, which lists fewer spots",
        set: ArmSet::All,
        promise: Promise::Lists(Test::ConePlane, Order::Ascending),
        build: |frame| intersect(frame, Form::suiting(frame), &CONE_PLANE),
    },
    Declaration {
        name: "Z3",
        summary: "Format B: a tile's mask is its column's AND row's",
        set: ArmSet::Default,
        promise: Promise::Tiles,
        build: patches,
    },
];

/// As in `mask.glsl`: the lines whose masks share a vector, and the tiles along a block's side.
const BAND: u32 = 4;
const SIDE: u32 = 2 * BAND;
/// The bands that a workgroup of `mask_lines` takes.
const BANDS_PER_GROUP: u32 = 4;
/// Up to this many lights, the narrow build of `mask_cells` is quicker. Each is right for any number.
const FEW_LIGHTS: u32 = 128;
/// Up to this many cells, which takes in 1280×720, blocks are too few to share out a crowd of lights.
const FEW_CELLS: usize = 24_000;
/// The lights that a block takes at once, so it takes more to make a crowd.
const CHUNK_LIGHTS: u32 = 256;
/// The room for a `Cone` of `mask.glsl`, which only kernels read and write.
type ConeRecord = [f32; 12];

/// The lights that a workgroup of `mask_rank` ranks.
const RANKS_PER_GROUP: u32 = 16;
/// A workgroup of `mask_tiles` takes a square of tiles and a light for each thread, or else some bins.
const PATCH: u32 = 16;
const PATCH_THREADS: u32 = 256;
const BINS_PER_GROUP: u64 = 4;

/// The builds of M1's second dispatch that share a spot test.
struct Kernels {
    wide: &'static str,
    narrow: &'static str,
    spread: &'static str,
}

const PLAIN: Kernels =
    Kernels { wide: "lights/mask_cells", narrow: "lights/mask_cells.narrow", spread: "lights/mask_spread" };
const CONE_PLANE: Kernels = Kernels {
    wide: "lights/mask_cells.cone",
    narrow: "lights/mask_cells.cone_narrow",
    spread: "lights/mask_spread.cone",
};

/// How that dispatch shares out the cells. Each form is right for any grid.
#[derive(Clone, Copy)]
enum Form {
    Blocks,
    Spread,
}

impl Form {
    fn suiting(frame: &Frame) -> Self {
        let small = frame.grid.cell_count() <= FEW_CELLS;
        if small && frame.light_count() > CHUNK_LIGHTS { Self::Spread } else { Self::Blocks }
    }
}

fn intersect(frame: &mut Frame, form: Form, kernels: &Kernels) -> Result<()> {
    let (Lists { cells, list }, visible) = (frame.lists(), frame.visible_mask());
    let tiles = frame.grid.size.truncate();
    let blocks = (tiles + SIDE - 1) / SIDE;
    let bands = (blocks.element_sum() * SIDE + SLICES) / BAND;
    let words = frame.light_slots().div_ceil(32);
    let masks = frame.plan.scratch::<[u32; 4]>("masks", u64::from(bands * words));
    let cones = frame.plan.scratch::<ConeRecord>("cones", frame.light_slots().into());
    (frame.pass_with_tables("lights/mask_lines"))
        .read("visible", visible)
        .write("masks", masks)
        .write("cones", cones)
        .write("list", list)
        .groups([words, bands.div_ceil(BANDS_PER_GROUP), 1]);
    clear_marks(frame, visible);
    let (kernel, groups) = match form {
        Form::Spread => (kernels.spread, tiles.with_x(tiles.x.div_ceil(BAND))),
        Form::Blocks if frame.light_count() <= FEW_LIGHTS => (kernels.narrow, blocks),
        Form::Blocks => (kernels.wide, blocks),
    };
    (frame.pass(kernel))
        .read("masks", masks)
        .read("cones", cones)
        .write("cells", cells)
        .write("list", list)
        .groups([groups.x, groups.y, SLICES]);
    Ok(())
}

fn patches(frame: &mut Frame) -> Result<()> {
    let (Tiles { order, bins, tiles }, visible) = (frame.tiles(), frame.visible_mask());
    let slots = frame.light_slots();
    let bounds = frame.plan.scratch::<[f32; 4]>("bounds", slots.into());
    let depths = frame.plan.scratch::<[f32; 2]>("light_depths", slots.into());
    let ranked = frame.plan.scratch::<[f32; 4]>("ranked", slots.into());
    let spans = frame.plan.scratch::<u32>("spans", slots.into());
    (frame.pass_with_tables("lights/mask_bounds"))
        .read("visible", visible)
        .write("bounds", bounds)
        .write("depths", depths)
        .threads([slots, 1, 1]);
    clear_marks(frame, visible);
    (frame.pass("lights/mask_rank"))
        .read("bounds", bounds)
        .read("depths", depths)
        .write("order", order)
        .write("ranked", ranked)
        .write("spans", spans)
        .groups([slots.div_ceil(RANKS_PER_GROUP), 1, 1]);
    let patches = ((frame.grid.size.truncate() + PATCH - 1) / PATCH).element_product();
    let groups =
        BINS as u64 / BINS_PER_GROUP + u64::from(patches * frame.light_count().div_ceil(PATCH_THREADS));
    (frame.pass("lights/mask_tiles"))
        .read("order", order)
        .read("ranked", ranked)
        .read("spans", spans)
        .write("bins", bins)
        .write("tiles", tiles)
        .folded(groups * u64::from(PATCH_THREADS));
    Ok(())
}

/// A mask that was marked from a list has to be empty again for the next frame. Nothing waits for
/// this dispatch, so it runs beside the one after it.
fn clear_marks(frame: &mut Frame, marks: Id) {
    if frame.visible == Visible::List {
        frame.plan.pass("lights/depth_clear").write("tiles", marks).folded(MASK_WORDS as u64);
    }
}
