// M1: tests rounds of candidates against the block's cells, and writes the hits. Teams take the
// rounds in turn, whichever slice they are from, so the work is shared by its real size.
#import "mask_candidates.wgsl"

// Below, a vector holds one of the block's columns, with a cell in each component.
// The spheres of a slice's cells, whose centres have one x in each column, one y in each row, and one depth.
struct Spheres {
    radii: array<vec4f, BAND>,
    ys: vec4f,
    xs: array<f32, BAND>,
    depths: vec2f,
    depth: f32,
}

var<workgroup> slice_spheres: array<Spheres, SLICES_PER_GROUP>;
// By round and column: the candidates that hit each cell, and in a byte for each, how many of them the cap has room for.
var<workgroup> hits: array<vec4u, ROUNDS * BAND>;
var<workgroup> rooms: array<u32, ROUNDS * BAND>;
// By slice and kind: see `entry_index`.
var<workgroup> anchors: array<array<array<vec4u, BAND>, KINDS>, SLICES_PER_GROUP>;

// The last threads, which have the farthest slices to list and so the least, work out a column's spheres each.
fn measure_cells() {
    let place = THREADS - 1 - thread.index;
    if place >= SLICES_PER_GROUP * BAND { return; }
    let own = place / BAND;
    let x = place % BAND;
    let depths = vec2f(slice_depth(slice_of(own)), slice_depth(slice_of(own) + 1));
    var spheres: mat4x4f;
    for (var y = 0u; y < BAND; y++) { spheres[y] = cell_sphere(cell_between(tile_of(vec2u(x, y)), depths.x, depths.y)); }
    slice_spheres[own].radii[x] = transpose(spheres)[3];
    slice_spheres[own].xs[x] = spheres[0].x;
    if x > 0 { return; }
    slice_spheres[own].ys = transpose(spheres)[1];
    slice_spheres[own].depths = depths;
    slice_spheres[own].depth = spheres[0].z;
}

// Keeps a spot's bit for the cells of a column for which it passes the rest of the test.
fn test_cones(passed: vec4u, own: u32, x: u32, spot: Light) -> vec4u {
    let slice = &slice_spheres[own];
    let spheres = transpose(mat4x4f(vec4f(slice.xs[x]), slice.ys, vec4f(slice.depth), slice.radii[x]));
    var kept: vec4u;
    for (var y = 0u; y < BAND; y++) { kept[y] = select(0, passed[y], touches_cone(spheres[y], spot)); }
    if spot.source_radius > 0 {
        for (var y = 0u; y < BAND; y++) { kept[y] = select(kept[y], passed[y], touches_source(spheres[y], spot)); }
    }
    for (var y = 0u; y < BAND; y++) {
        kept[y] = select(0, kept[y], passes_last_plane(cell_between(tile_of(vec2u(x, y)), slice.depths.x, slice.depths.y), spheres[y], spot));
    }
    return kept;
}

// Each member tests one candidate of a round, from `first` on, against its share of the columns.
fn test_candidates(index: u32, round: Round, first: u32) {
    let place = first + (member() & ((1u << round.power) - 1));
    let bit = pool[index * 32 + min(place, round.count - 1)];
    let bands = own_bands();
    let columns = mask_index(bands.x, round.kind, bit / 32);
    let rows = masks[mask_index(bands.y, round.kind, bit / 32)];
    // Any kind reads a cone, so that this load need not wait for a branch.
    let spot = spot_of(cones[select(0, bit, round.kind == SPOT)]);
    let flag = u32(place < round.count) << bit;
    let has_cones = needs_cone_test(round.kind, slice_of(round.own));
    for (var first_x = 0u; first_x < BAND; first_x += team_size() >> round.power) {
        let x = first_x + (member() >> round.power);
        var hit = rows & vec4u(masks[columns][x] & flag);
        if has_cones { hit = test_cones(hit, round.own, x, spot); }
        var votes = (team_ballots(hit != vec4u()) >> vec4u(member())) & vec4u(~0u >> (32 - (1u << round.power)));
        if place == first {
            if first > 0 { votes = hits[index * BAND + x] | (votes << vec4u(first)); }
            hits[index * BAND + x] = votes;
        }
    }
}

fn test_rounds(rounds: u32) {
    let teams = THREADS / team_size();
    for (var left = trips(team(), rounds, teams); left > 0; left--) {
        let index = team() + (left - 1) * teams;
        let round = round_at(index);
        test_candidates(index, round, 0);
        if team_size() == 32 { continue; }
        for (var first = team_size(); first < round.count; first += team_size()) { test_candidates(index, round, first); }
    }
}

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
    for (var round = 0u; (through > arrayLength(&list.entries)) & (round < sum_of(rounds)); round++) { rooms[(first + round) * BAND + x] = 0; }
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
