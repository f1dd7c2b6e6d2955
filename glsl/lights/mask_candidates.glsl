// M1: the lights that a block has to consider in each slice, in order.
//
// These *candidates* are in some column of the block, some row of it and the slice. They are sparse
// in the masks, so they are listed in *rounds*: 32 at most, all of one kind and one slice.
#ifndef MASK_CANDIDATES_GLSL
#define MASK_CANDIDATES_GLSL

#include "mask_block.glsl"

// The rounds that the pool holds.
const uint ROUNDS = POOL / 32;

// By slice: its candidates, the rounds that they need, and the first of those.
shared PerKind slice_candidates[SLICES_PER_GROUP];
shared uint slice_rounds[SLICES_PER_GROUP];
shared uint first_rounds[SLICES_PER_GROUP];
// By round: its slice, its kind and its number of candidates, a byte each.
shared uint round_labels[ROUNDS];

struct Round {
    uint own;
    uint kind;
    uint count;
};

Round round_at(uint index) {
    uint label = round_labels[index];
    return Round(label & 255, (label >> 8) & 255, label >> 16);
}

PerKind rounds_for(PerKind candidates) {
    return (candidates + 31) / 32;
}

// The members of a team take this many neighbouring words each.
uint words_each() {
    return (mask_words() + team_size() - 1) / team_size();
}

// Each team counts the candidates of one slice. Returns those in this member's words and in earlier ones.
PerKind count_candidates() {
    uint own = team();
    PerKind through = PerKind(0);
    if (own >= SLICES_PER_GROUP) return through;
    if (slice_of(own) < grid.size.z) {
        uvec3 lines = lines_of(UNION, UNION, slice_of(own));
        for (uint i = 0; i < words_each(); i++) through += bitCount(common_bits(lines, member() * words_each() + i));
        uint lights = running_sum(through[POINT] | (through[SPOT] << 16));
        through = PerKind(uvec3(lights & 0xFFFF, lights >> 16, KINDS > DECAL ? running_sum(through[KINDS - 1]) : 0));
    }
    if (member() == team_size() - 1) {
        slice_candidates[own] = through;
        slice_rounds[own] = sum_of(rounds_for(through));
    }
    return through;
}

// Lists the candidates of this team's slice, after those of the slices from `begin` on. `through` is what counting returned.
void list_candidates(uint begin, PerKind through) {
    uint own = team();
    uint first = 0;
    [[unroll]] for (uint other = 0; other < SLICES_PER_GROUP; other++) first += mix(0u, slice_rounds[other], other - begin < own - begin);
    PerKind candidates = slice_candidates[own];
    PerKind rounds = rounds_for(candidates);
    PerKind firsts = PerKind(first + uvec3(0, rounds[POINT], rounds[POINT] + rounds[SPOT]));
    if (member() == 0) first_rounds[own] = first;
    [[unroll]] for (uint kind = 0; kind < KINDS; kind++) {
        for (uint round = member(); round < rounds[kind]; round += team_size()) {
            round_labels[firsts[kind] + round] = own | (kind << 8) | (min(candidates[kind] - round * 32, 32) << 16);
        }
    }
    // From the top down, since the highest bit is the quicker to find. The kinds fill each other's waits.
    PerKind places = firsts * 32 + through;
    uvec3 lines = lines_of(UNION, UNION, slice_of(own));
    for (uint left = words_each(); left > 0; left--) {
        uint word = member() * words_each() + left - 1;
        for (PerKind bits = common_bits(lines, word); bits != PerKind(0);) {
            PerKind highest = PerKind(findMSB(bits));
            [[unroll]] for (uint kind = 0; kind < KINDS; kind++) {
                if (bits[kind] != 0) pool[--places[kind]] = word * 32 + highest[kind];
            }
            bits &= ~(PerKind(1) << (highest & 31));
        }
    }
}

#endif
