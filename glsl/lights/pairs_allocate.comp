#version 450
// L1's second indirect dispatch, with one thread for each cell in `occupied`. The thread limits the cell's
// counts to the cap, allocates room in `list`, and writes the finished cell to `cells`. A cell that was over
// the cap is added to `crowded`, for pairs_fix_up. Needs subgroup arithmetic and ballot.
// @variant atomicload ATOMIC_LOAD=1
#extension GL_GOOGLE_include_directive : require
#include "allocate.glsl"
#include "pairs.glsl"

layout(local_size_x = ALLOCATE_THREADS) in;

layout(binding = 6) buffer Cells { uvec2 cells[]; };
layout(binding = 10) COUNTED buffer Occupied {
    uint count;
    uint cells[];
} occupied;
layout(binding = 12) buffer Crowded {
    uint count;
    uint cells[];
} crowded;

void main() {
    uint thread = folded_group() * ALLOCATE_THREADS + gl_LocalInvocationIndex;
    bool has_cell = thread < LOAD(occupied.count);
    uint cell = has_cell ? occupied.cells[thread] : 0;
    uint counted = has_cell ? cells[cell].x : 0;
    uvec2 wanted = uvec2(counted & 0xFFFF, counted >> 16);
    uvec2 counts = min(wanted, CAP);
    uint first = allocate(counts.x + counts.y);
    if (has_cell) cells[cell] = pack_cell(counts, first);
    if (wanted != counts) crowded.cells[atomicAdd(crowded.count, 1)] = cell;
}
