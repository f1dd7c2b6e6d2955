// M1: a slice in which the block has more candidates than the pool holds. A team takes each cell,
// meets only the lights that pass that cell's planes, and stops at the cap.
#ifndef MASK_CROWD_GLSL
#define MASK_CROWD_GLSL

#include "mask_block.glsl"

// For two words, the place of the set bit that has `counts` others below it.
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

// The same with the members' words laid end to end. `before` counts the bits of the members before this one.
uvec2 nth_in_team(uint bits, uint before, uvec2 counts) {
    uvec2 others = uvec2(0);
    [[unroll]] for (uint step = WIDEST_TEAM / 2; step > 0; step /= 2) {
        if (step < gl_SubgroupSize) {
            others = mix(others, others + step, lessThanEqual(of_members(before, others + step), counts));
        }
    }
    return others * 32 + nth_bits(of_members(bits, others), counts - of_members(before, others));
}

// Whether a spot that passes a cell's planes fails the rest of the test. It has no branch.
bool misses(Cell cell, vec4 sphere, uint id) {
    Light spot = spot_of(cones[id]);
    bool touches = any(bvec2(touches_cone(sphere, spot), touches_source(sphere, spot)));
    return !all(bvec2(touches, passes_last_plane(cell, sphere, spot)));
}

// The bits of a word that pass a cell's planes. The loads are unconditional, so that they overlap with others.
uint planes_passed(uvec2 at, uint slice, uint kind, uint word) {
    uint read = min(word, grid.mask_words - 1);
    uvec2 bands = own_bands();
    uint bits = masks[mask_index(bands.x, kind, read)][at.x] & masks[mask_index(bands.y, kind, read)][at.y] &
                slice_bits(slice, read)[kind];
    return word == read ? bits : 0;
}

// Adds the members' hits to the `count` before them, and returns the new count. Spots go to the pool from
// `anchor` on, and the others to the list.
uint keep(uint kind, uint anchor, uint count, uint bit, bool hit) {
    uint votes = team_ballot(hit);
    uint rank = count + bitCount(votes & ((1u << member()) - 1));
    if (hit && rank < CAPS[kind]) {
        if (kind == SPOT) pool[anchor + rank] = bit;
        else store_entry(entry_index(kind, anchor, rank), id_of(kind, bit));
    }
    return count + bitCount(votes);
}

// Finds a cell's hits of one kind, up to the cap, and returns their number. Each member ANDs a word, and
// the set bits are then dealt out evenly.
uint gather(uvec2 at, uint slice, uint kind, uint anchor) {
    Cell shape = cell_at(uvec3(tile_of(at), slice));
    vec4 sphere = cell_sphere(shape);
    uint count = 0;
    for (uint first_word = 0; team_agrees(first_word < grid.mask_words && count < CAPS[kind]); first_word += team_size()) {
        uint bits = planes_passed(at, slice, kind, first_word + member());
        uint through = running_sum(bitCount(bits));
        uint found = of_last_member(through);
        // A member takes two at once. Finding one is a long chain, and they fill each other's waits.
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

// Stores a cell and all but its spots, which stay in this team's part of the pool. Returns their first entry and their number.
uvec2 fill_cell(uvec2 at, uint slice) {
    PerKind counts = PerKind(0);
    for (uint first_word = 0; team_agrees(first_word < grid.mask_words); first_word += team_size()) {
        [[unroll]] for (uint kind = 0; kind < KINDS; kind++) {
            if (kind != SPOT) counts[kind] += bitCount(planes_passed(at, slice, kind, first_word + member()));
        }
    }
    counts[POINT] = min(of_last_member(running_sum(counts[POINT])), CAP);
    if (KINDS > DECAL) counts[KINDS - 1] = min(of_last_member(running_sum(counts[KINDS - 1])), DECAL_CAP);
    counts[SPOT] = gather(at, slice, SPOT, team() * CAP);
    uint first = allocate(sum_of(counts));
    uint decals = sum_of(counts) - counts[POINT] - counts[SPOT];
    if (member() == 0) store_cell(at, slice, pack_cell_with_decals(uvec3(counts.xy, decals), first));
    gather(at, slice, POINT, first);
    if (KINDS > DECAL) gather(at, slice, KINDS - 1, first + sum_of(counts) - 1);
    return uvec2(first + counts[POINT], counts[SPOT]);
}

// Has barriers, though none at its end.
void fill_crowded(uint slice) {
    [[dont_unroll]] for (uint first_cell = 0; first_cell < CELLS; first_cell += CELLS_AT_ONCE) {
        if (first_cell > 0) barrier();
        uint cell = first_cell + team();
        uvec2 spots = team() < CELLS_AT_ONCE ? fill_cell(uvec2(cell % BAND, cell / BAND), slice) : uvec2(0);
        barrier();
        for (uint i = member(); i < spots.y; i += team_size()) store_entry(spots.x + i, pool[team() * CAP + i]);
    }
}

#endif
