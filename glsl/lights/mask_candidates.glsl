// Part of M1's mask_cells: counts and lists the candidates of each of the workgroup's slices.
//
// A *candidate* is a light or decal whose bit is set in the slice, in at least one of the block's columns and
// in at least one of its rows. Such bits are sparse in the masks, so they are compacted into the pool, in
// order. The pool is divided into *rounds* of 32 entries. A round holds up to 32 candidates, all of one kind
// and one slice.
#ifndef MASK_CANDIDATES_GLSL
#define MASK_CANDIDATES_GLSL

#include "mask_block.glsl"

// The number of rounds that the pool holds.
const uint POOL_ROUNDS = POOL_SIZE / 32;

// For each of the workgroup's slices: its number of candidates of each kind, the number of rounds that they
// need, and the index of its first round in the pool.
shared PerKind slice_candidates[OWN_SLICES];
shared uint slice_rounds[OWN_SLICES];
shared uint first_rounds[OWN_SLICES];
// For each round: a `Round`, packed with one byte per field.
shared uint round_labels[POOL_ROUNDS];

struct Round {
    // The round's slice, as an index among the workgroup's slices.
    uint own;
    uint kind;
    // The number of candidates, from 1 to 32.
    uint count;
    // The team works on the round in groups of 2^power members, with one candidate per member. Each group takes
    // different columns of the block, so a short round does not leave most of the team idle.
    uint power;
};

Round round_at(uint index) {
    uint label = round_labels[index];
    return Round(label & 255, (label >> 8) & 255, (label >> 16) & 255, label >> 24);
}

// Packs a `Round`. Its groups are a quarter or a half of the team if the candidates fit in that, and otherwise
// the whole team. There are never more groups than the block has columns.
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

// The index of this thread's squad. Squad i takes the workgroup's slice i.
uint squad() {
    return squad_size() == team_size() ? team() : (team() * team_size() + member()) / WIDEST_SQUAD;
}

// This thread's index in its squad.
uint squad_member() {
    return squad_size() == team_size() ? member() : member() % WIDEST_SQUAD;
}

// An inclusive prefix sum over the squad.
uint squad_sum(uint value) {
    return sum_in_run(value, squad_member(), squad_size());
}

// How many consecutive words of the masks each member of a squad takes.
uint words_each() {
    return (grid.mask_words + squad_size() - 1) / squad_size();
}

// One word of the mask of candidates in this squad's slice, for every kind.
PerKind candidate_bits(uint word) {
    uvec2 at = own_bands() * grid.mask_words + word;
    return coarse[at.x] & coarse[at.y] & slice_bits(slice_of(squad()), word);
}

// For each kind, the range of positions that this thread's candidates have among all the candidates of the
// slice.
struct Places {
    PerKind first;
    PerKind end;
};

// Each squad counts the candidates of its slice, and fills in `slice_candidates` and `slice_rounds`.
Places count_candidates() {
    bool has_slice = squad() < OWN_SLICES;
    PerKind counts = PerKind(0);
    if (has_slice && slice_of(squad()) < grid.size.z) {
        // Once the count exceeds the pool, the slice is crowded and its exact count does not matter. This
        // second exit also stops NVIDIA's compiler from unrolling a loop that usually runs only once or twice.
        uint end = min((squad_member() + 1) * words_each(), grid.mask_words);
        for (uint word = squad_member() * words_each(); word < end && counts[POINT] <= POOL_SIZE; word++) {
            counts += bitCount(candidate_bits(word));
        }
    }
    PerKind through = counts;
    uint rounds = 0;
    if (team_ballot(counts != PerKind(0)) != 0) {
        // One prefix sum serves both points and spots, with 16 bits for each.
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

// Puts the candidates of this squad's slice in the pool, starting at round `first`, and labels those rounds.
// The rounds of points come first, then those of spots, and then those of decals.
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
        // Each iteration takes the lowest set bit of every kind. The kinds are independent, so their latencies
        // overlap.
        for (PerKind bits = candidate_bits(word); bits != PerKind(0); bits &= bits - 1) {
            PerKind lowest = PerKind(bitCount((bits - 1) & ~bits));
            [[unroll]] for (uint kind = 0; kind < KINDS; kind++) {
                if (bits[kind] != 0) pool[at[kind]++] = word * 32 + lowest[kind];
            }
        }
    }
}

#endif
