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
shared PerKind slice_candidates[OWN_SLICES];
shared uint slice_rounds[OWN_SLICES];
shared uint first_rounds[OWN_SLICES];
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

// The least power that holds them, but no less than leaves a member for each column.
uint label_for(uint own, uint kind, uint count) {
    uint halvings = uint(count <= team_size() / 2) + uint(count <= team_size() / BAND);
    return own | (kind << 8) | (count << 16) | ((bitCount(team_size() - 1) - halvings) << 24);
}

PerKind rounds_for(PerKind candidates) {
    return (candidates + 31) / 32;
}

uint squad_size() {
    return min(team_size(), WIDEST_SQUAD);
}

// This thread's squad, which is the number of its slice among the workgroup's, and its place in that squad.
uint squad() {
    return squad_size() == team_size() ? team() : (team() * team_size() + member()) / WIDEST_SQUAD;
}

uint squad_member() {
    return squad_size() == team_size() ? member() : member() % WIDEST_SQUAD;
}

uint squad_sum(uint value) {
    return sum_in_run(value, squad_member(), squad_size());
}

// The members of a squad take this many neighbouring words each.
uint words_each() {
    return (grid.mask_words + squad_size() - 1) / squad_size();
}

// Those of this squad's slice.
PerKind candidate_bits(uint word) {
    uvec2 at = own_bands() * grid.mask_words + word;
    return coarse[at.x] & coarse[at.y] & slice_bits(slice_of(squad()), word);
}

// The places of a member's candidates among those of their slice and kind.
struct Places {
    PerKind first;
    PerKind end;
};

// Each squad counts the candidates of one slice.
Places count_candidates() {
    bool has_slice = squad() < OWN_SLICES;
    PerKind counts = PerKind(0);
    if (has_slice && slice_of(squad()) < grid.size.z) {
        // Past the pool's size more tell nothing. That exit also keeps NVIDIA from unrolling a loop of one or two trips.
        uint end = min((squad_member() + 1) * words_each(), grid.mask_words);
        for (uint word = squad_member() * words_each(); word < end && counts[POINT] <= POOL; word++) {
            counts += bitCount(candidate_bits(word));
        }
    }
    PerKind through = counts;
    uint rounds = 0;
    if (team_ballot(counts != PerKind(0)) != 0) {
        uint lights = squad_sum(counts[POINT] | (counts[SPOT] << 16));
        through = PerKind(uvec3(lights & 0xFFFF, lights >> 16, KINDS > DECAL ? squad_sum(counts[KINDS - 1]) : 0));
        rounds = sum_of(rounds_for(through));
    }
    if (has_slice && squad_member() == squad_size() - 1) {
        slice_candidates[squad()] = through;
        slice_rounds[squad()] = rounds;
    }
    return Places(through - counts, through);
}

// Lists the candidates of this squad's slice, from round `first` on.
void list_candidates(uint first, Places places) {
    uint own = squad();
    PerKind candidates = slice_candidates[own];
    PerKind rounds = rounds_for(candidates);
    PerKind firsts = PerKind(uvec3(0, rounds[POINT], rounds[POINT] + rounds[SPOT]));
    if (squad_member() == 0) first_rounds[own] = first;
    for (uint round = squad_member(); round < sum_of(rounds); round += squad_size()) {
        uint kind = KINDS > DECAL && round >= firsts[KINDS - 1] ? DECAL : uint(round >= firsts[SPOT]);
        PerKind left = candidates - (round - firsts) * 32;
        uint count = kind == POINT ? left[POINT] : kind == SPOT ? left[SPOT] : left[KINDS - 1];
        round_labels[first + round] = label_for(own, kind, min(count, 32));
    }
    PerKind at = (first + firsts) * 32 + places.first;
    PerKind end = (first + firsts) * 32 + places.end;
    for (uint word = squad_member() * words_each(); at != end; word++) {
        // The kinds fill each other's waits.
        for (PerKind bits = candidate_bits(word); bits != PerKind(0); bits &= bits - 1) {
            PerKind lowest = PerKind(bitCount((bits - 1) & ~bits));
            [[unroll]] for (uint kind = 0; kind < KINDS; kind++) {
                if (bits[kind] != 0) pool[at[kind]++] = word * 32 + lowest[kind];
            }
        }
    }
}

#endif
