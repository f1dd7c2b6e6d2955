// M1: a slice in which the block has more candidates than the pool holds. A team takes each cell,
// meets only the lights that pass that cell's planes, and stops at the cap.
#ifndef MASK_CROWD_GLSL
#define MASK_CROWD_GLSL

#include "mask_block.glsl"

// The candidates that a member takes at once. Finding one is a long chain, and they fill each other's waits.
const uint DEALS = 2;

// The place of the set bit that has `count` others below it.
uint nth_bit(uint bits, uint count) {
    uint end = 0;
    [[unroll]] for (uint step = 16; step > 0; step /= 2) end += bitCount(bits << (32 - end - step)) <= count ? step : 0;
    return end;
}

// The same with the members' words laid end to end. `before` counts the bits of the members before this one.
uint nth_in_team(uint bits, uint before, uint count) {
    uint other = 0;
    [[unroll]] for (uint step = WIDEST_TEAM / 2; step > 0; step /= 2) {
        if (step < gl_SubgroupSize) other += mix(0u, step, of_member(before, other + step) <= count);
    }
    return other * 32 + nth_bit(of_member(bits, other), count - of_member(before, other));
}

// The bits of a word that pass a cell's planes. The loads are unconditional, so that they overlap with others.
uint planes_passed(uvec2 at, uint slice, uint kind, uint word) {
    uint read = min(word, grid.mask_words - 1);
    uvec2 bands = own_bands();
    uint bits = masks[mask_index(bands.x, kind, read)][at.x] & masks[mask_index(bands.y, kind, read)][at.y] & slice_bits(slice, read)[kind];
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
    for (uint first_word = 0; first_word < grid.mask_words && count < CAPS[kind]; first_word += team_size()) {
        uint bits = planes_passed(at, slice, kind, first_word + member());
        uint through = running_sum(bitCount(bits));
        uint found = of_last_member(through);
        for (uint dealt = 0; dealt < found && count < CAPS[kind]; dealt += DEALS * team_size()) {
            uint taken[DEALS];
            bool hit[DEALS];
            [[unroll]] for (uint i = 0; i < DEALS; i++) {
                uint place = dealt + i * team_size() + member();
                taken[i] = first_word * 32 + nth_in_team(bits, through - bitCount(bits), min(place, found - 1));
                hit[i] = place < found;
            }
            if (needs_cone_test(kind, slice)) {
                [[unroll]] for (uint i = 0; i < DEALS; i++) {
                    Light spot = spot_of(cones[taken[i]]);
                    bool touches = any(bvec2(touches_cone(sphere, spot), touches_source(sphere, spot)));
                    hit[i] = all(bvec3(hit[i], touches, passes_last_plane(shape, sphere, spot)));
                }
            }
            [[unroll]] for (uint i = 0; i < DEALS; i++) count = keep(kind, anchor, count, taken[i], hit[i]);
        }
    }
    return min(count, CAPS[kind]);
}

// Stores a cell and all but its spots, which stay in this team's part of the pool. Returns their first entry and their number.
uvec2 fill_cell(uvec2 at, uint slice) {
    PerKind counts = PerKind(0);
    for (uint first_word = 0; first_word < grid.mask_words; first_word += team_size()) {
        [[unroll]] for (uint kind = 0; kind < KINDS; kind++) {
            if (kind != SPOT) counts[kind] += bitCount(planes_passed(at, slice, kind, first_word + member()));
        }
    }
    [[unroll]] for (uint kind = 0; kind < KINDS; kind++) {
        counts[kind] = kind == SPOT ? gather(at, slice, SPOT, team() * CAP) : min(of_last_member(running_sum(counts[kind])), CAPS[kind]);
    }
    uint first = allocate(sum_of(counts));
    uint decals = sum_of(counts) - counts[POINT] - counts[SPOT];
    if (member() == 0) store_cell(at, slice, pack_cell_with_decals(uvec3(counts.xy, decals), first));
    gather(at, slice, POINT, first);
    if (KINDS > DECAL) gather(at, slice, KINDS - 1, first + sum_of(counts) - 1);
    return uvec2(first + counts[POINT], counts[SPOT]);
}

// Has barriers, though none at its end.
void fill_crowded(uint slice) {
    [[dont_unroll]] for (uint first_cell = 0; first_cell < CELLS; first_cell += SLICES_PER_GROUP) {
        if (first_cell > 0) barrier();
        uint cell = first_cell + team();
        uvec2 spots = team() < SLICES_PER_GROUP ? fill_cell(uvec2(cell % BAND, cell / BAND), slice) : uvec2(0);
        barrier();
        for (uint i = member(); i < spots.y; i += team_size()) store_entry(spots.x + i, pool[team() * CAP + i]);
    }
}

#endif
