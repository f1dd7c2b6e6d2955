// Part of M1's mask_cells: allocates room in `list` for the hits of a batch of slices, and writes the hits' ids
// and the cells.
#ifndef MASK_WRITE_GLSL
#define MASK_WRITE_GLSL

#include "mask_hits.glsl"

// For each round and column, with one byte per cell: how many more hits of the round's kind the cell can take
// before it reaches the cap, as of the start of that round.
shared uint rooms[POOL_ROUNDS * BAND];
// For each slice, kind and column: where each cell's entries of that kind are anchored in the list. See
// `entry_index`.
shared uvec4 anchors[OWN_SLICES][KINDS][BAND];

// Returns the number of hits of each kind in the four cells of column x, limited to the cap, and fills in
// `rooms` along the way. The slice's rounds start at round `first`.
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

// In the allocation step each thread takes one column of one slice. The columns are handed out from the last
// team backwards, because the last teams have the fewest rounds to write. This returns the slice of the team's
// first column in x, and the slice of this member's column in y.
uvec2 column_slices(uint begin) {
    return begin + (THREADS - (team() + 1) * team_size() + uvec2(0, member())) / BAND;
}

// Counts the hits of this member's column, allocates room for them with one atomic per team, and fills in
// `anchors`. For each cell of the column it returns the counts, with one byte per kind. A member whose slice
// `own` is not below `end` counts nothing, but still takes part in the team's prefix sum.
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
    // If the column's entries would overflow the list, give its cells no room, so that none of its ids are
    // written. `store_four` then needs no bounds check.
    for (uint round = 0; through > uint(list.entries.length()) && round < sum_of(rounds); round++) {
        rooms[(first + round) * BAND + x] = 0;
    }
    return counts[POINT] | (counts[SPOT] << 8) | (decals << 16);
}

// Writes the four cells of this member's column to `cells`.
void store_column(uint own, uvec4 counts) {
    uint x = member() % BAND;
    uvec4 firsts = anchors[own][POINT][x];
    [[unroll]] for (uint y = 0; y < BAND; y++) {
        store_cell(uvec2(x, y), slice_of(own), cell_of(counts[y], firsts[y]));
    }
}

// Stores `id` at each index in `at` for which `wanted` is true. In place of an unwanted store it repeats a
// wanted store, which is faster than branching around it.
void store_four(bvec4 wanted, uvec4 at, uint id) {
    if (!any(wanted)) return;
    uint index = mix(mix(at.w, at.z, wanted.z), at.y, wanted.y);
    [[unroll]] for (uint i = 0; i < 4; i++) {
        index = mix(index, at[i], wanted[i]);
        list.entries[index] = id;
    }
}

// Writes the ids of the hits of round `index`, from position `first` on. Members take the same candidates and
// columns as in `test_candidates`, so adjacent members store to adjacent entries of a cell's list.
void write_candidates(uint index, Round round, uint first) {
    uint place = first + (member() & ((1u << round.power) - 1));
    uint id = id_of(round.kind, pool[index * 32 + place]);
    uint cap = is_decal(round.kind) ? DECAL_CAP : CAP;
    for (uint x = member() >> round.power; x < BAND; x += team_size() >> round.power) {
        // Shift this member's bit into the sign bit. Only the bits of earlier candidates remain below it.
        uvec4 bits = hits[index * BAND + x] << (31 - place);
        // The room that each cell has left after this candidate. It wraps to a negative number past the cap.
        uvec4 room_left = ((uvec4(rooms[index * BAND + x]) >> uvec4(0, 8, 16, 24)) & 255) - bitCount(bits);
        uvec4 anchor = anchors[round.own][round.kind][x];
        uvec4 at;
        [[unroll]] for (uint y = 0; y < BAND; y++) {
            at[y] = entry_index(round.kind, anchor[y], cap - 1 - room_left[y]);
        }
        // Store where the candidate is a hit (the sign bit of `bits` is set) and is within the cap (the sign
        // bit of `room_left` is clear).
        store_four(lessThan(ivec4(bits & ~room_left), ivec4(0)), at, id);
    }
}

// Deals the rounds out to the teams, as `test_rounds` does.
void write_rounds(uint rounds) {
    for (uint index = team(); index < rounds; index += THREADS / team_size()) {
        Round round = round_at(index);
        for (uint first = 0; first < 32; first += team_size()) {
            if (first == 0 || first < round.count) write_candidates(index, round, first);
        }
    }
}

#endif
