#version 450
// L1's first indirect dispatch, with one thread per candidate. The thread finds its light by a binary search of
// `starts`, and tests that light against its cell. On a hit, it increments the cell's count in `cells` and
// appends to `hits`. A cell's first hit also appends the cell to `occupied`. Each append takes one atomic per
// subgroup. Needs subgroup ballot, at any subgroup size.
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_ballot : require
#include "cell.glsl"
#include "pairs.glsl"
#include "sorted.glsl"

layout(local_size_x = TEST_THREADS) in;

// Until pairs_allocate runs, a cell's first word has its counts of points and of spots in 16 bits each, with no
// cap.
layout(binding = 6) buffer Cells { uvec2 cells[]; };
layout(binding = 8) readonly buffer Starts { uint starts[]; };
layout(binding = 9) buffer Hits {
    // Counts every hit, even past the end, so that the host can tell what was needed.
    uint count;
    uint padding;
    Hit items[];
} hits;
layout(binding = 10) buffer Occupied {
    uint count;
    uint cells[];
} occupied;

// The light that a candidate belongs to: the last light whose candidates start at or before `candidate`.
uint light_of(uint candidate) {
    uint low = 0;
    for (uint high = sorted.count; high - low > 1;) {
        uint middle = (low + high) / 2;
        if (starts[middle] <= candidate) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return low;
}

void main() {
    uint candidate = folded_group() * TEST_THREADS + gl_LocalInvocationIndex;
    bool passed = false;
    bool first_in_cell = false;
    Hit hit = Hit(0, 0);
    if (candidate < starts[sorted.count]) {
        uint index = light_of(candidate);
        uvec2 box = sorted.boxes[index];
        uvec3 at = unpack_corner(box.x) + box_offset(box_size(box), candidate - starts[index]);
        Light light = lights[index];
        passed = passes_planes_and_cone(at, light);
        if (passed) {
            bool spot = light.entry >= SPOT_BIT;
            uint before = atomicAdd(cells[cell_index(at)].x, spot ? 1u << 16 : 1);
            first_in_cell = before == 0;
            hit = Hit(cell_index(at),
                      (light.entry & ID_MASK) | (spot ? (before & 0xFFFF0000u) | HIT_SPOT : before << 16));
        }
    }

    uvec4 passers = subgroupBallot(passed);
    uvec4 openers = subgroupBallot(first_in_cell);
    uvec2 firsts = uvec2(0);
    if (subgroupElect()) {
        if (passers != uvec4(0)) {
            firsts.x = atomicAdd(hits.count, subgroupBallotBitCount(passers));
        }
        if (openers != uvec4(0)) {
            firsts.y = atomicAdd(occupied.count, subgroupBallotBitCount(openers));
        }
    }
    uvec2 places = subgroupBroadcastFirst(firsts) +
                   uvec2(subgroupBallotExclusiveBitCount(passers), subgroupBallotExclusiveBitCount(openers));
    if (passed && places.x < uint(hits.items.length())) hits.items[places.x] = hit;
    if (first_in_cell) occupied.cells[places.y] = hit.cell;
}
