#version 450
// L1: a single thread writes the indirect arguments of pairs_allocate and pairs_fill, from the numbers of
// occupied cells and of hits.
#extension GL_GOOGLE_include_directive : require
#include "pairs.glsl"

layout(local_size_x = 1) in;

// The number of cells that are over the cap, which this kernel zeroes for pairs_allocate.
layout(binding = 7) writeonly buffer Counter { uint counter; };
layout(binding = 9) readonly buffer Hits { uint count; } hits;
layout(binding = 10) readonly buffer Occupied { uint count; } occupied;
layout(binding = 11) writeonly buffer Arguments { uint arguments[9]; };

void main() {
    counter = 0;
    uvec3 allocate = groups_for(occupied.count, ALLOCATE_THREADS);
    uvec3 fill = groups_for(hits.count, FILL_THREADS);
    for (uint axis = 0; axis < 3; axis++) {
        arguments[3 + axis] = allocate[axis];
        arguments[6 + axis] = fill[axis];
    }
}
