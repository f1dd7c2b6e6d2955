#version 450
// L1's third indirect dispatch, with one thread for each hit in `hits`. The thread stores the light's id in
// `list`, at the position that pairs_test gave the hit within its cell. Hits past the cap are dropped.
// @variant atomicload ATOMIC_LOAD=1
#extension GL_GOOGLE_include_directive : require
#include "list.glsl"
#include "pairs.glsl"

layout(local_size_x = FILL_THREADS) in;

layout(binding = 6) readonly buffer Cells { uvec2 cells[]; };
layout(binding = 9) COUNTED buffer Hits {
    uint count;
    uint padding;
    Hit items[];
} hits;

void main() {
    uint thread = folded_group() * FILL_THREADS + gl_LocalInvocationIndex;
    if (thread >= min(LOAD(hits.count), uint(hits.items.length()))) return;
    Hit hit = hits.items[thread];
    uint place = (hit.light & ~HIT_SPOT) >> 16;
    if (place >= CAP) return;
    uvec2 cell = cells[hit.cell];
    store_entry(cell_first(cell) + (hit.light >= HIT_SPOT ? cell_counts(cell).x : 0) + place, hit.light & 0xFFFF);
}
