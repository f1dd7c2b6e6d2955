// M1: a slice in which the block has more candidates than the pool holds. A team takes each cell,
// meets only the lights that pass that cell's planes, and stops at the cap.
#import "mask_block.wgsl"

// The candidates that a member takes at once. Finding one is a long chain, and they fill each other's waits.
const DEALS = 2u;

// The place of the set bit that has `count` others below it.
fn nth_bit(bits: u32, count: u32) -> u32 {
    var end = 0u;
    for (var i = 0u; i < 5; i++) {
        let step = 16u >> i;
        end += select(0, step, countOneBits(bits << (32 - end - step)) <= count);
    }
    return end;
}

// The same with the members' words laid end to end. `before` counts the bits of the members before this one.
fn nth_in_team(bits: u32, before: u32, count: u32) -> u32 {
    var other = 0u;
    for (var i = 0u; i < TEAM_STEPS; i++) {
        let step = (WIDEST_TEAM / 2) >> i;
        if step < thread.lanes { other += select(0, step, of_member(before, other + step) <= count); }
    }
    return other * 32 + nth_bit(of_member(bits, other), count - of_member(before, other));
}

// The bits of a word that pass a cell's planes. The loads are unconditional, so that they overlap with others.
fn planes_passed(at: vec2u, slice: u32, kind: u32, word: u32) -> u32 {
    let read = min(word, grid.mask_words - 1);
    let bands = own_bands();
    let bits = masks[mask_index(bands.x, kind, read)][at.x] & masks[mask_index(bands.y, kind, read)][at.y] & slice_bits(slice, read)[kind];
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
    for (var first_word = 0u; (first_word < grid.mask_words) & (count < CAPS[kind]); first_word += team_size()) {
        let bits = planes_passed(at, slice, kind, first_word + member());
        let through = running_sum(countOneBits(bits));
        let found = of_last_member(through);
        for (var dealt = 0u; (dealt < found) & (count < CAPS[kind]); dealt += DEALS * team_size()) {
            var taken: array<u32, DEALS>;
            var hit: array<bool, DEALS>;
            for (var i = 0u; i < DEALS; i++) {
                let place = dealt + i * team_size() + member();
                taken[i] = first_word * 32 + nth_in_team(bits, through - countOneBits(bits), min(place, found - 1));
                hit[i] = place < found;
            }
            if needs_cone_test(kind, slice) {
                for (var i = 0u; i < DEALS; i++) {
                    let spot = spot_of(cones[taken[i]]);
                    hit[i] &= (touches_cone(sphere, spot) | touches_source(sphere, spot)) & passes_last_plane(shape, sphere, spot);
                }
            }
            for (var i = 0u; i < DEALS; i++) { count = keep(kind, anchor, count, taken[i], hit[i]); }
        }
    }
    return min(count, CAPS[kind]);
}

// Stores a cell and all but its spots, which stay in this team's part of the pool. Returns their first entry and their number.
fn fill_cell(at: vec2u, slice: u32) -> vec2u {
    var counts = PerKind();
    for (var first_word = 0u; first_word < grid.mask_words; first_word += team_size()) {
        for (var kind = 0u; kind < KINDS; kind++) {
            if kind != SPOT { counts[kind] += countOneBits(planes_passed(at, slice, kind, first_word + member())); }
        }
    }
    for (var kind = 0u; kind < KINDS; kind++) {
        if kind != SPOT { counts[kind] = min(of_last_member(running_sum(counts[kind])), CAPS[kind]); }
    }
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
    for (var turn = 0u; turn < CELLS / SLICES_PER_GROUP; turn++) {
        if turn > 0 { workgroupBarrier(); }
        let cell = turn * SLICES_PER_GROUP + team();
        var spots = vec2u();
        if team() < SLICES_PER_GROUP { spots = fill_cell(vec2u(cell % BAND, cell / BAND), slice); }
        workgroupBarrier();
        for (var i = member(); i < spots.y; i += team_size()) { store_entry(spots.x + i, pool[team() * CAP + i]); }
    }
}
