// Part of M1's mask_cells: the path for a *crowded* slice, in which the block has more candidates than the pool
// holds. Each team takes one cell at a time. It ANDs the masks of the cell's own column, row and slice, so it
// visits only the lights that pass the cell's planes, and it stops when the cell reaches the cap.
#ifndef MASK_CROWD_GLSL
#define MASK_CROWD_GLSL

#include "mask_block.glsl"

// Finds, by binary search, the position of the set bit of `bits` that has `counts` set bits below it. The two
// components are two independent searches.
uvec2 nth_bits(uvec2 bits, uvec2 counts) {
    uvec2 ends = uvec2(0);
    [[unroll]] for (uint step = 16; step > 0; step /= 2) {
        ends = mix(ends, ends + step, lessThanEqual(uvec2(bitCount(bits << (32 - ends - step))), counts));
    }
    return ends;
}

uvec2 of_members(uint value, uvec2 others) {
    return uvec2(of_member(value, others.x), of_member(value, others.y));
}

// Like `nth_bits`, but searches the `bits` of all the team's members as one long mask. `before` is the number
// of set bits that earlier members hold. A binary search over the members finds the word, and `nth_bits` finds
// the bit.
uvec2 nth_in_team(uint bits, uint before, uvec2 counts) {
    uvec2 others = uvec2(0);
    [[unroll]] for (uint step = WIDEST_TEAM / 2; step > 0; step /= 2) {
        if (step < gl_SubgroupSize) {
            others = mix(others, others + step, lessThanEqual(of_members(before, others + step), counts));
        }
    }
    return others * 32 + nth_bits(of_members(bits, others), counts - of_members(before, others));
}

// Whether a spot that passes the cell's planes fails the cone tests. It evaluates every test, without
// short-circuiting, so that two calls can overlap.
bool misses(Cell cell, vec4 sphere, uint id) {
    Light spot = spot_of(cones[id]);
    bool touches = any(bvec2(touches_cone(sphere, spot), touches_source(sphere, spot)));
    return !all(bvec2(touches, passes_last_plane(cell, sphere, spot)));
}

// One word of the mask of the lights or decals that pass a cell's six planes, or 0 past the last word. The
// loads have no branch around them, so that they can overlap with other loads.
uint planes_passed(uvec2 at, uint slice, uint kind, uint word) {
    uint read = min(word, grid.mask_words - 1);
    uvec2 bands = own_bands();
    uint bits = masks[mask_index(bands.x, kind, read)][at.x] & masks[mask_index(bands.y, kind, read)][at.y] &
                slice_bits(slice, read)[kind];
    return word == read ? bits : 0;
}

// Appends the members' hits, in order, after the `count` hits that the cell already has, and returns the new
// count. Spots go to the pool, starting at `anchor`. Points and decals go straight to the list.
uint keep(uint kind, uint anchor, uint count, uint bit, bool hit) {
    uint votes = team_ballot(hit);
    uint rank = count + bitCount(votes & ((1u << member()) - 1));
    if (hit && rank < CAPS[kind]) {
        if (kind == SPOT) {
            pool[anchor + rank] = bit;
        } else {
            store_entry(entry_index(kind, anchor, rank), id_of(kind, bit));
        }
    }
    return count + bitCount(votes);
}

// Finds and stores a cell's hits of one kind, up to the cap, and returns their number. Each member loads one
// word of the cell's mask. The set bits of those words are then dealt out evenly among the members.
uint gather(uvec2 at, uint slice, uint kind, uint anchor) {
    Cell shape = cell_at(uvec3(tile_of(at), slice));
    vec4 sphere = cell_sphere(shape);
    uint count = 0;
    for (uint first_word = 0;
         team_agrees(first_word < grid.mask_words && count < CAPS[kind]);
         first_word += team_size()) {
        uint bits = planes_passed(at, slice, kind, first_word + member());
        uint through = running_sum(bitCount(bits));
        uint found = of_last_member(through);
        // Each member takes two bits per iteration. Finding a bit is a long chain of dependent instructions,
        // and two chains hide each other's latency.
        for (uint dealt = 0; team_agrees(dealt < found && count < CAPS[kind]); dealt += 2 * team_size()) {
            uvec2 places = dealt + member() + uvec2(0, team_size());
            uvec2 taken = first_word * 32 + nth_in_team(bits, through - bitCount(bits), min(places, found - 1));
            bvec2 hit = lessThan(places, uvec2(found));
            if (needs_cone_test(kind, slice)) {
                hit = mix(hit, bvec2(false), bvec2(misses(shape, sphere, taken.x), misses(shape, sphere, taken.y)));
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
uvec2 fill_cell(uvec2 at, uint slice) {
    PerKind counts = PerKind(0);
    for (uint first_word = 0; team_agrees(first_word < grid.mask_words); first_word += team_size()) {
        [[unroll]] for (uint kind = 0; kind < KINDS; kind++) {
            if (kind != SPOT) {
                counts[kind] += bitCount(planes_passed(at, slice, kind, first_word + member()));
            }
        }
    }
    counts[POINT] = min(of_last_member(running_sum(counts[POINT])), CAP);
    if (KINDS > DECAL) {
        counts[KINDS - 1] = min(of_last_member(running_sum(counts[KINDS - 1])), DECAL_CAP);
    }
    counts[SPOT] = gather(at, slice, SPOT, team() * CAP);
    uint first = allocate(sum_of(counts));
    uint decals = sum_of(counts) - counts[POINT] - counts[SPOT];
    if (member() == 0) {
        store_cell(at, slice, pack_cell_with_decals(uvec3(counts.xy, decals), first));
    }
    gather(at, slice, POINT, first);
    if (KINDS > DECAL) gather(at, slice, KINDS - 1, first + sum_of(counts) - 1);
    return uvec2(first + counts[POINT], counts[SPOT]);
}

// Fills the block's cells in one slice. Every thread must call this function, because it has barriers. It does
// not end with a barrier, so the caller needs one before it reuses the pool.
void fill_crowded(uint slice) {
    [[dont_unroll]] for (uint first_cell = 0; first_cell < BLOCK_CELLS; first_cell += CELLS_AT_ONCE) {
        // The previous cells' spots must be copied out before the pool is overwritten.
        if (first_cell > 0) barrier();
        uint cell = first_cell + team();
        uvec2 spots = team() < CELLS_AT_ONCE ? fill_cell(uvec2(cell % BAND, cell / BAND), slice) : uvec2(0);
        // Members copy spots that other members put in the pool.
        barrier();
        for (uint i = member(); i < spots.y; i += team_size()) {
            store_entry(spots.x + i, pool[team() * CAP + i]);
        }
    }
}

#endif
