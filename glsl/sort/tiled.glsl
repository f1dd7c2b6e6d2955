// What the kernels of the plain radix sort of many workgroups share. For each digit, tiled_count counts
// each tile's keys, tiled_scan sums those counts, and tiled_scatter reads the keys again and moves them.
#extension GL_EXT_control_flow_attributes : require

#include "constants.glsl"
#include "size.glsl"

const uint THREADS = TILED_THREADS;
const uint TILE = THREADS * TILED_ITEMS;

layout(local_size_x = THREADS) in;

layout(binding = 2) buffer Table {
    uint totals[TILED_BINS];
    // A row for each bin. It has each tile's count, and after the scan the sum of those before it.
    uint rows[];
} table;

uint tiles() {
    return (size.count + TILE - 1) / TILE;
}

uint bin_of(uint key) {
    return (key >> (stage.index * TILED_BITS)) % TILED_BINS;
}
