// M1: a slice in which the block has more candidates than the pool holds. A team takes each cell,
// meets only the lights that pass that cell's planes, and stops at the cap.
#import "mask_block.wgsl"

// For two words, the place of the set bit that has `counts` others below it.
fn nth_bits(bits: vec2u, counts: vec2u) -> vec2u {
    var ends = vec2u();
    for (var i = 0u; i < 5; i++) {
        let step = 16u >> i;
        ends = select(ends, ends + step, countOneBits(bits << (32 - ends - step)) <= counts);
    }
    return ends;
}

fn of_members(value: u32, others: vec2u) -> vec2u {
    return vec2u(of_member(value, others.x), of_member(value, others.y));
}

// One step of the search below.
fn narrow(others: vec2u, step: u32, before: u32, counts: vec2u) -> vec2u {
    if step >= team_size() { return others; }
    return select(others, others + step, of_members(before, others + step) <= counts);
}

// The same with the members' words laid end to end. `before` counts the bits of the members before this one.
fn nth_in_team(bits: u32, before: u32, counts: vec2u) -> vec2u {
    var others = narrow(vec2u(), 16, before, counts);
    others = narrow(others, 8, before, counts);
    others = narrow(others, 4, before, counts);
    others = narrow(others, 2, before, counts);
    others = narrow(others, 1, before, counts);
    return others * 32 + nth_bits(of_members(bits, others), counts - of_members(before, others));
}

// Whether a spot that passes a cell's planes fails the rest of the test. It has no branch.
fn misses(cell: Cell, sphere: vec4f, id: u32) -> bool {
    let spot = spot_of(cones[id]);
    return !((touches_cone(sphere, spot) | touches_source(sphere, spot)) & passes_last_plane(cell, sphere, spot));
}

// The bits of a word that pass a cell's planes. The loads are unconditional, so that they overlap with others.
fn planes_passed(at: vec2u, slice: u32, kind: u32, word: u32) -> u32 {
    let read = min(word, grid.mask_words - 1);
    let bands = own_bands();
    let bits = masks[mask_index(bands.x, kind, read)][at.x] & masks[mask_index(bands.y, kind, read)][at.y] &
        slice_bits(slice, read)[kind];
    return select(0, bits, word == read);
}

// Adds the members' hits to the `count` before them, and returns the new count. Spots go to the pool from
// `anchor` on, and the others to the list.
fn keep(kind: u32, anchor: u32, count: u32, bit: u32, hit: bool) -> u32 {
    let votes = team_ballot(hit);
    let rank = count + countOneBits(votes & ((1u << member()) - 1));
    if hit & (rank < CAPS[kind]) {
        if kind == SPOT { pool[anchor + rank] = bit; } else { store_entry(entry_index(kind, anchor, rank), id_of(kind, bit)); }
    }
    return count + countOneBits(votes);
}

// Finds a cell's hits of one kind, up to the cap, and returns their number. Each member ANDs a word, and
// the set bits are then dealt out evenly.
fn gather(at: vec2u, slice: u32, kind: u32, anchor: u32) -> u32 {
    let shape = cell_at(vec3u(tile_of(at), slice));
    let sphere = cell_sphere(shape);
    var count = 0u;
    for (var first_word = 0u; team_agrees((first_word < grid.mask_words) & (count < CAPS[kind])); first_word += team_size()) {
        let bits = planes_passed(at, slice, kind, first_word + member());
        let through = running_sum(countOneBits(bits));
        let found = of_last_member(through);
        // A member takes two at once. Finding one is a long chain, and they fill each other's waits.
        for (var dealt = 0u; team_agrees((dealt < found) & (count < CAPS[kind])); dealt += 2 * team_size()) {
            let places = dealt + member() + vec2u(0, team_size());
            let taken = first_word * 32 + nth_in_team(bits, through - countOneBits(bits), min(places, vec2u(found - 1)));
            var hit = places < vec2u(found);
            if needs_cone_test(kind, slice) { hit &= !vec2(misses(shape, sphere, taken.x), misses(shape, sphere, taken.y)); }
            count = keep(kind, anchor, count, taken.x, hit.x);
            count = keep(kind, anchor, count, taken.y, hit.y);
        }
    }
    return min(count, CAPS[kind]);
}

// Stores a cell and all but its spots, which stay in this team's part of the pool. Returns their first entry and their number.
fn fill_cell(at: vec2u, slice: u32) -> vec2u {
    var counts = PerKind();
    for (var first_word = 0u; team_agrees(first_word < grid.mask_words); first_word += team_size()) {
        for (var kind = 0u; kind < KINDS; kind++) {
            if kind != SPOT { counts[kind] += countOneBits(planes_passed(at, slice, kind, first_word + member())); }
        }
    }
    counts[POINT] = min(of_last_member(running_sum(counts[POINT])), CAP);
    if KINDS > DECAL { counts[KINDS - 1] = min(of_last_member(running_sum(counts[KINDS - 1])), DECAL_CAP); }
    counts[SPOT] = gather(at, slice, SPOT, team() * CAP);
    let first = allocate(sum_of(counts));
    let decals = sum_of(counts) - counts[POINT] - counts[SPOT];
    if member() == 0 { store_cell(at, slice, pack_cell_with_decals(vec3u(counts.xy, decals), first)); }
    gather(at, slice, POINT, first);
    if KINDS > DECAL { gather(at, slice, KINDS - 1, first + sum_of(counts) - 1); }
    return vec2u(first + counts[POINT], counts[SPOT]);
}

// Has barriers, though none at its end.
fn fill_crowded(slice: u32) {
    for (var turn = 0u; turn < CELLS / CELLS_AT_ONCE; turn++) {
        if turn > 0 { workgroupBarrier(); }
        let cell = turn * CELLS_AT_ONCE + team();
        var spots = vec2u();
        if team() < CELLS_AT_ONCE { spots = fill_cell(vec2u(cell % BAND, cell / BAND), slice); }
        workgroupBarrier();
        for (var i = member(); i < spots.y; i += team_size()) { store_entry(spots.x + i, pool[team() * CAP + i]); }
    }
}
