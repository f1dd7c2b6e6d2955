// Shared by the kernels of `radix-tiled`, a plain radix sort that uses many workgroups. A *tile* is the keys of
// one workgroup, and a *bin* is one value of a 4-bit digit. Each digit takes three dispatches: tiled_count
// counts each tile's keys by bin, tiled_scan takes prefix sums of the counts, and tiled_scatter moves the keys.
#import "constants.wgsl"
#import "size.wgsl"

const THREADS = TILED_THREADS;
const TILE = THREADS * TILED_ITEMS;

struct Table {
    // For each bin, the number of its keys in all tiles.
    totals: array<u32, TILED_BINS>,
    // A row for each bin, with an entry for each tile. tiled_count stores the tile's count there, and
    // tiled_scan replaces it by the sum of the earlier tiles' counts.
    rows: array<u32>,
}

@group(0) @binding(2) var<storage, read_write> table: Table;

fn tiles() -> u32 {
    return (size.count + TILE - 1) / TILE;
}

fn bin_of(key: u32) -> u32 {
    return (key >> (stage.index * TILED_BITS)) % TILED_BINS;
}
