#version 450
// M1, second of two, for a small grid: a subgroup takes one cell. Its lanes each AND a word of the
// cell's column, row and slice, and then deal the set bits out evenly to test them. That repeats work
// which `mask_cells` shares, but it spreads a crowd of lights over the device when blocks are too few to.
// Needs subgroup ballot and shuffles, and full subgroups, of any size.
//
// `cone` adds the cone plane to the spot test.
// @variant cone CONE_PLANE=1
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_shuffle : require
#include "list.glsl"
#include "mask_bits.glsl"

// A workgroup takes a band of columns in one row. It has enough threads for a subgroup of 32 to take a cell each.
const uint TEAM = 32;

layout(local_size_x = TEAM * BAND) in;

layout(binding = 8) writeonly buffer Cells { uvec2 cells[]; };

// By cell: its ids, points and then spots, and their counts.
shared uint ids[BAND][2 * CAP];
shared uvec2 counts[BAND];
shared uint group_first;

uvec3 position_of(uint own) {
    return gl_WorkGroupID * uvec3(BAND, 1, 1) + uvec3(own, 0, 0);
}

// The lights of a word that pass a cell's planes.
uint planes_passed(uvec3 at, uint word) {
    uvec3 index = (first_bands((grid.size.xy + SIDE - 1) / SIDE) + at / BAND) * mask_words() + word;
    return masks[index.x][at.x % BAND] & masks[index.y][at.y % BAND] & masks[index.z][at.z % BAND];
}

// With the lanes' words laid end to end, the place of the set bit that has `count` others before it.
// `before` counts the bits of the lanes before this one.
uint nth_in_subgroup(uint bits, uint before, uint count) {
    uint lane = 0;
    [[unroll]] for (uint step = GREATEST_SUBGROUP / 2; step > 0; step /= 2) {
        if (step < gl_SubgroupSize) lane += mix(0u, step, subgroupShuffle(before, lane + step) <= count);
    }
    return lane * 32 + nth_bit(subgroupShuffle(bits, lane), count - subgroupShuffle(before, lane));
}

// Lists the lights of one type that hit a cell in its `ids`, from `first` on, and returns their number.
uint gather(uint own, bool spots, uint first) {
    uvec3 at = position_of(own);
    Cell cell = cell_at(at);
    vec4 sphere = cell_sphere(cell);
    uint begin = spots ? grid.point_count : 0;
    uint end = spots ? grid.light_count : grid.point_count;
    uint count = 0;
    for (uint first_word = begin / 32; first_word * 32 < end && count < CAP; first_word += gl_SubgroupSize) {
        uint word = first_word + gl_SubgroupInvocationID;
        uint bits = planes_passed(at, min(word, mask_words() - 1)) & bits_before(word, end) & ~bits_before(word, begin);
        if (subgroupBallot(bits != 0) == uvec4(0)) continue;
        uint through = running_sum(bitCount(bits));
        uint found = subgroupShuffle(through, gl_SubgroupSize - 1);
        for (uint dealt = 0; dealt < found && count < CAP; dealt += gl_SubgroupSize) {
            uint candidate = dealt + gl_SubgroupInvocationID;
            uint id = first_word * 32 + nth_in_subgroup(bits, through - bitCount(bits), min(candidate, found - 1)) - begin;
            bool hit = candidate < found;
            // The planes are the whole test for a point, and for any light in the unbounded last slice.
            if (spots && at.z != LAST_SLICE) hit = spot_passes(cell, sphere, cones[id]) && hit;
            uvec4 hits = subgroupBallot(hit);
            uint place = count + subgroupBallotExclusiveBitCount(hits);
            if (hit && place < CAP) ids[own][first + place] = id;
            count += subgroupBallotBitCount(hits);
        }
    }
    return min(count, CAP);
}

void main() {
    for (uint own = gl_SubgroupID; own < BAND; own += gl_NumSubgroups) {
        uint points = gather(own, false, 0);
        uint spots = gather(own, true, points);
        if (gl_SubgroupInvocationID == 0) counts[own] = uvec2(points, spots);
    }
    barrier();

    // From here on a team of threads has each cell, whatever the subgroups are.
    uint own = gl_LocalInvocationIndex / TEAM;
    uint member = gl_LocalInvocationIndex % TEAM;
    uint offset = 0;
    uint entries = 0;
    [[unroll]] for (uint i = 0; i < BAND; i++) {
        if (i == own) offset = entries;
        entries += counts[i].x + counts[i].y;
    }
    if (gl_LocalInvocationIndex == 0) group_first = entries == 0 ? 0 : atomicAdd(list.allocated, entries);
    barrier();

    uint first = group_first + offset;
    if (member == 0 && position_of(own).x < grid.size.x) cells[cell_index(position_of(own))] = pack_cell(counts[own], first);
    for (uint i = member; i < counts[own].x + counts[own].y; i += TEAM) store_entry(first + i, ids[own][i]);
}
