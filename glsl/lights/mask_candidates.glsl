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
// By round: the members of a `Round`, a byte each.
shared uint round_labels[ROUNDS];

struct Round {
    uint own;
    uint kind;
    uint count;
    // Two to this power of a team's members take a candidate each. If there are more, they take other columns.
    uint power;
};

Round round_at(uint index) {
    uint label = round_labels[index];
    return Round(label & 255, (label >> 8) & 255, (label >> 16) & 255, label >> 24);
}

uint label_for(uint own, uint kind, uint count) {
    uint power = findMSB(clamp(2 * count - 1, max(team_size() / BAND, 1), team_size()));
    return own | (kind << 8) | (count << 16) | (power << 24);
}

PerKind rounds_for(PerKind candidates) {
    return (candidates + 31) / 32;
}

// The bits that this member takes, which are whole words: the first, and the one after the last.
// Loops step through them by 32, since NVIDIA unrolls any that steps by 1, and these have few trips.
uvec2 own_bits() {
    uint each = (grid.mask_words + team_size() - 1) / team_size();
    return 32 * min(member() * each + uvec2(0, each), grid.mask_words);
}

// Those of this team's slice.
PerKind candidate_bits(uint word) {
    uvec2 at = own_bands() * grid.mask_words + word;
    return coarse[at.x] & coarse[at.y] & slice_bits(slice_of(team()), word);
}

// Each team counts the candidates of one slice. Returns those in this member's words and in earlier ones.
PerKind count_candidates() {
    bool has_slice = team() < SLICES_PER_GROUP;
    uvec2 bits = own_bits();
    PerKind through = PerKind(0);
    if (has_slice && slice_of(team()) < grid.size.z) {
        for (uint bit = bits.x; bit < bits.y; bit += 32) through += bitCount(candidate_bits(bit / 32));
    }
    uint rounds = 0;
    if (team_ballot(through != PerKind(0)) != 0) {
        uint lights = running_sum(through[POINT] | (through[SPOT] << 16));
        through = PerKind(uvec3(lights & 0xFFFF, lights >> 16, KINDS > DECAL ? running_sum(through[KINDS - 1]) : 0));
        rounds = sum_of(rounds_for(through));
    }
    if (has_slice && member() == team_size() - 1) {
        slice_candidates[team()] = through;
        slice_rounds[team()] = rounds;
    }
    return through;
}

// Lists the candidates of this team's slice, from round `first` on. `through` is what counting returned.
void list_candidates(uint first, PerKind through) {
    uint own = team();
    PerKind candidates = slice_candidates[own];
    PerKind rounds = rounds_for(candidates);
    uvec3 firsts = uvec3(0, rounds[POINT], rounds[POINT] + rounds[SPOT]);
    if (member() == 0) first_rounds[own] = first;
    for (uint round = member(); round < sum_of(rounds); round += team_size()) {
        uint kind = KINDS > DECAL && round >= firsts[DECAL] ? DECAL : uint(round >= firsts[SPOT]);
        PerKind left = candidates - (round - PerKind(firsts)) * 32;
        uint count = kind == POINT ? left[POINT] : kind == SPOT ? left[SPOT] : left[KINDS - 1];
        round_labels[first + round] = label_for(own, kind, min(count, 32));
    }
    // From the top down, since the highest bit is the quicker to find. The kinds fill each other's waits.
    PerKind places = (first + PerKind(firsts)) * 32 + through;
    uvec2 range = own_bits();
    for (uint end = range.y; end > range.x; end -= 32) {
        for (PerKind bits = candidate_bits(end / 32 - 1); bits != PerKind(0);) {
            PerKind highest = PerKind(findMSB(bits));
            [[unroll]] for (uint kind = 0; kind < KINDS; kind++) {
                if (bits[kind] != 0) pool[--places[kind]] = end - 32 + highest[kind];
            }
            bits &= ~(PerKind(1) << (highest & 31));
        }
    }
}

#endif
