// Part of M1's mask_cells: the workgroup's buffers, which block and slices the workgroup takes, and helpers for
// reading the masks and writing the cells.
#ifndef MASK_BLOCK_GLSL
#define MASK_BLOCK_GLSL

#include "list.glsl"
#include "mask.glsl"

const uint THREADS = 32 * SLICES_PER_GROUP;
// A *squad* is the threads that count and list the candidates of one slice. Normally a squad is a whole team.
// With DEEP a squad has at most 16 threads, so a team of 32 holds two squads.
#ifdef DEEP
const uint WIDEST_SQUAD = DEEP_SQUAD;
#else
const uint WIDEST_SQUAD = 32;
#endif
// The most slices that a workgroup takes. OWN_SLICES * BLOCK_CELLS must not exceed THREADS, because
// `fill_empty` uses one thread per cell.
const uint OWN_SLICES = THREADS / WIDEST_SQUAD;
// How many cells of a crowded slice are processed at a time, by one team each.
const uint CELLS_AT_ONCE = THREADS / 32;
// The number of a block's cells in one slice.
const uint BLOCK_CELLS = BAND * BAND;
// The most entries of each kind that a cell keeps.
const uvec3 CAPS = uvec3(CAP, CAP, DECAL_CAP);

layout(local_size_x = THREADS) in;

layout(binding = 4) readonly buffer Masks { uvec4 masks[]; };
layout(binding = 6) readonly buffer Cones { Cone cones[]; };
layout(binding = 8) writeonly buffer Cells { uvec2 cells[]; };
layout(binding = 9) readonly buffer Coarse { PerKind coarse[]; };

// The pool holds lights and decals, each as the index of its bit in the masks. These are either the candidates
// of a batch of slices, or the spots of the crowded cells that are being processed.
const uint POOL_SIZE = CELLS_AT_ONCE * CAP;
shared uint pool[POOL_SIZE];

// The grid slice that is this workgroup's slice number `own`. The workgroups of a block take interleaved
// slices, so that each gets both near and far slices.
uint slice_of(uint own) {
    return gl_WorkGroupID.z + own * gl_NumWorkGroups.z;
}

// The tile at column `at.x` and row `at.y` of the block.
uvec2 tile_of(uvec2 at) {
    return gl_WorkGroupID.xy * BAND + at;
}

// The numbers of the block's band of columns and of its band of rows.
uvec2 own_bands() {
    return gl_WorkGroupID.xy + uvec2(0, gl_NumWorkGroups.x);
}

// One word of a slice's mask, for every kind.
PerKind slice_bits(uint slice, uint word) {
    return coarse[(gl_NumWorkGroups.x + gl_NumWorkGroups.y + slice) * grid.mask_words + word];
}

// The masks are the whole test for points and decals. They are also the whole test for spots in the last slice,
// whose cells are unbounded and so have no bounding sphere.
bool needs_cone_test(uint kind, uint slice) {
    return kind == SPOT && slice != last_slice();
}

// Unpacks a cone into the members of a Light that the cone tests read.
Light spot_of(Cone cone) {
    vec4 apex = cone.apex_and_reach;
    vec4 direction = cone.direction_and_cosine;
    vec2 sine = cone.sine_and_source_radius;
    return Light(vec4(0.0), apex.xyz, apex.w, direction.xyz, direction.w, sine.x, sine.y, 0);
}

// The last test of a spot, after the cell's planes and the cone test. Without CONE_PLANE every spot passes.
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

// Allocates `entries` entries of the list for the whole team with one atomic, and returns the index of the
// first.
uint allocate(uint entries) {
    uint first = 0;
    if (member() == 0 && entries > 0) first = atomicAdd(list.allocated, entries);
    return of_member(first, 0);
}

void store_cell(uvec2 at, uint slice, uvec2 cell) {
    uvec3 position = uvec3(tile_of(at), slice);
    if (all(lessThan(position, grid.size))) cells[cell_index(position)] = cell;
}

// The index in the list of a cell's hit, where `rank` is the number of the cell's hits of that kind with lower
// bits. The *anchor* is the index for rank 0. Points and spots run forwards from their anchor. Decals run
// backwards from theirs, so that their ids ascend in the list although their bits are in reverse order.
uint entry_index(uint kind, uint anchor, uint rank) {
    return is_decal(kind) ? anchor - rank : anchor + rank;
}

#endif
