// `radix-tiled`, dispatch 1 of 3 for each digit. Each workgroup reads one tile of `unsorted`, builds a
// histogram of the digit in shared memory, and writes the histogram to `table.rows`. Needs no optional feature.
#version 450
#extension GL_GOOGLE_include_directive : require

#include "tiled.glsl"

layout(binding = 3) readonly buffer Unsorted { uint unsorted[]; };

shared uint counts[TILED_BINS];

void main() {
    uint thread = gl_LocalInvocationIndex;
    uint tile = gl_WorkGroupID.x;
    if (tile >= tiles()) return;

    if (thread < TILED_BINS) counts[thread] = 0;
    barrier();
    [[unroll]] for (uint item = 0; item < TILED_ITEMS; item++) {
        uint index = tile * TILE + item * THREADS + thread;
        if (index < size.count) atomicAdd(counts[bin_of(unsorted[index])], 1u);
    }
    barrier();
    if (thread < TILED_BINS) table.rows[thread * tiles() + tile] = counts[thread];
}
