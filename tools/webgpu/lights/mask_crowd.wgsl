// Part of M1's mask_cells: the path for a *crowded* slice, in which the block has more candidates than the pool
// holds. Each team takes one cell at a time. It ANDs the masks of the cell's own column, row and slice, so it
// visits only the lights that pass the cell's planes, and it stops when the cell reaches the cap.
#import "mask_block.wgsl"

// Finds, by binary search, the position of the set bit of `bits` that has `counts` set bits below it. The two
// components are two independent searches.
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

// One step of the binary search in `nth_in_team`.
fn narrow(others: vec2u, step: u32, before: u32, counts: vec2u) -> vec2u {
    if step >= team_size() { return others; }
    return select(others, others + step, of_members(before, others + step) <= counts);
}

// Like `nth_bits`, but searches the `bits` of all the team's members as one long mask. `before` is the number
// of set bits that earlier members hold. A binary search over the members finds the word, and `nth_bits` finds
// the bit.
fn nth_in_team(bits: u32, before: u32, counts: vec2u) -> vec2u {
    var others = narrow(vec2u(), 16, before, counts);
    others = narrow(others, 8, before, counts);
    others = narrow(others, 4, before, counts);
    others = narrow(others, 2, before, counts);
    others = narrow(others, 1, before, counts);
    return others * 32 + nth_bits(of_members(bits, others), counts - of_members(before, others));
}

// Whether a spot that passes the cell's planes fails the cone tests. It evaluates every test, without
// short-circuiting, so that two calls can overlap.
fn misses(cell: Cell, sphere: vec4f, id: u32) -> bool {
    let spot = spot_of(cones[id]);
    return !((touches_cone(sphere, spot) | touches_source(sphere, spot)) & passes_last_plane(cell, sphere, spot));
}

// One word of the mask of the lights or decals that pass a cell's six planes, or 0 past the last word. The
// loads have no branch around them, so that they can overlap with other loads.
fn planes_passed(at: vec2u, slice: u32, kind: u32, word: u32) -> u32 {
    let read = min(word, grid.mask_words - 1);
    let bands = own_bands();
    let bits = masks[mask_index(bands.x, kind, read)][at.x] & masks[mask_index(bands.y, kind, read)][at.y] &
        slice_bits(slice, read)[kind];
    return select(0, bits, word == read);
}

// Appends the members' hits, in order, after the `count` hits that the cell already has, and returns the new
// count. Spots go to the pool, starting at `anchor`. Points and decals go straight to the list.
fn keep(kind: u32, anchor: u32, count: u32, bit: u32, hit: bool) -> u32 {
    let votes = team_ballot(hit);
    let rank = count + countOneBits(votes & ((1u << member()) - 1));
    if hit & (rank < CAPS[kind]) {
        if kind == SPOT {
            pool[anchor + rank] = bit;
        } else {
            store_entry(entry_index(kind, anchor, rank), id_of(kind, bit));
        }
    }
    return count + countOneBits(votes);
}

// Finds and stores a cell's hits of one kind, up to the cap, and returns their number. Each member loads one
// word of the cell's mask. The set bits of those words are then dealt out evenly among the members.
fn gather(at: vec2u, slice: u32, kind: u32, anchor: u32) -> u32 {
    let shape = cell_at(vec3u(tile_of(at), slice));
    let sphere = cell_sphere(shape);
    var count = 0u;
    for (var first_word = 0u;
         team_agrees((first_word < grid.mask_words) & (count < CAPS[kind]));
         first_word += team_size()) {
        let bits = planes_passed(at, slice, kind, first_word + member());
        let through = running_sum(countOneBits(bits));
        let found = of_last_member(through);
        // Each member takes two bits per iteration. Finding a bit is a long chain of dependent instructions,
        // and two chains hide each other's latency.
        for (var dealt = 0u; team_agrees((dealt < found) & (count < CAPS[kind])); dealt += 2 * team_size()) {
            let places = dealt + member() + vec2u(0, team_size());
            let taken = first_word * 32 +
                nth_in_team(bits, through - countOneBits(bits), min(places, vec2u(found - 1)));
            var hit = places < vec2u(found);
            if needs_cone_test(kind, slice) {
                hit &= !vec2(misses(shape, sphere, taken.x), misses(shape, sphere, taken.y));
            }
            count = keep(kind, anchor, count, taken.x, hit.x);
            count = keep(kind, anchor, count, taken.y, hit.y);
        }
    }
    return min(count, CAPS[kind]);
}

// Fills one cell, with the whole team. Points and decals can be counted from the masks alone, so they are
// written straight to the list once room is allocated. Spots must be tested before they can be counted, so they
// wait in this team's part of the pool. Returns the index in the list of the first spot, and the number of
// spots.
fn fill_cell(at: vec2u, slice: u32) -> vec2u {
    var counts = PerKind();
    for (var first_word = 0u; team_agrees(first_word < grid.mask_words); first_word += team_size()) {
        for (var kind = 0u; kind < KINDS; kind++) {
            if kind != SPOT {
                counts[kind] += countOneBits(planes_passed(at, slice, kind, first_word + member()));
            }
        }
    }
    counts[POINT] = min(of_last_member(running_sum(counts[POINT])), CAP);
    if KINDS > DECAL {
        counts[KINDS - 1] = min(of_last_member(running_sum(counts[KINDS - 1])), DECAL_CAP);
    }
    counts[SPOT] = gather(at, slice, SPOT, team() * CAP);
    let first = allocate(sum_of(counts));
    let decals = sum_of(counts) - counts[POINT] - counts[SPOT];
    if member() == 0 {
        store_cell(at, slice, pack_cell_with_decals(vec3u(counts.xy, decals), first));
    }
    gather(at, slice, POINT, first);
    if KINDS > DECAL { gather(at, slice, KINDS - 1, first + sum_of(counts) - 1); }
    return vec2u(first + counts[POINT], counts[SPOT]);
}

// Fills the block's cells in one slice. Every thread must call this function, because it has barriers. It does
// not end with a barrier, so the caller needs one before it reuses the pool.
fn fill_crowded(slice: u32) {
    for (var turn = 0u; turn < BLOCK_CELLS / CELLS_AT_ONCE; turn++) {
        // The previous cells' spots must be copied out before the pool is overwritten.
        if turn > 0 { workgroupBarrier(); }
        let cell = turn * CELLS_AT_ONCE + team();
        var spots = vec2u();
        if team() < CELLS_AT_ONCE {
            spots = fill_cell(vec2u(cell % BAND, cell / BAND), slice);
        }
        // Members copy spots that other members put in the pool.
        workgroupBarrier();
        for (var i = member(); i < spots.y; i += team_size()) {
            store_entry(spots.x + i, pool[team() * CAP + i]);
        }
    }
}
