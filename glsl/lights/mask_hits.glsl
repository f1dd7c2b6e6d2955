// M1: tests rounds of candidates against the block's cells. Teams take the rounds in turn,
// whichever slice they are from, so the work is shared by its real size.
#ifndef MASK_HITS_GLSL
#define MASK_HITS_GLSL

#include "mask_candidates.glsl"

// Below, a vector holds one of the block's columns, with a cell in each component.
// The spheres of a slice's cells, whose centres have one x in each column, one y in each row, and one depth.
struct Spheres {
    vec4 radii[BAND];
    vec4 ys;
    float xs[BAND];
    vec2 depths;
    float depth;
};

shared Spheres slice_spheres[OWN_SLICES];
// By round and column: the candidates that hit each cell.
shared uvec4 hits[ROUNDS * BAND];

// The last threads, which have the farthest slices to list and so the least, work out a column's spheres each.
void measure_cells() {
    uint place = THREADS - 1 - gl_LocalInvocationIndex;
    if (place >= OWN_SLICES * BAND) return;
    uint own = place / BAND;
    uint x = place % BAND;
    vec2 depths = vec2(slice_depth(slice_of(own)), slice_depth(slice_of(own) + 1));
    mat4 spheres;
    [[unroll]] for (uint y = 0; y < BAND; y++) spheres[y] = cell_sphere(cell_between(tile_of(uvec2(x, y)), depths.x, depths.y));
    slice_spheres[own].radii[x] = transpose(spheres)[3];
    slice_spheres[own].xs[x] = spheres[0].x;
    if (x > 0) return;
    slice_spheres[own].ys = transpose(spheres)[1];
    slice_spheres[own].depths = depths;
    slice_spheres[own].depth = spheres[0].z;
}

// Keeps a spot's bit for the cells of a column for which it passes the rest of the test.
uvec4 test_cones(uvec4 passed, uint own, uint x, Light spot) {
    vec2 depths = slice_spheres[own].depths;
    mat4 spheres = transpose(mat4(vec4(slice_spheres[own].xs[x]), slice_spheres[own].ys,
                                  vec4(slice_spheres[own].depth), slice_spheres[own].radii[x]));
    uvec4 kept;
    [[unroll]] for (uint y = 0; y < BAND; y++) kept[y] = mix(0u, passed[y], touches_cone(spheres[y], spot));
    if (spot.source_radius > 0.0) {
        [[unroll]] for (uint y = 0; y < BAND; y++) kept[y] = mix(kept[y], passed[y], touches_source(spheres[y], spot));
    }
    [[unroll]] for (uint y = 0; y < BAND; y++) {
        kept[y] = mix(0u, kept[y], passes_last_plane(cell_between(tile_of(uvec2(x, y)), depths.x, depths.y), spheres[y], spot));
    }
    return kept;
}

// Each member tests one candidate of a round, from `first` on, against its share of the columns.
void test_candidates(uint index, Round round, uint first) {
    uint place = first + (member() & ((1u << round.power) - 1));
    uint bit = pool[index * 32 + min(place, round.count - 1)];
    uvec2 bands = own_bands();
    uint columns = mask_index(bands.x, round.kind, bit / 32);
    uvec4 rows = masks[mask_index(bands.y, round.kind, bit / 32)];
    // Any kind reads a cone, so that this load need not wait for a branch.
    Light spot = spot_of(cones[round.kind == SPOT ? bit : 0]);
    uint flag = uint(place < round.count) << (bit % 32);
    bool has_cones = needs_cone_test(round.kind, slice_of(round.own));
    for (uint first_x = 0; first_x < BAND; first_x += team_size() >> round.power) {
        uint x = first_x + (member() >> round.power);
        uvec4 hit = rows & masks[columns][x] & flag;
        if (has_cones) hit = test_cones(hit, round.own, x, spot);
        uvec4 votes = (team_ballots(notEqual(hit, uvec4(0))) >> member()) & (~0u >> (32 - (1u << round.power)));
        if (place == first) hits[index * BAND + x] = first == 0 ? votes : hits[index * BAND + x] | (votes << first);
    }
}

void test_rounds(uint rounds) {
    for (uint index = team(); index < rounds; index += THREADS / team_size()) {
        Round round = round_at(index);
        for (uint first = 0; first < 32; first += team_size()) {
            if (first == 0 || first < round.count) test_candidates(index, round, first);
        }
    }
}

#endif
