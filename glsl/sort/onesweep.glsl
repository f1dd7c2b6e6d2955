// What the kernels of Onesweep share. A *bin* is one value of a digit, and each of a workgroup's first
// BINS threads looks after one. Needs full subgroups, of any size from 4.
#include "../lights/team.glsl"
#include "constants.glsl"
#include "size.glsl"

// All zero before a sort.
layout(binding = 2) buffer State {
    uint starts[DIGITS * BINS]; // for each digit and bin, the keys in lower bins
    uint statuses[];            // for each tile and bin; see look_back.glsl
} state;

shared uint team_sums[BINS / NARROWEST_TEAM];

uint bin_of(uint key, uint digit) {
    return (key >> (digit * DIGIT_BITS)) % BINS;
}

// This thread's place in the workgroup, with each team's threads side by side.
uint slot() {
    return team() * team_size() + member();
}

// The sum of the counts of the bins below this thread's. Every thread calls it, with a barrier before the next call.
uint sum_lower_bins(uint count) {
    uint sum = running_sum(count);
    if (member() == team_size() - 1 && slot() < BINS) team_sums[team()] = sum;
    barrier();
    for (uint other = 0; other < BINS / team_size(); other++) sum += mix(0u, team_sums[other], other < team());
    return sum - count;
}
