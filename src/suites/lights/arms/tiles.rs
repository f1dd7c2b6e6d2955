//! Format B: lights in depth order, a range of them for each depth bin, and a mask for each tile.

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
        build: |frame| scatter(frame, "lights/depth_scatter"),
    },
    Declaration {
        name: "Z1-lossy",
        summary: "Z1 that forgets each light's first tile, to show that the oracle notices",
        set: ArmSet::Control,
        promise: Promise::Tiles,
        build: |frame| scatter(frame, "lights/depth_scatter.lossy"),
    },
    Declaration {
        name: "Z2",
        summary: "Format B: a thread per tile and light, and the subgroup's ballot is the word",
        set: ArmSet::All,
        promise: Promise::Tiles,
        build: ballot,
    },
];

fn scatter(frame: &mut FramePlanner, kernel: &str) -> Result<()> {
    let output = frame.tiles();
    let slots = frame.light_slots();
    let prepared = frame.prepass(output.order);
    // The clear does not depend on the sort, so the two can overlap. With no lights a tile has no words.
    let words = frame.grid.tile_count() as u64 * u64::from(frame.light_count().div_ceil(32));
    frame
        .plan
        .pass("lights/depth_clear")
        .write("tiles", output.tiles)
        .folded(words.max(1));
    let ranked = sort(frame, prepared, output);
    (frame.pass_after(prepared, kernel))
        .read("ranked", ranked)
        .write("bins", output.bins)
        .write("tiles", output.tiles)
        .groups([slots, 1, 1]);
    Ok(())
}

fn ballot(frame: &mut FramePlanner) -> Result<()> {
    let output = frame.tiles();
    let slots = frame.light_slots();
    let size = frame.grid.size;
    let prepared = frame.prepass(output.order);
    let ranked = sort(frame, prepared, output);
    let bins = frame.pass_after(prepared, "lights/depth_scatter.bins").read("ranked", ranked);
    bins.write("bins", output.bins).groups([slots, 1, 1]);
    let groups = if frame.light_count() == 0 { [1; 3] } else { [slots.div_ceil(64), size.x, size.y] };
    frame
        .pass_after(prepared, "lights/depth_ballot")
        .read("ranked", ranked)
        .write("tiles", output.tiles)
        .groups(groups);
    Ok(())
}

/// Writes `order`, empties the bins, and returns each rank's box, index and bins.
fn sort(
    frame: &mut FramePlanner,
    prepared: PrepassOutputs,
    TileBuffers { order, bins, .. }: TileBuffers,
) -> ResourceId {
    let slots = frame.light_slots();
    let ranked = frame.plan.scratch::<[u32; 4]>("ranked", slots.into());
    if slots <= RUN {
        let sort = frame.pass_after(prepared, "lights/depth_sort").write("bins", bins);
        sort.write("order", order).write("ranked", ranked).groups([1; 3]);
    } else {
        let runs = frame.plan.scratch::<u32>("runs", slots.into());
        let sort = frame.pass_after(prepared, "lights/depth_sort.runs").write("bins", bins);
        sort.write("order", order)
            .write("runs", runs)
            .groups([slots.div_ceil(RUN), 1, 1]);
        let merge = frame.pass_after(prepared, "lights/depth_merge").read("runs", runs);
        merge.write("order", order).write("ranked", ranked).threads([slots, 1, 1]);
    }
    ranked
}
