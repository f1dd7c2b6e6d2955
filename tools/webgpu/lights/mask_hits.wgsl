// M1: tests rounds of candidates against the block's cells. Teams take the rounds in turn,
// whichever slice they are from, so the work is shared by its real size.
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

var<workgroup> slice_spheres: array<Spheres, OWN_SLICES>;
// By round and column: the candidates that hit each cell.
var<workgroup> hits: array<vec4u, ROUNDS * BAND>;

// The last threads, which have the farthest slices to list and so the least, work out a column's spheres each.
fn measure_cells() {
    let place = THREADS - 1 - thread.index;
    if place >= OWN_SLICES * BAND { return; }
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
        let cell = cell_between(tile_of(vec2u(x, y)), slice.depths.x, slice.depths.y);
        kept[y] = select(0, kept[y], passes_last_plane(cell, spheres[y], spot));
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
