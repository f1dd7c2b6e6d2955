// M1: takes room in the list for a batch's hits, and writes them and their cells.
#import "mask_hits.wgsl"

// By round and column: in a byte for each cell, how many hits the cap has room for.
var<workgroup> rooms: array<u32, ROUNDS * BAND>;
// By slice and kind: see `entry_index`.
var<workgroup> anchors: array<array<array<vec4u, BAND>, KINDS>, OWN_SLICES>;

// For each kind, the hits of a column's cells, up to the cap. Fills in their `rooms`.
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

// The last teams, which have the fewest rounds to write, take the columns of a batch's slices, one to a member.
// These are the slice of the team's first column, and that of this member's.
fn column_slices(begin: u32) -> vec2u {
    return begin + (THREADS - (team() + 1) * team_size() + vec2u(0, member())) / BAND;
}

// Counts the hits of this member's column, and takes room for them. Returns its cells' counts, a byte for each kind.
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
    // A column that does not fit in the list writes nothing.
    for (var round = 0u; (through > arrayLength(&list.entries)) & (round < sum_of(rounds)); round++) {
        rooms[(first + round) * BAND + x] = 0;
    }
    return counts[POINT] | (counts[SPOT] << vec4u(8)) | (decals << vec4u(16));
}

fn store_column(own: u32, counts: vec4u) {
    let x = member() % BAND;
    let firsts = anchors[own][POINT][x];
    for (var y = 0u; y < BAND; y++) { store_cell(vec2u(x, y), slice_of(own), cell_of(counts[y], firsts[y])); }
}

// Stores an id in the wanted ones of four entries. For an unwanted one it repeats a store, which is quicker than a branch.
fn store_four(wanted: vec4<bool>, at: vec4u, id: u32) {
    if !any(wanted) { return; }
    var index = select(select(at.w, at.z, wanted.z), at.y, wanted.y);
    for (var i = 0u; i < 4; i++) {
        index = select(index, at[i], wanted[i]);
        list.entries[index] = id;
    }
}

// The members have the candidates and columns that they tested, so a cell's stores lie side by side.
fn write_candidates(index: u32, round: Round, first: u32) {
    let place = first + (member() & ((1u << round.power) - 1));
    let id = id_of(round.kind, pool[index * 32 + place]);
    let cap = select(CAP, DECAL_CAP, is_decal(round.kind));
    for (var x = member() >> round.power; x < BAND; x += team_size() >> round.power) {
        // Leaves this member's bit on top, and below it those of earlier candidates.
        let bits = hits[index * BAND + x] << vec4u(31 - place);
        let room_left = ((vec4u(rooms[index * BAND + x]) >> vec4u(0, 8, 16, 24)) & vec4u(255)) - countOneBits(bits);
        let anchor = anchors[round.own][round.kind][x];
        var at: vec4u;
        for (var y = 0u; y < BAND; y++) { at[y] = entry_index(round.kind, anchor[y], cap - 1 - room_left[y]); }
        store_four(vec4i(bits & ~room_left) < vec4i(), at, id);
    }
}

fn write_rounds(rounds: u32) {
    let teams = THREADS / team_size();
    for (var left = trips(team(), rounds, teams); left > 0; left--) {
        let index = team() + (left - 1) * teams;
        let round = round_at(index);
        write_candidates(index, round, 0);
        if team_size() == 32 { continue; }
        for (var first = team_size(); first < round.count; first += team_size()) { write_candidates(index, round, first); }
    }
}
