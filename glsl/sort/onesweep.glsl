// Shared by the kernels of Onesweep, a radix sort by four 8-bit digits. A sort runs `clear`, `starts`, and then
// `sweep` once for each digit.
//
// A *bin* is one of the BINS values that a digit can have. Each of a workgroup's first BINS threads is
// responsible for one bin. Needs full subgroups, of any size from 4.
#include "../lights/team.glsl"
#include "constants.glsl"
#include "size.glsl"

// Scratch memory, which must be all zero before a sort.
layout(binding = 2) buffer State {
    // For each digit and bin: the number of keys in lower bins, which is where the bin starts in the output.
    uint starts[DIGITS * BINS];
    // For each tile and bin: the status that the tile has published. See look_back.glsl.
    uint statuses[];
} state;

shared uint team_sums[BINS / NARROWEST_TEAM];

uint bin_of(uint key, uint digit) {
    return (key >> (digit * DIGIT_BITS)) % BINS;
}

// This thread's index in the workgroup, numbered so that each team's threads are consecutive. The local
// invocation index does not promise that.
uint slot() {
    return team() * team_size() + member();
}

// An exclusive prefix sum over the bins: given the count of this thread's bin, it returns the sum of the counts
// of all lower bins. Every thread of the workgroup must call this function. Two calls need a barrier between
// them, because both use `team_sums`.
uint sum_lower_bins(uint count) {
    uint sum = running_sum(count);
    if (member() == team_size() - 1 && slot() < BINS) team_sums[team()] = sum;
    barrier();
    for (uint other = 0; other < BINS / team_size(); other++) {
        sum += mix(0u, team_sums[other], other < team());
    }
    return sum - count;
}
