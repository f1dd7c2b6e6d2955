// What the kernels of Onesweep share. A *bin* is one value of a digit, and each of a workgroup's first
// BINS threads looks after one. Needs full subgroups, of any size from 4.
#import "../lights/team.wgsl"
#import "constants.wgsl"
#import "size.wgsl"

// All zero before a sort.
struct State {
    starts: array<atomic<u32>, DIGITS * BINS>, // for each digit and bin, the keys in lower bins
    statuses: array<atomic<u32>>,              // for each tile and bin; see look_back.wgsl
}

@group(0) @binding(2) var<storage, read_write> state: State;

var<workgroup> team_sums: array<u32, BINS / NARROWEST_TEAM>;

fn bin_of(key: u32, digit: u32) -> u32 {
    return (key >> (digit * DIGIT_BITS)) & (BINS - 1);
}

// This thread's place in the workgroup, with each team's threads side by side.
fn slot() -> u32 {
    return team() * team_size() + member();
}

// The sum of the counts of the bins below this thread's. Every thread calls it, with a barrier before the next call.
fn sum_lower_bins(count: u32) -> u32 {
    var sum = running_sum(count);
    if member() == team_size() - 1 && slot() < BINS { team_sums[team()] = sum; }
    workgroupBarrier();
    for (var left = BINS / team_size(); left > 0; left--) {
        sum += select(0, team_sums[left - 1], left <= team());
    }
    return sum - count;
}
