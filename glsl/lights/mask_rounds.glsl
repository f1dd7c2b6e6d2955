// M1: tests rounds of candidates against the block's cells, and writes the hits. Teams take the
// rounds in turn, whichever slice they are from, so the work is shared by its real size.
#ifndef MASK_ROUNDS_GLSL
#define MASK_ROUNDS_GLSL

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

shared Spheres slice_spheres[SLICES_PER_GROUP];
// By round and column: the candidates that hit each cell, and in a byte for each, how many of them the cap has room for.
shared uvec4 hits[ROUNDS * BAND];
shared uint rooms[ROUNDS * BAND];
// By slice and kind: see `entry_index`.
shared uvec4 anchors[SLICES_PER_GROUP][KINDS][BAND];

// The last threads, which have the farthest slices to list and so the least, work out a column's spheres each.
void measure_cells() {
    uint place = THREADS - 1 - gl_LocalInvocationIndex;
    if (place >= SLICES_PER_GROUP * BAND) return;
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
    mat4 spheres = transpose(mat4(vec4(slice_spheres[own].xs[x]), slice_spheres[own].ys, vec4(slice_spheres[own].depth), slice_spheres[own].radii[x]));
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

// For each kind, the hits of a column's cells, up to the cap. Fills in their `rooms`.
uvec4[KINDS] count_hits(uint first, PerKind rounds, uint x) {
    uvec4 counts[KINDS];
    uint at = first * BAND + x;
    [[unroll]] for (uint kind = 0; kind < KINDS; kind++) {
        ivec4 room = ivec4(CAPS[kind]);
        for (uint end = at + rounds[kind] * BAND; at < end; at += BAND) {
            rooms[at] = room.x + (room.y << 8) + (room.z << 16) + (room.w << 24);
            room = max(room - bitCount(hits[at]), 0);
        }
        counts[kind] = CAPS[kind] - room;
    }
    return counts;
}

// The last teams, which have the fewest rounds to write, take the columns of a batch's slices, one to a member.
// These are the slice of the team's first column, and that of this member's.
uvec2 column_slices(uint begin) {
    return begin + (THREADS - (team() + 1) * team_size() + uvec2(0, member())) / BAND;
}

// Counts the hits of this member's column, and takes room for them. Returns its cells' counts, a byte for each kind.
uvec4 allocate_column(uint own, uint end) {
    uint x = member() % BAND;
    uint first = first_rounds[min(own, end - 1)];
    PerKind rounds = rounds_for(slice_candidates[min(own, end - 1)]) * uint(own < end);
    uvec4 counts[KINDS] = count_hits(first, rounds, x);
    uvec4 decals = KINDS > DECAL ? counts[KINDS - 1] : uvec4(0);
    uvec4 sizes = counts[POINT] + counts[SPOT] + decals;
    uvec4 before = uvec4(0, sizes.x, sizes.x + sizes.y, sizes.x + sizes.y + sizes.z);
    uint through = running_sum(before.w + sizes.w);
    through += allocate(of_last_member(through));
    if (own < end) {
        uvec4 firsts = through - (before.w + sizes.w) + before;
        anchors[own][POINT][x] = firsts;
        anchors[own][SPOT][x] = firsts + counts[POINT];
        if (KINDS > DECAL) anchors[own][KINDS - 1][x] = firsts + sizes - 1;
    }
    // A column that does not fit in the list writes nothing.
    for (uint round = 0; through > uint(list.entries.length()) && round < sum_of(rounds); round++) rooms[(first + round) * BAND + x] = 0;
    return counts[POINT] | (counts[SPOT] << 8) | (decals << 16);
}

void store_column(uint own, uvec4 counts) {
    uint x = member() % BAND;
    uvec4 firsts = anchors[own][POINT][x];
    [[unroll]] for (uint y = 0; y < BAND; y++) store_cell(uvec2(x, y), slice_of(own), cell_of(counts[y], firsts[y]));
}

// Stores an id in the wanted ones of four entries. For an unwanted one it repeats a store, which is quicker than a branch.
void store_four(bvec4 wanted, uvec4 at, uint id) {
    if (!any(wanted)) return;
    uint index = mix(mix(at.w, at.z, wanted.z), at.y, wanted.y);
    [[unroll]] for (uint i = 0; i < 4; i++) {
        index = mix(index, at[i], wanted[i]);
        list.entries[index] = id;
    }
}

// The members have the candidates and columns that they tested, so a cell's stores lie side by side.
void write_candidates(uint index, Round round, uint first) {
    uint place = first + (member() & ((1u << round.power) - 1));
    uint id = id_of(round.kind, pool[index * 32 + place]);
    uint cap = is_decal(round.kind) ? DECAL_CAP : CAP;
    for (uint x = member() >> round.power; x < BAND; x += team_size() >> round.power) {
        // Leaves this member's bit on top, and below it those of earlier candidates.
        uvec4 bits = hits[index * BAND + x] << (31 - place);
        uvec4 room_left = ((uvec4(rooms[index * BAND + x]) >> uvec4(0, 8, 16, 24)) & 255) - bitCount(bits);
        uvec4 anchor = anchors[round.own][round.kind][x];
        uvec4 at;
        [[unroll]] for (uint y = 0; y < BAND; y++) at[y] = entry_index(round.kind, anchor[y], cap - 1 - room_left[y]);
        store_four(lessThan(ivec4(bits & ~room_left), ivec4(0)), at, id);
    }
}

void write_rounds(uint rounds) {
    for (uint index = team(); index < rounds; index += THREADS / team_size()) {
        Round round = round_at(index);
        for (uint first = 0; first < 32; first += team_size()) {
            if (first == 0 || first < round.count) write_candidates(index, round, first);
        }
    }
}

#endif
