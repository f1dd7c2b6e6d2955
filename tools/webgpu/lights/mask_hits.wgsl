// Part of M1's mask_cells: tests the rounds of candidates against the block's cells, and records the results in
// `hits`. The rounds are dealt out to the teams regardless of their slices, so the teams get similar amounts of
// work even when one slice has most of the candidates.
//
// Many vectors here stand for one column of the block, with a component for each of the column's four cells.
#import "mask_candidates.wgsl"

// The bounding spheres of the block's 16 cells in one slice. Their centres share one x per column, one y per
// row, and a single depth.
struct Spheres {
    radii: array<vec4f, BAND>,
    ys: vec4f,
    xs: array<f32, BAND>,
    // The slice's near and far depths.
    depths: vec2f,
    depth: f32,
}

var<workgroup> slice_spheres: array<Spheres, OWN_SLICES>;
// For each round and column, and each cell of that column: a mask of the round's candidates that hit the cell.
var<workgroup> hits: array<vec4u, POOL_ROUNDS * BAND>;

// Fills `slice_spheres`, with one thread for each column of each slice. The workgroup's last threads do this,
// because they have the farthest slices, which usually have the fewest candidates to list.
fn measure_cells() {
    let place = THREADS - 1 - thread.index;
    if place >= OWN_SLICES * BAND { return; }
    let own = place / BAND;
    let x = place % BAND;
    let depths = vec2f(slice_depth(slice_of(own)), slice_depth(slice_of(own) + 1));
    var spheres: mat4x4f;
    for (var y = 0u; y < BAND; y++) {
        spheres[y] = cell_sphere(cell_between(tile_of(vec2u(x, y)), depths.x, depths.y));
    }
    slice_spheres[own].radii[x] = transpose(spheres)[3];
    slice_spheres[own].xs[x] = spheres[0].x;
    if x > 0 { return; }
    slice_spheres[own].ys = transpose(spheres)[1];
    slice_spheres[own].depths = depths;
    slice_spheres[own].depth = spheres[0].z;
}

// Applies the cone tests to the four cells of column x. `passed` is non-zero for the cells whose planes the
// spot passes. The result is `passed`, with zero for the cells that the cone tests reject.
fn test_cones(passed: vec4u, own: u32, x: u32, spot: Light) -> vec4u {
    let slice = &slice_spheres[own];
    let spheres = transpose(mat4x4f(vec4f(slice.xs[x]), slice.ys, vec4f(slice.depth), slice.radii[x]));
    var kept: vec4u;
    for (var y = 0u; y < BAND; y++) {
        kept[y] = select(0, passed[y], touches_cone(spheres[y], spot));
    }
    if spot.source_radius > 0 {
        for (var y = 0u; y < BAND; y++) {
            kept[y] = select(kept[y], passed[y], touches_source(spheres[y], spot));
        }
    }
    for (var y = 0u; y < BAND; y++) {
        let cell = cell_between(tile_of(vec2u(x, y)), slice.depths.x, slice.depths.y);
        kept[y] = select(0, kept[y], passes_last_plane(cell, spheres[y], spot));
    }
    return kept;
}

// Tests the candidates of round `index`, from position `first` on. Each member takes one candidate, and tests
// it against the columns that belong to the member's group (see `Round`).
fn test_candidates(index: u32, round: Round, first: u32) {
    let place = first + (member() & ((1u << round.power) - 1));
    let bit = pool[index * 32 + min(place, round.count - 1)];
    let bands = own_bands();
    let columns = mask_index(bands.x, round.kind, bit / 32);
    let rows = masks[mask_index(bands.y, round.kind, bit / 32)];
    // Points and decals load cone 0 and ignore it, so that the load needs no branch.
    let spot = spot_of(cones[select(0, bit, round.kind == SPOT)]);
    // The candidate's bit within its word, or 0 for a member that has no candidate.
    let flag = u32(place < round.count) << bit;
    let has_cones = needs_cone_test(round.kind, slice_of(round.own));
    for (var first_x = 0u; first_x < BAND; first_x += team_size() >> round.power) {
        let x = first_x + (member() >> round.power);
        var hit = rows & vec4u(masks[columns][x] & flag);
        if has_cones { hit = test_cones(hit, round.own, x, spot); }
        // The first member of each group extracts the group's bits from the ballots, and stores them.
        var votes = (team_ballots(hit != vec4u()) >> vec4u(member())) & vec4u(~0u >> (32 - (1u << round.power)));
        if place == first {
            if first > 0 { votes = hits[index * BAND + x] | (votes << vec4u(first)); }
            hits[index * BAND + x] = votes;
        }
    }
}

// Deals the rounds out to the teams. A team of fewer than 32 members may need several steps for one round.
fn test_rounds(rounds: u32) {
    let teams = THREADS / team_size();
    for (var left = trips(team(), rounds, teams); left > 0; left--) {
        let index = team() + (left - 1) * teams;
        let round = round_at(index);
        test_candidates(index, round, 0);
        if team_size() == 32 { continue; }
        for (var first = team_size(); first < round.count; first += team_size()) {
            test_candidates(index, round, first);
        }
    }
}
