// Part of M1's mask_cells: allocates room in `list` for the hits of a batch of slices, and writes the hits' ids
// and the cells.
#import "mask_hits.wgsl"

// For each round and column, with one byte per cell: how many more hits of the round's kind the cell can take
// before it reaches the cap, as of the start of that round.
var<workgroup> rooms: array<u32, POOL_ROUNDS * BAND>;
// For each slice, kind and column: where each cell's entries of that kind are anchored in the list. See
// `entry_index`.
var<workgroup> anchors: array<array<array<vec4u, BAND>, KINDS>, OWN_SLICES>;

// Returns the number of hits of each kind in the four cells of column x, limited to the cap, and fills in
// `rooms` along the way. The slice's rounds start at round `first`.
fn count_hits(first: u32, rounds: PerKind, x: u32) -> array<vec4u, KINDS> {
    var counts: array<vec4u, KINDS>;
    var at = first * BAND + x;
    for (var kind = 0u; kind < KINDS; kind++) {
        var room = vec4i(i32(CAPS[kind]));
        for (let end = at + rounds[kind] * BAND; at < end; at += BAND) {
            rooms[at] = dot(vec4u(room), vec4u(1) << vec4u(0, 8, 16, 24));
            room = max(room - vec4i(countOneBits(hits[at])), vec4i());
        }
        counts[kind] = CAPS[kind] - vec4u(room);
    }
    return counts;
}

// In the allocation step each thread takes one column of one slice. The columns are handed out from the last
// team backwards, because the last teams have the fewest rounds to write. This returns the slice of the team's
// first column in x, and the slice of this member's column in y.
fn column_slices(begin: u32) -> vec2u {
    return begin + (THREADS - (team() + 1) * team_size() + vec2u(0, member())) / BAND;
}

// Counts the hits of this member's column, allocates room for them with one atomic per team, and fills in
// `anchors`. For each cell of the column it returns the counts, with one byte per kind. A member whose slice
// `own` is not below `end` counts nothing, but still takes part in the team's prefix sum.
fn allocate_column(own: u32, end: u32) -> vec4u {
    let x = member() % BAND;
    let first = first_rounds[min(own, end - 1)];
    let rounds = rounds_for(slice_candidates[min(own, end - 1)]) * u32(own < end);
    let counts = count_hits(first, rounds, x);
    let decals = select(vec4u(), counts[KINDS - 1], KINDS > DECAL);
    let sizes = counts[POINT] + counts[SPOT] + decals;
    let before = vec4u(0, sizes.x, sizes.x + sizes.y, sizes.x + sizes.y + sizes.z);
    var through = running_sum(before.w + sizes.w);
    through += allocate(of_last_member(through));
    if own < end {
        let firsts = through - (before.w + sizes.w) + before;
        anchors[own][POINT][x] = firsts;
        anchors[own][SPOT][x] = firsts + counts[POINT];
        if KINDS > DECAL { anchors[own][KINDS - 1][x] = firsts + sizes - 1; }
    }
    // If the column's entries would overflow the list, give its cells no room, so that none of its ids are
    // written. `store_four` then needs no bounds check.
    for (var round = 0u; (through > arrayLength(&list.entries)) & (round < sum_of(rounds)); round++) {
        rooms[(first + round) * BAND + x] = 0;
    }
    return counts[POINT] | (counts[SPOT] << vec4u(8)) | (decals << vec4u(16));
}

// Writes the four cells of this member's column to `cells`.
fn store_column(own: u32, counts: vec4u) {
    let x = member() % BAND;
    let firsts = anchors[own][POINT][x];
    for (var y = 0u; y < BAND; y++) {
        store_cell(vec2u(x, y), slice_of(own), cell_of(counts[y], firsts[y]));
    }
}

// Stores `id` at each index in `at` for which `wanted` is true. In place of an unwanted store it repeats a
// wanted store, which is faster than branching around it.
fn store_four(wanted: vec4<bool>, at: vec4u, id: u32) {
    if !any(wanted) { return; }
    var index = select(select(at.w, at.z, wanted.z), at.y, wanted.y);
    for (var i = 0u; i < 4; i++) {
        index = select(index, at[i], wanted[i]);
        list.entries[index] = id;
    }
}

// Writes the ids of the hits of round `index`, from position `first` on. Members take the same candidates and
// columns as in `test_candidates`, so adjacent members store to adjacent entries of a cell's list.
fn write_candidates(index: u32, round: Round, first: u32) {
    let place = first + (member() & ((1u << round.power) - 1));
    let id = id_of(round.kind, pool[index * 32 + place]);
    let cap = select(CAP, DECAL_CAP, is_decal(round.kind));
    for (var x = member() >> round.power; x < BAND; x += team_size() >> round.power) {
        // Shift this member's bit into the sign bit. Only the bits of earlier candidates remain below it.
        let bits = hits[index * BAND + x] << vec4u(31 - place);
        // The room that each cell has left after this candidate. It wraps to a negative number past the cap.
        let room_left = ((vec4u(rooms[index * BAND + x]) >> vec4u(0, 8, 16, 24)) & vec4u(255)) - countOneBits(bits);
        let anchor = anchors[round.own][round.kind][x];
        var at: vec4u;
        for (var y = 0u; y < BAND; y++) {
            at[y] = entry_index(round.kind, anchor[y], cap - 1 - room_left[y]);
        }
        // Store where the candidate is a hit (the sign bit of `bits` is set) and is within the cap (the sign
        // bit of `room_left` is clear).
        store_four(vec4i(bits & ~room_left) < vec4i(), at, id);
    }
}

// Deals the rounds out to the teams, as `test_rounds` does.
fn write_rounds(rounds: u32) {
    let teams = THREADS / team_size();
    for (var left = trips(team(), rounds, teams); left > 0; left--) {
        let index = team() + (left - 1) * teams;
        let round = round_at(index);
        write_candidates(index, round, 0);
        if team_size() == 32 { continue; }
        for (var first = team_size(); first < round.count; first += team_size()) {
            write_candidates(index, round, first);
        }
    }
}
