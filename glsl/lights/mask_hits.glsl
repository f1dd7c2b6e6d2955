// Part of M1's mask_cells: tests the rounds of candidates against the block's cells, and records the results in
// `hits`. The rounds are dealt out to the teams regardless of their slices, so the teams get similar amounts of
// work even when one slice has most of the candidates.
//
// Many vectors here stand for one column of the block, with a component for each of the column's four cells.
#ifndef MASK_HITS_GLSL
#define MASK_HITS_GLSL

#include "mask_candidates.glsl"

// The bounding spheres of the block's 16 cells in one slice. Their centres share one x per column, one y per
// row, and a single depth.
struct Spheres {
    vec4 radii[BAND];
    vec4 ys;
    float xs[BAND];
    // The slice's near and far depths.
    vec2 depths;
    float depth;
};

shared Spheres slice_spheres[OWN_SLICES];
// For each round and column, and each cell of that column: a mask of the round's candidates that hit the cell.
shared uvec4 hits[POOL_ROUNDS * BAND];

// Fills `slice_spheres`, with one thread for each column of each slice. The workgroup's last threads do this,
// because they have the farthest slices, which usually have the fewest candidates to list.
void measure_cells() {
    uint place = THREADS - 1 - gl_LocalInvocationIndex;
    if (place >= OWN_SLICES * BAND) return;
    uint own = place / BAND;
    uint x = place % BAND;
    vec2 depths = vec2(slice_depth(slice_of(own)), slice_depth(slice_of(own) + 1));
    mat4 spheres;
    [[unroll]] for (uint y = 0; y < BAND; y++) {
        spheres[y] = cell_sphere(cell_between(tile_of(uvec2(x, y)), depths.x, depths.y));
    }
    slice_spheres[own].radii[x] = transpose(spheres)[3];
    slice_spheres[own].xs[x] = spheres[0].x;
    if (x > 0) return;
    slice_spheres[own].ys = transpose(spheres)[1];
    slice_spheres[own].depths = depths;
    slice_spheres[own].depth = spheres[0].z;
}

// Applies the cone tests to the four cells of column x. `passed` is non-zero for the cells whose planes the
// spot passes. The result is `passed`, with zero for the cells that the cone tests reject.
uvec4 test_cones(uvec4 passed, uint own, uint x, Light spot) {
    vec2 depths = slice_spheres[own].depths;
    mat4 spheres = transpose(mat4(vec4(slice_spheres[own].xs[x]), slice_spheres[own].ys,
                                  vec4(slice_spheres[own].depth), slice_spheres[own].radii[x]));
    uvec4 kept;
    [[unroll]] for (uint y = 0; y < BAND; y++) {
        kept[y] = mix(0u, passed[y], touches_cone(spheres[y], spot));
    }
    if (spot.source_radius > 0.0) {
        [[unroll]] for (uint y = 0; y < BAND; y++) {
            kept[y] = mix(kept[y], passed[y], touches_source(spheres[y], spot));
        }
    }
    [[unroll]] for (uint y = 0; y < BAND; y++) {
        kept[y] = mix(0u, kept[y],
                      passes_last_plane(cell_between(tile_of(uvec2(x, y)), depths.x, depths.y), spheres[y], spot));
    }
    return kept;
}

// Tests the candidates of round `index`, from position `first` on. Each member takes one candidate, and tests
// it against the columns that belong to the member's group (see `Round`).
void test_candidates(uint index, Round round, uint first) {
    uint place = first + (member() & ((1u << round.power) - 1));
    uint bit = pool[index * 32 + min(place, round.count - 1)];
    uvec2 bands = own_bands();
    uint columns = mask_index(bands.x, round.kind, bit / 32);
    uvec4 rows = masks[mask_index(bands.y, round.kind, bit / 32)];
    // Points and decals load cone 0 and ignore it, so that the load needs no branch.
    Light spot = spot_of(cones[round.kind == SPOT ? bit : 0]);
    // The candidate's bit within its word, or 0 for a member that has no candidate.
    uint flag = uint(place < round.count) << (bit % 32);
    bool has_cones = needs_cone_test(round.kind, slice_of(round.own));
    for (uint first_x = 0; first_x < BAND; first_x += team_size() >> round.power) {
        uint x = first_x + (member() >> round.power);
        uvec4 hit = rows & masks[columns][x] & flag;
        if (has_cones) hit = test_cones(hit, round.own, x, spot);
        // The first member of each group extracts the group's bits from the ballots, and stores them.
        uvec4 votes = (team_ballots(notEqual(hit, uvec4(0))) >> member()) & (~0u >> (32 - (1u << round.power)));
        if (place == first) {
            hits[index * BAND + x] = first == 0 ? votes : hits[index * BAND + x] | (votes << first);
        }
    }
}

// Deals the rounds out to the teams. A team of fewer than 32 members may need several steps for one round.
void test_rounds(uint rounds) {
    for (uint index = team(); index < rounds; index += THREADS / team_size()) {
        Round round = round_at(index);
        for (uint first = 0; first < 32; first += team_size()) {
            if (first == 0 || first < round.count) test_candidates(index, round, first);
        }
    }
}

#endif
