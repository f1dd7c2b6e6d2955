#version 450
// L1: numbers all the candidates, in a single workgroup. It takes a prefix sum of the number of cells in each
// light's box, and writes that to `starts`. It also writes the indirect arguments of pairs_test, and zeroes the
// counters that pairs_test appends with.
#extension GL_GOOGLE_include_directive : require
#include "pairs.glsl"
#include "scan.glsl"
#include "sorted.glsl"

layout(local_size_x = 256) in;

// The number of each light's first candidate. One more element at the end has the total.
layout(binding = 8) writeonly buffer Starts { uint starts[]; };
layout(binding = 9) writeonly buffer Hits { uint count; } hits;
layout(binding = 10) writeonly buffer Occupied { uint count; } occupied;
layout(binding = 11) writeonly buffer Arguments { uint arguments[9]; };

uint candidates(uint index) {
    uvec3 size = box_size(sorted.boxes[index]);
    return size.x * size.y * size.z;
}

void main() {
    uint share = (sorted.count + SCAN_THREADS - 1) / SCAN_THREADS;
    uint first = gl_LocalInvocationIndex * share;
    uint end = min(first + share, sorted.count);
    uint sum = 0;
    for (uint index = first; index < end; index++) {
        sum += candidates(index);
    }
    uvec2 scanned = workgroup_scan(sum);
    uint start = scanned.x;
    for (uint index = first; index < end; index++) {
        starts[index] = start;
        start += candidates(index);
    }
    if (gl_LocalInvocationIndex != 0) return;
    starts[sorted.count] = scanned.y;
    hits.count = 0;
    occupied.count = 0;
    uvec3 groups = groups_for(scanned.y, TEST_THREADS);
    for (uint axis = 0; axis < 3; axis++) {
        arguments[axis] = groups[axis];
    }
}
