// M1: tests rounds of candidates against the block's cells, and writes the hits. Teams take the
// rounds in turn, whichever slice they are from, so the work is shared by its real size.
#import "mask_candidates.wgsl"

// By slice: its two depths, and the radius of each cell's sphere.
var<workgroup> slice_depths: array<vec2f, SLICES_PER_GROUP>;
var<workgroup> radii: array<array<f32, CELLS>, SLICES_PER_GROUP>;
// By round: the candidates that hit each cell, and that cell's hits of their kind in earlier rounds.
// A vector holds a row of cells.
var<workgroup> hits: array<array<vec4u, BAND>, ROUNDS>;
var<workgroup> earlier_hits: array<array<vec4u, BAND>, ROUNDS>;
// By slice and kind: see `entry_index`.
var<workgroup> anchors: array<array<array<vec4u, BAND>, KINDS>, SLICES_PER_GROUP>;

// Works out the cells of this team's slice, for the cone test.
fn measure_cells() {
    let own = team();
    let depths = vec2f(slice_depth(slice_of(own)), slice_depth(slice_of(own) + 1));
    if member() == 0 { slice_depths[own] = depths; }
    for (var left = trips(member(), CELLS, team_size()); left > 0; left--) {
        let cell = member() + (left - 1) * team_size();
        radii[own][cell] = cell_sphere(cell_between(tile_of(cell), depths.x, depths.y)).w;
    }
}

// Each member tests one candidate of a round, from `first` on, against every cell.
fn test_candidates(index: u32, round: Round, first: u32) {
    let exists = first + member() < round.count;
    let bit = pool[index * 32 + select(0, first + member(), exists)];
    let flag = select(0, 1u << (bit % 32), exists);
    var in_column: vec4<bool>;
    var in_row: vec4<bool>;
    for (var i = 0u; i < BAND; i++) {
        let at = lines_of(i, i, 0).xy + bit / 32;
        in_column[i] = (masks[at.x][round.kind] & flag) != 0;
        in_row[i] = (masks[at.y][round.kind] & flag) != 0;
    }
    var passed: array<vec4u, BAND>;
    if needs_cone_test(round.kind, slice_of(round.own)) {
        let cone = cones[bit];
        let depths = slice_depths[round.own];
        for (var y = 0u; y < BAND; y++) {
            for (var x = 0u; x < BAND; x++) {
                let cell = cell_between(tile_of(y * BAND + x), depths.x, depths.y);
                let passes = spot_passes(cell, vec4f(cell_centre(cell), radii[round.own][y * BAND + x]), cone);
                passed[y][x] = team_ballot(passes & in_column[x] & in_row[y]);
            }
        }
    } else {
        var columns: vec4u;
        for (var x = 0u; x < BAND; x++) { columns[x] = team_ballot(in_column[x]); }
        for (var y = 0u; y < BAND; y++) { passed[y] = columns & vec4u(team_ballot(in_row[y])); }
    }
    if member() != 0 { return; }
    for (var y = 0u; y < BAND; y++) {
        if first > 0 { passed[y] = hits[index][y] | (passed[y] << vec4u(first)); }
        hits[index][y] = passed[y];
    }
}

fn test_rounds(rounds: u32) {
    let teams = THREADS / team_size();
    for (var left = trips(team(), rounds, teams); left > 0; left--) {
        let index = team() + (left - 1) * teams;
        let round = round_at(index);
        for (var parts = 32 / team_size(); parts > 0; parts--) { test_candidates(index, round, 32 - parts * team_size()); }
    }
}

// For each kind, the hits of a row's cells, up to the cap. Fills in their `earlier_hits`.
fn count_hits(own: u32, y: u32, rounds: PerKind) -> array<vec4u, KINDS> {
    var counts: array<vec4u, KINDS>;
    var index = first_rounds[own];
    for (var kind = 0u; kind < KINDS; kind++) {
        var count = vec4u();
        for (var left = rounds[kind]; left > 0; left--) {
            earlier_hits[index][y] = count;
            count += countOneBits(hits[index][y]);
            index++;
        }
        counts[kind] = min(count, vec4u(CAPS[kind]));
    }
    return counts;
}

// A thread for each row of these slices counts its cells' hits, takes room for them and stores them.
fn allocate_cells(begin: u32, end: u32) {
    if begin + team() * team_size() / BAND >= end { return; }
    let own = begin + (team() * team_size() + member()) / BAND;
    let y = member() % BAND;
    let read = min(own, end - 1);
    let counts = count_hits(read, y, select(PerKind(), rounds_for(slice_candidates[read]), own < end));
    let decals = select(vec4u(), counts[KINDS - 1], KINDS > DECAL);
    let sizes = counts[POINT] + counts[SPOT] + decals;
    let before = vec4u(0, sizes.x, sizes.x + sizes.y, sizes.x + sizes.y + sizes.z);
    let through = running_sum(before.w + sizes.w);
    let firsts = allocate(of_last_member(through)) + through - (before.w + sizes.w) + before;
    if (own >= end) | (slice_of(own) >= grid.size.z) { return; }
    anchors[own][POINT][y] = firsts;
    anchors[own][SPOT][y] = firsts + counts[POINT];
    if KINDS > DECAL { anchors[own][KINDS - 1][y] = firsts + sizes - 1; }
    for (var x = 0u; x < BAND; x++) {
        store_cell(y * BAND + x, slice_of(own), vec3u(counts[POINT][x], counts[SPOT][x], decals[x]), firsts[x]);
    }
}

// 32 threads write one round to one cell at a time, so that their stores lie side by side.
fn write_rounds(rounds: u32) {
    let place = thread.index % 32;
    let room = arrayLength(&list.entries);
    for (var left = trips(thread.index / 32, rounds, THREADS / 32); left > 0; left--) {
        let index = thread.index / 32 + (left - 1) * (THREADS / 32);
        let round = round_at(index);
        let id = id_of(round.kind, pool[index * 32 + place]);
        let cap = select(CAP, DECAL_CAP, is_decal(round.kind));
        for (var y = 0u; y < BAND; y++) {
            // Leaves this thread's bit on top, and below it those of earlier threads.
            let bits = hits[index][y] << vec4u(31 - place);
            let ranks = earlier_hits[index][y] + countOneBits(bits) - 1;
            let firsts = anchors[round.own][round.kind][y];
            for (var x = 0u; x < BAND; x++) {
                let at = entry_index(round.kind, firsts[x], ranks[x]);
                if (i32(bits[x]) < 0) & (ranks[x] < cap) & (at < room) { list.entries[at] = id; }
            }
        }
    }
}
