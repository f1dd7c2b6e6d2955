// Shared by the kernels of Onesweep, a radix sort by four 8-bit digits. A sort runs `clear`, `starts`, and then
// `sweep` once for each digit.
//
// A *bin* is one of the BINS values that a digit can have. Each of a workgroup's first BINS threads is
// responsible for one bin. Needs full subgroups, of any size from 4.
#import "../lights/team.wgsl"
#import "constants.wgsl"
#import "size.wgsl"

// Scratch memory, which must be all zero before a sort.
struct State {
    // For each digit and bin: the number of keys in lower bins, which is where the bin starts in the output.
    starts: array<atomic<u32>, DIGITS * BINS>,
    // For each tile and bin: the status that the tile has published. See look_back.wgsl.
    statuses: array<atomic<u32>>,
}

@group(0) @binding(2) var<storage, read_write> state: State;

var<workgroup> team_sums: array<u32, BINS / NARROWEST_TEAM>;

fn bin_of(key: u32, digit: u32) -> u32 {
    return (key >> (digit * DIGIT_BITS)) & (BINS - 1);
}

// This thread's index in the workgroup, numbered so that each team's threads are consecutive. The local
// invocation index does not promise that.
fn slot() -> u32 {
    return team() * team_size() + member();
}

// An exclusive prefix sum over the bins: given the count of this thread's bin, it returns the sum of the counts
// of all lower bins. Every thread of the workgroup must call this function. Two calls need a barrier between
// them, because both use `team_sums`.
fn sum_lower_bins(count: u32) -> u32 {
    var sum = running_sum(count);
    if member() == team_size() - 1 && slot() < BINS { team_sums[team()] = sum; }
    workgroupBarrier();
    for (var left = BINS / team_size(); left > 0; left--) {
        sum += select(0, team_sums[left - 1], left <= team());
    }
    return sum - count;
}
