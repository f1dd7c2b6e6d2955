//! The arms that intersect a mask of lights for each column, row and slice: M1 and its variants, and Z3.
//! `docs/engines.md` describes their kernels and buffers.

use super::frame::{ListBuffers, TileBuffers};
use super::{Declaration, FramePlanner, SORTED_LISTS};
use crate::Result;
use crate::suites::ArmSet;
use crate::suites::lights::constants::{
    BAND, BANDS_PER_GROUP, BINS, BINS_PER_GROUP, DEEP_SQUAD, PATCH, PATCH_WORDS, RANKS_PER_GROUP,
    SLICES_PER_GROUP,
};
use crate::suites::lights::oracle::{CullingTest, ListOrder, Promise};
use crate::suites::lights::scene::LightKind;

pub const ARMS: &[Declaration] = &[
    Declaration {
        name: "M1",
        summary: "ANDs a cell's column, row and slice masks of lights",
        set: ArmSet::Default,
        promise: SORTED_LISTS,
        build: |frame| add_mask_lists(frame, MaskStrategy::Shared),
    },
    Declaration {
        name: "M1-blocks",
        summary: "M1 with a workgroup for each block of each slice",
        set: ArmSet::All,
        promise: SORTED_LISTS,
        build: |frame| add_mask_lists(frame, MaskStrategy::Blocks),
    },
    Declaration {
        name: "M1-spread",
        summary: "M1 with every block taken as crowded: a subgroup for each cell",
        set: ArmSet::All,
        promise: SORTED_LISTS,
        build: |frame| add_mask_lists(frame, MaskStrategy::Spread),
    },
    Declaration {
        name: "M1-cone",
        summary: "M1 with the cone plane, which lists fewer spots",
        set: ArmSet::All,
        promise: Promise::Lists(CullingTest::ConePlane, ListOrder::Ascending),
        build: |frame| add_mask_lists(frame, MaskStrategy::ConePlane),
    },
    Declaration {
        name: "Z3",
        summary: "Format B: a tile's mask is its column's AND row's",
        set: ArmSet::Default,
        promise: Promise::Tiles,
        build: add_mask_tiles,
    },
];

/// The number of workgroups of `mask_cells` that an H100 holds at once. A small grid gets up to this many.
const FILLING_GROUPS: u32 = 528;
/// The room for a `Cone` of `mask.glsl`, which only kernels read and write.
type ConeRecord = [f32; 12];

/// A variant of M1. Each is right for any grid.
#[derive(Clone, Copy)]
enum MaskStrategy {
    /// M1 itself: a workgroup takes a block of tiles in several slices, and shares out their work.
    Shared,
    /// As `Shared`, with the cone plane added to the test of spots.
    ConePlane,
    /// A workgroup takes a block in one slice.
    Blocks,
    /// A workgroup takes a block in one slice, cell by cell.
    Spread,
}

impl MaskStrategy {
    /// The kernel of the second dispatch. The deep builds take more slices in a workgroup, and no decals.
    fn cells_kernel(self, is_deep: bool, has_decals: bool) -> &'static str {
        match self {
            Self::Spread => "lights/mask_spread",
            Self::ConePlane if is_deep => "lights/mask_cells.cone_deep",
            Self::ConePlane if has_decals => "lights/mask_cells.cone_decals",
            Self::ConePlane => "lights/mask_cells.cone",
            Self::Shared | Self::Blocks if is_deep => "lights/mask_cells.deep",
            Self::Shared | Self::Blocks if has_decals => "lights/mask_cells.decals",
            Self::Shared | Self::Blocks => "lights/mask_cells",
        }
    }

    /// How many workgroups divide the slices of one block among them, on a screen that has `blocks` blocks.
    fn layers(self, is_deep: bool, blocks: u32, slices: u32) -> u32 {
        match self {
            Self::Blocks | Self::Spread => slices,
            Self::Shared | Self::ConePlane => {
                let slices_per_group =
                    if is_deep { SLICES_PER_GROUP * 32 / DEEP_SQUAD } else { SLICES_PER_GROUP };
                let fewest_layers = slices.div_ceil(slices_per_group);
                (FILLING_GROUPS / blocks).clamp(fewest_layers, slices)
            }
        }
    }
}

/// M1 and its variants: one dispatch writes a mask for each column, row and slice, and a second ANDs those masks into
/// each cell's list.
fn add_mask_lists(frame: &mut FramePlanner, strategy: MaskStrategy) -> Result<()> {
    frame.context.limits.require_full_subgroups()?;
    let ListBuffers { cells, list } = frame.add_list_outputs();
    let visible = frame.add_visible_mask();
    let size = frame.grid.size;
    let has_decals = frame.has_decals();
    let bands = (size + BAND - 1) / BAND;
    let words = frame.mask_words();

    // Each kind of light has masks of its own. Three kinds are padded to four where they share a vector.
    let kinds = if has_decals { 3 } else { 2 };
    let padded_kinds = if has_decals { 4 } else { 2 };
    let mask_vectors = (bands.x + bands.y) * kinds * words;
    let masks = frame.plan.scratch::<[u32; 4]>("masks", mask_vectors.into());
    let coarse_lines = bands.x + bands.y + bands.z * BAND;
    let coarse_words = coarse_lines * words * padded_kinds;
    let coarse = frame.plan.scratch::<u32>("coarse", coarse_words.into());
    let spot_count = frame.count(LightKind::Spot);
    let cones = frame.plan.scratch::<ConeRecord>("cones", spot_count.into());

    let lines_pass = if has_decals {
        let decals = frame.add_decal_table();
        frame.pass_with_tables("lights/mask_lines.decals").read("decals", decals)
    } else {
        frame.pass_with_tables("lights/mask_lines")
    };
    lines_pass
        .read("visible", visible)
        .write("masks", masks)
        .write("coarse", coarse)
        .write("cones", cones)
        .write("list", list)
        .groups([words, bands.element_sum().div_ceil(BANDS_PER_GROUP), 1]);

    // Either build is right for any count. The deep build is faster as long as the lanes that count a slice are at
    // least as many as the words of a mask.
    let is_deep = !has_decals && words <= DEEP_SQUAD;
    let layers = strategy.layers(is_deep, bands.x * bands.y, size.z);
    frame
        .pass(strategy.cells_kernel(is_deep, has_decals))
        .read("masks", masks)
        .read("coarse", coarse)
        .read("cones", cones)
        .write("cells", cells)
        .write("list", list)
        .groups([bands.x, bands.y, layers]);
    frame.clear_visible_mask(visible);
    Ok(())
}

/// Z3: one dispatch moves each light's bound to view space, a second ranks the lights by depth, and a third writes
/// the depth bins and the tiles' masks.
fn add_mask_tiles(frame: &mut FramePlanner) -> Result<()> {
    let TileBuffers { order, bins, tiles } = frame.add_tile_outputs();
    let visible = frame.add_visible_mask();
    let light_capacity = frame.light_capacity();
    let bounds = frame.plan.scratch::<[f32; 4]>("bounds", light_capacity.into());
    let depths = frame.plan.scratch::<[f32; 2]>("light_depths", light_capacity.into());
    let ranked = frame.plan.scratch::<[f32; 4]>("ranked", light_capacity.into());
    let spans = frame.plan.scratch::<u32>("spans", light_capacity.into());

    frame
        .pass_with_tables("lights/mask_bounds")
        .read("visible", visible)
        .write("bounds", bounds)
        .write("depths", depths)
        .threads([light_capacity, 1, 1]);
    frame
        .pass("lights/mask_rank")
        .read("bounds", bounds)
        .read("depths", depths)
        .write("order", order)
        .write("ranked", ranked)
        .write("spans", spans)
        .groups([light_capacity.div_ceil(RANKS_PER_GROUP), 1, 1]);

    // The first workgroups fill the bins. Each of the others takes some words of the tiles in one square patch.
    let patches = ((frame.grid.size.truncate() + PATCH - 1) / PATCH).element_product();
    let bin_groups = BINS as u32 / BINS_PER_GROUP;
    let groups_per_patch = frame.light_count().div_ceil(32 * PATCH_WORDS);
    let groups = bin_groups + patches * groups_per_patch;
    // More workgroups than WebGPU allows on one axis are folded into rows.
    let rows = groups.div_ceil(u16::MAX.into());
    frame
        .pass("lights/mask_tiles")
        .read("order", order)
        .read("ranked", ranked)
        .read("spans", spans)
        .write("bins", bins)
        .write("tiles", tiles)
        .groups([groups.div_ceil(rows), rows, 1]);
    frame.clear_visible_mask(visible);
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::plan::{Limits, PlanContext};
    use crate::results::Device;
    use crate::suites::Options;
    use crate::suites::lights::SUITE;

    #[test]
    fn m1_is_skipped_where_subgroups_may_not_be_full() {
        let cases = (SUITE.workloads)(&Options::default(), &Device::default()).unwrap();
        let plan = |arm, full_subgroups| {
            let limits = Limits { full_subgroups: Some(full_subgroups), ..Limits::default() };
            cases[0].plan(arm, &PlanContext { limits, ..PlanContext::default() }).map(drop)
        };
        assert!(plan("M1", true).is_ok() && plan("Z3", false).is_ok());
        assert!(
            matches!(plan("M1", false), Err(crate::Error::Unsupported(why)) if why.contains("full subgroups"))
        );
    }
}
