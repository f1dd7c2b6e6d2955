#version 450
// L1: one thread sizes the dispatches over occupied cells and over hits.
#extension GL_GOOGLE_include_directive : require
#include "pairs.glsl"

layout(local_size_x = 1) in;

// The count of cells over the cap, cleared here.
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
