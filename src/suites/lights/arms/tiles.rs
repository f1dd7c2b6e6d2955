//! Z1 and Z2, which write Format B: the lights in depth order, a range of them for each depth bin, and a mask
//! for each tile.

use super::frame::{PrepassOutputs, TileBuffers};
use super::{Declaration, FramePlanner};
use crate::Result;
use crate::plan::ResourceId;
use crate::suites::ArmSet;
use crate::suites::lights::constants::RUN;
use crate::suites::lights::oracle::Promise;

pub const ARMS: &[Declaration] = &[
    Declaration {
        name: "Z1",
        summary: "Format B: each light sets its bit in its tiles",
        set: ArmSet::Default,
        promise: Promise::Tiles,
        build: |frame| add_scatter_passes(frame, "lights/depth_scatter"),
    },
    Declaration {
        name: "Z1-lossy",
        summary: "Z1 that forgets each light's first tile, to show that the oracle notices",
        set: ArmSet::Control,
        promise: Promise::Tiles,
        build: |frame| add_scatter_passes(frame, "lights/depth_scatter.lossy"),
    },
    Declaration {
        name: "Z2",
        summary: "Format B: a thread per tile and light, and the subgroup's ballot is the word",
        set: ArmSet::All,
        promise: Promise::Tiles,
        build: add_ballot_passes,
    },
];

/// Z1: after the depth sort, a workgroup of `kernel` for each light writes its bins and sets its bit in its
/// tiles.
fn add_scatter_passes(frame: &mut FramePlanner, kernel: &str) -> Result<()> {
    let output = frame.add_tile_outputs();
    let light_capacity = frame.light_capacity();
    let prepass = frame.add_prepass(output.order);

    // The clear does not depend on the sort, so the two can overlap. With no lights a tile has no words.
    let words = frame.grid.tile_count() as u64 * u64::from(frame.light_count().div_ceil(32));
    frame
        .plan
        .pass("lights/depth_clear")
        .write("tiles", output.tiles)
        .folded(words.max(1));

    let ranked = add_depth_sort(frame, prepass, output);
    frame
        .pass_after_prepass(prepass, kernel)
        .read("ranked", ranked)
        .write("bins", output.bins)
        .write("tiles", output.tiles)
        .groups([light_capacity, 1, 1]);
    Ok(())
}

/// Z2: after the depth sort, one dispatch writes the bins, and another tests each tile against each light.
fn add_ballot_passes(frame: &mut FramePlanner) -> Result<()> {
    let output = frame.add_tile_outputs();
    let light_capacity = frame.light_capacity();
    let size = frame.grid.size;
    let prepass = frame.add_prepass(output.order);
    let ranked = add_depth_sort(frame, prepass, output);

    let bins_pass = frame
        .pass_after_prepass(prepass, "lights/depth_scatter.bins")
        .read("ranked", ranked);
    bins_pass.write("bins", output.bins).groups([light_capacity, 1, 1]);

    let groups =
        if frame.light_count() == 0 { [1; 3] } else { [light_capacity.div_ceil(64), size.x, size.y] };
    frame
        .pass_after_prepass(prepass, "lights/depth_ballot")
        .read("ranked", ranked)
        .write("tiles", output.tiles)
        .groups(groups);
    Ok(())
}

/// Adds the sort of the lights by depth, which writes `order` and empties the bins. It returns the buffer that
/// has each rank's box, index and bins. More lights than one workgroup can sort are sorted in runs and then
/// merged.
fn add_depth_sort(
    frame: &mut FramePlanner,
    prepass: PrepassOutputs,
    TileBuffers { order, bins, .. }: TileBuffers,
) -> ResourceId {
    let light_capacity = frame.light_capacity();
    let ranked = frame.plan.scratch::<[u32; 4]>("ranked", light_capacity.into());
    if light_capacity <= RUN {
        let sort = frame.pass_after_prepass(prepass, "lights/depth_sort").write("bins", bins);
        sort.write("order", order).write("ranked", ranked).groups([1; 3]);
    } else {
        let runs = frame.plan.scratch::<u32>("runs", light_capacity.into());
        let sort = frame.pass_after_prepass(prepass, "lights/depth_sort.runs").write("bins", bins);
        sort.write("order", order)
            .write("runs", runs)
            .groups([light_capacity.div_ceil(RUN), 1, 1]);
        let merge = frame.pass_after_prepass(prepass, "lights/depth_merge").read("runs", runs);
        merge
            .write("order", order)
            .write("ranked", ranked)
            .threads([light_capacity, 1, 1]);
    }
    ranked
}
