// What the kernels of the plain radix sort of many workgroups share. For each digit, tiled_count counts
// each tile's keys, tiled_scan sums those counts, and tiled_scatter reads the keys again and moves them.
#import "constants.wgsl"
#import "size.wgsl"

const THREADS = TILED_THREADS;
const TILE = THREADS * TILED_ITEMS;

struct Table {
    totals: array<u32, TILED_BINS>,
    // A row for each bin. It has each tile's count, and after the scan the sum of those before it.
    rows: array<u32>,
}

@group(0) @binding(2) var<storage, read_write> table: Table;

fn tiles() -> u32 {
    return (size.count + TILE - 1) / TILE;
}

fn bin_of(key: u32) -> u32 {
    return (key >> (stage.index * TILED_BITS)) % TILED_BINS;
}
