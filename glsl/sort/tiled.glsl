// Shared by the kernels of `radix-tiled`, a plain radix sort that uses many workgroups. A *tile* is the keys of
// one workgroup, and a *bin* is one value of a 4-bit digit. Each digit takes three dispatches: tiled_count
// counts each tile's keys by bin, tiled_scan takes prefix sums of the counts, and tiled_scatter moves the keys.
#extension GL_EXT_control_flow_attributes : require

#include "constants.glsl"
#include "size.glsl"

const uint THREADS = TILED_THREADS;
const uint TILE = THREADS * TILED_ITEMS;

layout(local_size_x = THREADS) in;

layout(binding = 2) buffer Table {
    // For each bin, the number of its keys in all tiles.
    uint totals[TILED_BINS];
    // A row for each bin, with an entry for each tile. tiled_count stores the tile's count there, and
    // tiled_scan replaces it by the sum of the earlier tiles' counts.
    uint rows[];
} table;

uint tiles() {
    return (size.count + TILE - 1) / TILE;
}

uint bin_of(uint key) {
    return (key >> (stage.index * TILED_BITS)) % TILED_BINS;
}
