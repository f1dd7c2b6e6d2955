// M1: takes room in the list for a batch's hits, and writes them and their cells.
#ifndef MASK_WRITE_GLSL
#define MASK_WRITE_GLSL

#include "mask_hits.glsl"

// By round and column: in a byte for each cell, how many hits the cap has room for.
shared uint rooms[ROUNDS * BAND];
// By slice and kind: see `entry_index`.
shared uvec4 anchors[OWN_SLICES][KINDS][BAND];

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
    for (uint round = 0; through > uint(list.entries.length()) && round < sum_of(rounds); round++) {
        rooms[(first + round) * BAND + x] = 0;
    }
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
