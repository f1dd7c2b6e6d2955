#version 450
// L1's last dispatch. A cell that went over the cap holds whichever hits arrived first, but Format A requires
// the smallest ids. A workgroup takes one cell of `crowded` at a time. For each type of light that is at the
// cap, it tests the lights again in order of id, one light per thread, and rewrites the cell's entries in
// `list`. Needs no optional feature.
#extension GL_GOOGLE_include_directive : require
#include "cell.glsl"
#include "list.glsl"
#include "sorted.glsl"

const uint THREADS = 256;
const uint WORDS = THREADS / 32;

layout(local_size_x = THREADS) in;

layout(binding = 6) readonly buffer Cells { uvec2 cells[]; };
layout(binding = 12) readonly buffer Crowded {
    uint count;
    uint cells[];
} crowded;

// One bit per thread, set if the thread's light passed. Unlike a ballot, this keeps the lights' order however
// the lanes of a subgroup map to threads.
shared uint passers[WORDS];

// Of the lights from `start` up to `end`, writes the first CAP that pass to the list, from entry `first` on.
void rewrite(uvec3 at, uint start, uint end, uint first) {
    uint thread = gl_LocalInvocationIndex;
    uint bit = 1u << (thread % 32);
    for (uint taken = 0; start < end && taken < CAP; start += THREADS) {
        uint index = start + thread;
        if (thread < WORDS) passers[thread] = 0;
        bool passed = index < end && boxes_overlap(sorted.boxes[index], uvec2(pack_corner(at))) &&
                      passes_planes_and_cone(at, lights[index]);
        barrier();
        if (passed) atomicOr(passers[thread / 32], bit);
        barrier();
        uint place = taken + bitCount(passers[thread / 32] & (bit - 1));
        for (uint word = 0; word < WORDS; word++) {
            uint count = bitCount(passers[word]);
            place += word < thread / 32 ? count : 0;
            taken += count;
        }
        if (passed && place < CAP) {
            store_entry(first + place, lights[index].entry & ID_MASK);
        }
        barrier();
    }
}

void main() {
    for (uint i = gl_WorkGroupID.x; i < crowded.count; i += gl_NumWorkGroups.x) {
        uvec3 at = cell_position(crowded.cells[i]);
        uvec2 cell = cells[crowded.cells[i]];
        uvec2 counts = cell_counts(cell);
        if (counts.x == CAP) rewrite(at, 0, sorted.point_count, cell_first(cell));
        if (counts.y == CAP) {
            rewrite(at, sorted.point_count, sorted.count, cell_first(cell) + counts.x);
        }
    }
}
