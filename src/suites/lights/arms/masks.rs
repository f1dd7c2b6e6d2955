//! Arms that intersect a mask of lights for each column, row and slice.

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
        build: |frame| intersect(frame, MaskStrategy::Shared),
    },
    Declaration {
        name: "M1-blocks",
        summary: "M1 with a workgroup for each block of each slice",
        set: ArmSet::All,
        promise: SORTED_LISTS,
        build: |frame| intersect(frame, MaskStrategy::Blocks),
    },
    Declaration {
        name: "M1-spread",
        summary: "M1 with every block taken as crowded: a subgroup for each cell",
        set: ArmSet::All,
        promise: SORTED_LISTS,
        build: |frame| intersect(frame, MaskStrategy::Spread),
    },
    Declaration {
        name: "M1-cone",
        summary: "M1 with the cone plane, which lists fewer spots",
        set: ArmSet::All,
        promise: Promise::Lists(CullingTest::ConePlane, ListOrder::Ascending),
        build: |frame| intersect(frame, MaskStrategy::ConePlane),
    },
    Declaration {
        name: "Z3",
        summary: "Format B: a tile's mask is its column's AND row's",
        set: ArmSet::Default,
        promise: Promise::Tiles,
        build: patches,
    },
];

/// A small grid gets up to this many workgroups of `mask_cells`, which an H100 holds at once.
const FILLING_GROUPS: u32 = 528;
/// The room for a `Cone` of `mask.glsl`, which only kernels read and write.
type ConeRecord = [f32; 12];

/// Each is right for any grid.
#[derive(Clone, Copy)]
enum MaskStrategy {
    Shared,
    ConePlane,
    Blocks,
    Spread,
}

fn intersect(frame: &mut FramePlanner, form: MaskStrategy) -> Result<()> {
    frame.planning.limits.require_full_subgroups()?;
    let ListBuffers { cells, list } = frame.lists();
    let visible = frame.visible_mask();
    let size = frame.grid.size;
    let counts = frame.counts();
    let has_decals = frame.has_decals();
    let bands = (size + BAND - 1) / BAND;
    let words = frame.mask_words();
    // Three kinds are padded to four where they share a vector.
    let (kinds, padded_kinds) = if has_decals { (3, 4) } else { (2, 2) };
    let masks = frame
        .plan
        .scratch::<[u32; 4]>("masks", ((bands.x + bands.y) * kinds * words).into());
    let coarse_lines = bands.x + bands.y + bands.z * BAND;
    let coarse = frame
        .plan
        .scratch::<u32>("coarse", (coarse_lines * words * padded_kinds).into());
    let cones = frame
        .plan
        .scratch::<ConeRecord>("cones", counts[LightKind::Spot as usize].into());
    let lines = match has_decals.then(|| frame.decals()) {
        Some(decals) => frame.pass_with_tables("lights/mask_lines.decals").read("decals", decals),
        None => frame.pass_with_tables("lights/mask_lines"),
    };
    (lines.read("visible", visible))
        .write("masks", masks)
        .write("coarse", coarse)
        .write("cones", cones)
        .write("list", list)
        .groups([words, bands.element_sum().div_ceil(BANDS_PER_GROUP), 1]);

    // Either build is right for any count. The deep one is faster while its squads have a lane for each word.
    let is_deep = !has_decals && words <= DEEP_SQUAD;
    let kernel = match (form, has_decals) {
        (MaskStrategy::Spread, _) => "lights/mask_spread",
        (MaskStrategy::ConePlane, _) if is_deep => "lights/mask_cells.cone_deep",
        (MaskStrategy::Shared | MaskStrategy::Blocks, _) if is_deep => "lights/mask_cells.deep",
        (MaskStrategy::ConePlane, false) => "lights/mask_cells.cone",
        (MaskStrategy::ConePlane, true) => "lights/mask_cells.cone_decals",
        (MaskStrategy::Shared | MaskStrategy::Blocks, false) => "lights/mask_cells",
        (MaskStrategy::Shared | MaskStrategy::Blocks, true) => "lights/mask_cells.decals",
    };
    let layers = match form {
        MaskStrategy::Blocks | MaskStrategy::Spread => size.z,
        MaskStrategy::Shared | MaskStrategy::ConePlane => {
            let most_slices = if is_deep { SLICES_PER_GROUP * 32 / DEEP_SQUAD } else { SLICES_PER_GROUP };
            (FILLING_GROUPS / (bands.x * bands.y)).clamp(size.z.div_ceil(most_slices), size.z)
        }
    };
    (frame.pass(kernel))
        .read("masks", masks)
        .read("coarse", coarse)
        .read("cones", cones)
        .write("cells", cells)
        .write("list", list)
        .groups([bands.x, bands.y, layers]);
    frame.clear_marks(visible);
    Ok(())
}

fn patches(frame: &mut FramePlanner) -> Result<()> {
    let TileBuffers { order, bins, tiles } = frame.tiles();
    let visible = frame.visible_mask();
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
    (frame.pass("lights/mask_rank"))
        .read("bounds", bounds)
        .read("depths", depths)
        .write("order", order)
        .write("ranked", ranked)
        .write("spans", spans)
        .groups([slots.div_ceil(RANKS_PER_GROUP), 1, 1]);
    let patches = ((frame.grid.size.truncate() + PATCH - 1) / PATCH).element_product();
    let groups = BINS as u32 / BINS_PER_GROUP + patches * frame.light_count().div_ceil(32 * PATCH_WORDS);
    // More than WebGPU allows on one axis fold into y.
    let folds = groups.div_ceil(u16::MAX.into());
    (frame.pass("lights/mask_tiles"))
        .read("order", order)
        .read("ranked", ranked)
        .read("spans", spans)
        .write("bins", bins)
        .write("tiles", tiles)
        .groups([groups.div_ceil(folds), folds, 1]);
    frame.clear_marks(visible);
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::plan::{Limits, PlanContext};
    use crate::results::Device;
    use crate::suites::lights::SUITE;

    #[test]
    fn m1_is_skipped_where_subgroups_may_not_be_full() {
        let cases = (SUITE.workloads)(&Default::default(), &Device::default()).unwrap();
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
