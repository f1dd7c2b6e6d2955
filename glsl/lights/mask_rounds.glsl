// M1: tests rounds of candidates against the block's cells, and writes the hits. Teams take the
// rounds in turn, whichever slice they are from, so the work is shared by its real size.
#ifndef MASK_ROUNDS_GLSL
#define MASK_ROUNDS_GLSL

#include "mask_candidates.glsl"

// By slice: its two depths, and the radius of each cell's sphere.
shared vec2 slice_depths[SLICES_PER_GROUP];
shared float radii[SLICES_PER_GROUP][CELLS];
// By round: the candidates that hit each cell, and that cell's hits of their kind in earlier rounds.
// A vector holds a row of cells.
shared uvec4 hits[ROUNDS][BAND];
shared uvec4 earlier_hits[ROUNDS][BAND];
// By slice and kind: see `entry_index`.
shared uvec4 anchors[SLICES_PER_GROUP][KINDS][BAND];

// Works out the cells of this team's slice, for the cone test.
void measure_cells() {
    uint own = team();
    vec2 depths = vec2(slice_depth(slice_of(own)), slice_depth(slice_of(own) + 1));
    if (member() == 0) slice_depths[own] = depths;
    for (uint cell = member(); cell < CELLS; cell += team_size()) {
        radii[own][cell] = cell_sphere(cell_between(tile_of(cell), depths.x, depths.y)).w;
    }
}

// Each member tests one candidate of a round, from `first` on, against every cell.
void test_candidates(uint index, Round round, uint first) {
    bool exists = first + member() < round.count;
    uint bit = pool[index * 32 + (exists ? first + member() : 0)];
    uint flag = exists ? 1u << (bit % 32) : 0;
    bvec4 in_column;
    bvec4 in_row;
    [[unroll]] for (uint i = 0; i < BAND; i++) {
        uvec2 at = lines_of(i, i, 0).xy + bit / 32;
        in_column[i] = (masks[at.x][round.kind] & flag) != 0;
        in_row[i] = (masks[at.y][round.kind] & flag) != 0;
    }
    uvec4 passed[BAND];
    if (needs_cone_test(round.kind, slice_of(round.own))) {
        Cone cone = cones[bit];
        vec2 depths = slice_depths[round.own];
        [[unroll]] for (uint y = 0; y < BAND; y++) {
            [[unroll]] for (uint x = 0; x < BAND; x++) {
                Cell cell = cell_between(tile_of(y * BAND + x), depths.x, depths.y);
                bool passes = spot_passes(cell, vec4(cell_centre(cell), radii[round.own][y * BAND + x]), cone);
                passed[y][x] = team_ballot(passes && in_column[x] && in_row[y]);
            }
        }
    } else {
        uvec4 columns;
        [[unroll]] for (uint x = 0; x < BAND; x++) columns[x] = team_ballot(in_column[x]);
        [[unroll]] for (uint y = 0; y < BAND; y++) passed[y] = columns & team_ballot(in_row[y]);
    }
    if (member() != 0) return;
    [[unroll]] for (uint y = 0; y < BAND; y++) hits[index][y] = first == 0 ? passed[y] : hits[index][y] | (passed[y] << first);
}

void test_rounds(uint rounds) {
    for (uint index = team(); index < rounds; index += THREADS / team_size()) {
        Round round = round_at(index);
        for (uint first = 0; first < 32; first += team_size()) test_candidates(index, round, first);
    }
}

// For each kind, the hits of a row's cells, up to the cap. Fills in their `earlier_hits`.
uvec4[KINDS] count_hits(uint own, uint y, PerKind rounds) {
    uvec4 counts[KINDS];
    uint index = first_rounds[own];
    [[unroll]] for (uint kind = 0; kind < KINDS; kind++) {
        uvec4 count = uvec4(0);
        for (uint left = rounds[kind]; left > 0; left--, index++) {
            earlier_hits[index][y] = count;
            count += bitCount(hits[index][y]);
        }
        counts[kind] = min(count, CAPS[kind]);
    }
    return counts;
}

// A thread for each row of these slices counts its cells' hits, takes room for them and stores them.
void allocate_cells(uint begin, uint end) {
    if (begin + team() * team_size() / BAND >= end) return;
    uint own = begin + (team() * team_size() + member()) / BAND;
    uint y = member() % BAND;
    uint read = min(own, end - 1);
    uvec4 counts[KINDS] = count_hits(read, y, own < end ? rounds_for(slice_candidates[read]) : PerKind(0));
    uvec4 decals = KINDS > DECAL ? counts[KINDS - 1] : uvec4(0);
    uvec4 sizes = counts[POINT] + counts[SPOT] + decals;
    uvec4 before = uvec4(0, sizes.x, sizes.x + sizes.y, sizes.x + sizes.y + sizes.z);
    uint through = running_sum(before.w + sizes.w);
    uvec4 firsts = allocate(of_last_member(through)) + through - (before.w + sizes.w) + before;
    if (own >= end || slice_of(own) >= grid.size.z) return;
    anchors[own][POINT][y] = firsts;
    anchors[own][SPOT][y] = firsts + counts[POINT];
    if (KINDS > DECAL) anchors[own][KINDS - 1][y] = firsts + sizes - 1;
    [[unroll]] for (uint x = 0; x < BAND; x++) {
        store_cell(y * BAND + x, slice_of(own), uvec3(counts[POINT][x], counts[SPOT][x], decals[x]), firsts[x]);
    }
}

// 32 threads write one round to one cell at a time, so that their stores lie side by side.
void write_rounds(uint rounds) {
    uint place = gl_LocalInvocationIndex % 32;
    uint room = uint(list.entries.length());
    for (uint index = gl_LocalInvocationIndex / 32; index < rounds; index += THREADS / 32) {
        Round round = round_at(index);
        uint id = id_of(round.kind, pool[index * 32 + place]);
        uint cap = KINDS > DECAL && round.kind == DECAL ? DECAL_CAP : CAP;
        [[unroll]] for (uint y = 0; y < BAND; y++) {
            // Leaves this thread's bit on top, and below it those of earlier threads.
            uvec4 bits = hits[index][y] << (31 - place);
            uvec4 ranks = earlier_hits[index][y] + bitCount(bits) - 1;
            uvec4 firsts = anchors[round.own][round.kind][y];
            [[unroll]] for (uint x = 0; x < BAND; x++) {
                uint at = entry_index(round.kind, firsts[x], ranks[x]);
                if (int(bits[x]) < 0 && ranks[x] < cap && at < room) list.entries[at] = id;
            }
        }
    }
}

#endif
