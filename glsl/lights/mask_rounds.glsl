// M1: tests rounds of candidates against the block's cells, and writes the hits. Teams take the
// rounds in turn, whichever slice they are from, so the work is shared by its real size.
#ifndef MASK_ROUNDS_GLSL
#define MASK_ROUNDS_GLSL

#include "mask_candidates.glsl"

// Below, a vector holds one of the block's columns, with a cell in each component.
// By slice: its two depths, and the radius of each cell's sphere.
shared vec2 slice_depths[SLICES_PER_GROUP];
shared vec4 radii[SLICES_PER_GROUP][BAND];
// By round: the candidates that hit each cell, and how many of them the cap has room for.
shared uvec4 hits[ROUNDS][BAND];
shared ivec4 rooms[ROUNDS][BAND];
// By slice and kind: see `entry_index`.
shared uvec4 anchors[SLICES_PER_GROUP][KINDS][BAND];

// The last threads, which have the farthest slices to list and so the least, work out a column each for the cone test.
void measure_cells() {
    uint place = THREADS - 1 - gl_LocalInvocationIndex;
    if (place >= SLICES_PER_GROUP * BAND) return;
    uint own = place / BAND;
    vec2 depths = vec2(slice_depth(slice_of(own)), slice_depth(slice_of(own) + 1));
    vec4 column;
    [[unroll]] for (uint y = 0; y < BAND; y++) column[y] = cell_sphere(cell_between(tile_of(uvec2(place % BAND, y)), depths.x, depths.y)).w;
    radii[own][place % BAND] = column;
    if (place % BAND == 0) slice_depths[own] = depths;
}

// Whether a spot passes the cone test for each cell of a column.
bvec4 column_passes(uint own, uint x, Cone cone) {
    vec2 depths = slice_depths[own];
    vec4 column = radii[own][x];
    bvec4 passes;
    [[unroll]] for (uint y = 0; y < BAND; y++) {
        Cell cell = cell_between(tile_of(uvec2(x, y)), depths.x, depths.y);
        passes[y] = spot_passes(cell, vec4(cell_centre(cell), column[y]), cone);
    }
    return passes;
}

// Each member tests one candidate of a round, from `first` on, against its share of the columns.
void test_candidates(uint index, Round round, uint first) {
    uint place = first + (member() & ((1u << round.power) - 1));
    uint bit = pool[index * 32 + min(place, round.count - 1)];
    uvec2 bands = own_bands();
    uvec4 columns = (masks[mask_index(bands.x, round.kind, bit / 32)] >> (bit % 32)) & 1;
    uvec4 rows = (masks[mask_index(bands.y, round.kind, bit / 32)] >> (bit % 32)) & 1;
    // Any kind reads a cone, so that this load need not wait for a branch.
    Cone cone = cones[round.kind == SPOT ? bit : 0];
    uint in_columns = place < round.count ? columns.x + 2 * columns.y + 4 * columns.z + 8 * columns.w : 0;
    bool has_cones = needs_cone_test(round.kind, slice_of(round.own));
    [[dont_unroll]] for (uint first_x = 0; first_x < BAND; first_x += team_size() >> round.power) {
        uint x = first_x + (member() >> round.power);
        uvec4 hit = rows & (in_columns >> x);
        if (has_cones) hit = mix(uvec4(0), hit, column_passes(round.own, x, cone));
        uvec4 votes;
        [[unroll]] for (uint y = 0; y < BAND; y++) votes[y] = team_ballot(hit[y] != 0);
        votes = (votes >> member()) & (~0u >> (32 - (1u << round.power)));
        if (place == first) hits[index][x] = first == 0 ? votes : hits[index][x] | (votes << first);
    }
}

void test_rounds(uint rounds) {
    [[dont_unroll]] for (uint index = team(); index < rounds; index += THREADS / team_size()) {
        Round round = round_at(index);
        for (uint first = 0; first < 32; first += team_size()) {
            if (first == 0 || first < round.count) test_candidates(index, round, first);
        }
    }
}

// For each kind, the hits of a column's cells, up to the cap. Fills in their `rooms`.
uvec4[KINDS] count_hits(uint first, PerKind rounds, uint x) {
    uvec4 counts[KINDS];
    uint index = first;
    [[unroll]] for (uint kind = 0; kind < KINDS; kind++) {
        ivec4 room = ivec4(CAPS[kind]);
        [[dont_unroll]] for (uint left = rounds[kind]; left > 0; left--, index++) {
            rooms[index][x] = room;
            room -= bitCount(hits[index][x]);
        }
        counts[kind] = CAPS[kind] - max(room, 0);
    }
    return counts;
}

// A thread for each column of these slices counts its cells' hits, takes room for them and stores them.
void allocate_cells(uint begin, uint end) {
    if (begin + team() * team_size() / BAND >= end) return;
    uint own = begin + (team() * team_size() + member()) / BAND;
    uint x = member() % BAND;
    uint first = first_rounds[min(own, end - 1)];
    PerKind rounds = rounds_for(slice_candidates[min(own, end - 1)]) * uint(own < end);
    uvec4 counts[KINDS] = count_hits(first, rounds, x);
    uvec4 decals = KINDS > DECAL ? counts[KINDS - 1] : uvec4(0);
    uvec4 sizes = counts[POINT] + counts[SPOT] + decals;
    uvec4 before = uvec4(0, sizes.x, sizes.x + sizes.y, sizes.x + sizes.y + sizes.z);
    uint through = running_sum(before.w + sizes.w);
    through += allocate(of_last_member(through));
    if (own >= end) return;
    uvec4 firsts = through - (before.w + sizes.w) + before;
    anchors[own][POINT][x] = firsts;
    anchors[own][SPOT][x] = firsts + counts[POINT];
    if (KINDS > DECAL) anchors[own][KINDS - 1][x] = firsts + sizes - 1;
    if (through > uint(list.entries.length())) {
        [[dont_unroll]] for (uint left = sum_of(rounds); left > 0; left--) rooms[first + left - 1][x] = ivec4(0);
    }
    [[unroll]] for (uint y = 0; y < BAND; y++) {
        store_cell(uvec2(x, y), slice_of(own), pack_cell_with_decals(uvec3(counts[POINT][y], counts[SPOT][y], decals[y]), firsts[y]));
    }
}

// The members have the candidates and columns that they tested, so a cell's stores lie side by side.
void write_candidates(uint index, Round round, uint first) {
    uint place = first + (member() & ((1u << round.power) - 1));
    uint id = id_of(round.kind, pool[index * 32 + place]);
    uint cap = is_decal(round.kind) ? DECAL_CAP : CAP;
    [[dont_unroll]] for (uint x = member() >> round.power; x < BAND; x += team_size() >> round.power) {
        // Leaves this member's bit on top, and below it those of earlier candidates.
        uvec4 bits = hits[index][x] << (31 - place);
        ivec4 room_left = rooms[index][x] - bitCount(bits);
        uvec4 anchor = anchors[round.own][round.kind][x];
        [[unroll]] for (uint y = 0; y < BAND; y++) {
            if (int(bits[y] & ~room_left[y]) < 0) list.entries[entry_index(round.kind, anchor[y], cap - 1 - room_left[y])] = id;
        }
    }
}

void write_rounds(uint rounds) {
    [[dont_unroll]] for (uint index = team(); index < rounds; index += THREADS / team_size()) {
        Round round = round_at(index);
        for (uint first = 0; first < 32; first += team_size()) {
            if (first == 0 || first < round.count) write_candidates(index, round, first);
        }
    }
}

#endif
