// M1: tests rounds of candidates against the block's cells, and writes the hits. Teams take the
// rounds in turn, whichever slice they are from, so the work is shared by its real size.
#import "mask_candidates.wgsl"

// Below, a vector holds one of the block's columns, with a cell in each component.
// By slice: its two depths, and the radius of each cell's sphere.
var<workgroup> slice_depths: array<vec2f, SLICES_PER_GROUP>;
var<workgroup> radii: array<array<vec4f, BAND>, SLICES_PER_GROUP>;
// By round: the candidates that hit each cell, and how many of them the cap has room for.
var<workgroup> hits: array<array<vec4u, BAND>, ROUNDS>;
var<workgroup> rooms: array<array<vec4i, BAND>, ROUNDS>;
// By slice and kind: see `entry_index`.
var<workgroup> anchors: array<array<array<vec4u, BAND>, KINDS>, SLICES_PER_GROUP>;

// The last threads, which have the farthest slices to list and so the least, work out a column each for the cone test.
fn measure_cells() {
    let place = THREADS - 1 - thread.index;
    if place >= SLICES_PER_GROUP * BAND { return; }
    let own = place / BAND;
    let depths = vec2f(slice_depth(slice_of(own)), slice_depth(slice_of(own) + 1));
    var column: vec4f;
    for (var y = 0u; y < BAND; y++) { column[y] = cell_sphere(cell_between(tile_of(vec2u(place % BAND, y)), depths.x, depths.y)).w; }
    radii[own][place % BAND] = column;
    if place % BAND == 0 { slice_depths[own] = depths; }
}

// Whether a spot passes the cone test for each cell of a column.
fn column_passes(own: u32, x: u32, cone: Cone) -> vec4<bool> {
    let depths = slice_depths[own];
    let column = radii[own][x];
    var passes: vec4<bool>;
    for (var y = 0u; y < BAND; y++) {
        let cell = cell_between(tile_of(vec2u(x, y)), depths.x, depths.y);
        passes[y] = spot_passes(cell, vec4f(cell_centre(cell), column[y]), cone);
    }
    return passes;
}

// The turns in which a team goes through the columns, for a round.
fn column_turns(round: Round) -> u32 {
    return (BAND << round.power) / team_size();
}

// Each member tests one candidate of a round, from `first` on, against its share of the columns.
fn test_candidates(index: u32, round: Round, first: u32) {
    let place = first + (member() & ((1u << round.power) - 1));
    let bit = pool[index * 32 + min(place, round.count - 1)];
    let bands = own_bands();
    let columns = (masks[mask_index(bands.x, round.kind, bit / 32)] >> vec4u(bit)) & vec4u(1);
    let rows = (masks[mask_index(bands.y, round.kind, bit / 32)] >> vec4u(bit)) & vec4u(1);
    // Any kind reads a cone, so that this load need not wait for a branch.
    let cone = cones[select(0, bit, round.kind == SPOT)];
    let in_columns = select(0, dot(columns, vec4u(1, 2, 4, 8)), place < round.count);
    let has_cones = needs_cone_test(round.kind, slice_of(round.own));
    var x = member() >> round.power;
    for (var left = column_turns(round); left > 0; left--) {
        var hit = rows & vec4u(in_columns >> x);
        if has_cones { hit = select(vec4u(), hit, column_passes(round.own, x, cone)); }
        var votes: vec4u;
        for (var y = 0u; y < BAND; y++) { votes[y] = team_ballot(hit[y] != 0); }
        votes = (votes >> vec4u(member())) & vec4u(~0u >> (32 - (1u << round.power)));
        if place == first {
            if first > 0 { votes = hits[index][x] | (votes << vec4u(first)); }
            hits[index][x] = votes;
        }
        x += team_size() >> round.power;
    }
}

fn test_rounds(rounds: u32) {
    let teams = THREADS / team_size();
    for (var left = trips(team(), rounds, teams); left > 0; left--) {
        let index = team() + (left - 1) * teams;
        let round = round_at(index);
        for (var parts = 32 / team_size(); parts > 0; parts--) {
            let first = 32 - parts * team_size();
            if (first == 0) | (first < round.count) { test_candidates(index, round, first); }
        }
    }
}

// For each kind, the hits of a column's cells, up to the cap. Fills in their `rooms`.
fn count_hits(first: u32, rounds: PerKind, x: u32) -> array<vec4u, KINDS> {
    var counts: array<vec4u, KINDS>;
    var index = first;
    for (var kind = 0u; kind < KINDS; kind++) {
        var room = vec4i(i32(CAPS[kind]));
        for (var left = rounds[kind]; left > 0; left--) {
            rooms[index][x] = room;
            room -= vec4i(countOneBits(hits[index][x]));
            index++;
        }
        counts[kind] = CAPS[kind] - vec4u(max(room, vec4i()));
    }
    return counts;
}

// A thread for each column of these slices counts its cells' hits, takes room for them and stores them.
fn allocate_cells(begin: u32, end: u32) {
    if begin + team() * team_size() / BAND >= end { return; }
    let own = begin + (team() * team_size() + member()) / BAND;
    let x = member() % BAND;
    let first = first_rounds[min(own, end - 1)];
    let rounds = rounds_for(slice_candidates[min(own, end - 1)]) * u32(own < end);
    let counts = count_hits(first, rounds, x);
    let decals = select(vec4u(), counts[KINDS - 1], KINDS > DECAL);
    let sizes = counts[POINT] + counts[SPOT] + decals;
    let before = vec4u(0, sizes.x, sizes.x + sizes.y, sizes.x + sizes.y + sizes.z);
    var through = running_sum(before.w + sizes.w);
    through += allocate(of_last_member(through));
    if own >= end { return; }
    let firsts = through - (before.w + sizes.w) + before;
    anchors[own][POINT][x] = firsts;
    anchors[own][SPOT][x] = firsts + counts[POINT];
    if KINDS > DECAL { anchors[own][KINDS - 1][x] = firsts + sizes - 1; }
    if through > arrayLength(&list.entries) {
        for (var left = sum_of(rounds); left > 0; left--) { rooms[first + left - 1][x] = vec4i(); }
    }
    for (var y = 0u; y < BAND; y++) {
        store_cell(vec2u(x, y), slice_of(own), pack_cell_with_decals(vec3u(counts[POINT][y], counts[SPOT][y], decals[y]), firsts[y]));
    }
}

// The members have the candidates and columns that they tested, so a cell's stores lie side by side.
fn write_candidates(index: u32, round: Round, first: u32) {
    let place = first + (member() & ((1u << round.power) - 1));
    let id = id_of(round.kind, pool[index * 32 + place]);
    let cap = select(CAP, DECAL_CAP, is_decal(round.kind));
    var x = member() >> round.power;
    for (var left = column_turns(round); left > 0; left--) {
        // Leaves this member's bit on top, and below it those of earlier candidates.
        let bits = hits[index][x] << vec4u(31 - place);
        let room_left = vec4u(rooms[index][x]) - countOneBits(bits);
        let anchor = anchors[round.own][round.kind][x];
        for (var y = 0u; y < BAND; y++) {
            if i32(bits[y] & ~room_left[y]) < 0 { list.entries[entry_index(round.kind, anchor[y], cap - 1 - room_left[y])] = id; }
        }
        x += team_size() >> round.power;
    }
}

fn write_rounds(rounds: u32) {
    let teams = THREADS / team_size();
    for (var left = trips(team(), rounds, teams); left > 0; left--) {
        let index = team() + (left - 1) * teams;
        let round = round_at(index);
        for (var parts = 32 / team_size(); parts > 0; parts--) {
            let first = 32 - parts * team_size();
            if (first == 0) | (first < round.count) { write_candidates(index, round, first); }
        }
    }
}
