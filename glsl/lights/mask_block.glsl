// M1: the block that a workgroup of `mask_cells` takes, and what it reads and writes of it.
#ifndef MASK_BLOCK_GLSL
#define MASK_BLOCK_GLSL

#include "list.glsl"
#include "mask.glsl"

const uint THREADS = 32 * SLICES_PER_GROUP;
// A *squad* counts and lists the candidates of one slice. It is a team, or with DEEP at most half of the widest.
#ifdef DEEP
const uint WIDEST_SQUAD = DEEP_SQUAD;
#else
const uint WIDEST_SQUAD = 32;
#endif
// The most slices that the workgroup takes, which must leave a thread for each cell, and the crowded cells that it takes at once.
const uint OWN_SLICES = THREADS / WIDEST_SQUAD;
const uint CELLS_AT_ONCE = THREADS / 32;
// A block's cells in one slice.
const uint CELLS = BAND * BAND;
const uvec3 CAPS = uvec3(CAP, CAP, DECAL_CAP);

layout(local_size_x = THREADS) in;

layout(binding = 4) readonly buffer Masks { uvec4 masks[]; };
layout(binding = 6) readonly buffer Cones { Cone cones[]; };
layout(binding = 8) writeonly buffer Cells { uvec2 cells[]; };
layout(binding = 9) readonly buffer Coarse { PerKind coarse[]; };

// Bits of the masks, by their places there: a batch's candidates, or the spots of some crowded cells.
const uint POOL = CELLS_AT_ONCE * CAP;
shared uint pool[POOL];

// A block's workgroups take its slices in turn, so that each gets some near ones and some far ones.
// `own` counts this workgroup's.
uint slice_of(uint own) {
    return gl_WorkGroupID.z + own * gl_NumWorkGroups.z;
}

// The tile at a column and a row of the block.
uvec2 tile_of(uvec2 at) {
    return gl_WorkGroupID.xy * BAND + at;
}

// The numbers of its band of columns and its band of rows.
uvec2 own_bands() {
    return gl_WorkGroupID.xy + uvec2(0, gl_NumWorkGroups.x);
}

PerKind slice_bits(uint slice, uint word) {
    return coarse[(gl_NumWorkGroups.x + gl_NumWorkGroups.y + slice) * grid.mask_words + word];
}

// The planes are the whole test for a point, for a decal, and for any light in the unbounded last slice.
bool needs_cone_test(uint kind, uint slice) {
    return kind == SPOT && slice != last_slice();
}

// The rest of the test, for a spot that passes the cell's planes, is `passes_cone` and `passes_last_plane`.
Light spot_of(Cone cone) {
    vec4 apex = cone.apex_and_reach;
    vec4 direction = cone.direction_and_cosine;
    vec2 sine = cone.sine_and_source_radius;
    return Light(vec4(0.0), apex.xyz, apex.w, direction.xyz, direction.w, sine.x, sine.y, 0);
}

bool passes_last_plane(Cell cell, vec4 sphere, Light spot) {
#ifdef CONE_PLANE
    return passes_cone_plane(cell, sphere.xyz, spot);
#else
    return true;
#endif
}

uint sum_of(PerKind counts) {
    return counts[POINT] + counts[SPOT] + (KINDS > DECAL ? counts[KINDS - 1] : 0);
}

// Takes room in the list for the whole team, and returns where it begins.
uint allocate(uint entries) {
    uint first = 0;
    if (member() == 0 && entries > 0) first = atomicAdd(list.allocated, entries);
    return of_member(first, 0);
}

void store_cell(uvec2 at, uint slice, uvec2 cell) {
    uvec3 position = uvec3(tile_of(at), slice);
    if (all(lessThan(position, grid.size))) cells[cell_index(position)] = cell;
}

// The entry for the hit that has `rank` others of its kind below it. The *anchor* is that of the
// lowest: the first of a cell's points or spots, and the last of its decals.
uint entry_index(uint kind, uint anchor, uint rank) {
    return is_decal(kind) ? anchor - rank : anchor + rank;
}

#endif
