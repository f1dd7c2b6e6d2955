// `radix-tiled`, dispatch 2 of 3 for each digit. Each workgroup takes one bin. It replaces that bin's row of
// `table.rows` by its exclusive prefix sum, and writes the row's sum to `table.totals`. Each thread takes a
// stretch of consecutive entries. Needs no optional feature.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "tiled.glsl"
#include "scan.glsl"

void main() {
    uint thread = claim_slot();
    uint row = gl_WorkGroupID.x * tiles();
    uint share = (tiles() + THREADS - 1) / THREADS;
    uint first = row + thread * share;
    uint end = min(first + share, row + tiles());

    uint sum = 0;
    for (uint index = first; index < end; index++) {
        sum += table.rows[index];
    }
    sum = exclusive_scan(thread, sum);
    for (uint index = first; index < end; index++) {
        uint count = table.rows[index];
        table.rows[index] = sum;
        sum += count;
    }
    if (thread == THREADS - 1) table.totals[gl_WorkGroupID.x] = sum;
}
