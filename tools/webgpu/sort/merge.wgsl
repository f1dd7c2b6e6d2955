// Merges any number of sorted runs in one dispatch. It reads `runs`, in which every `params.run` keys are
// already sorted, and writes `keys`. With PAIRS, each key's value moves with it. Equal keys keep their order.
//
// A key's final position is the number of keys that go before it, and one binary search of each run counts
// those. A workgroup places OWN keys. Each key has THREADS / OWN threads, which divide the runs among
// themselves and then add up their counts.
//
// Uses no subgroup operations.
#import "params.wgsl"
#import "sentinel.wgsl"

// The number of keys that a workgroup places.
const OWN = 32u;
#ifndef THREADS
#define THREADS 256
#endif

@group(0) @binding(1) var<storage, read> runs: array<u32>;
@group(0) @binding(2) var<storage, read_write> keys: array<u32>;
#ifdef PAIRS
@group(0) @binding(3) var<storage, read> run_values: array<u32>;
@group(0) @binding(4) var<storage, read_write> values: array<u32>;
#endif

// Each thread's count of the keys that go before its key, in the runs that the thread searched.
var<workgroup> shares: array<u32, THREADS>;

// How many keys of the run that begins at `start` go before `key`, which is at `index` in `runs`.
fn count_before(key: u32, index: u32, start: u32) -> u32 {
    var size = min(params.run, params.count - start);
    // The key's own run needs no search.
    if index - start < size {
        return index - start;
    }
    // Equal keys of an earlier run go first, so there the search is for key + 1. That would overflow for
    // SENTINEL.
    let wins_ties = start < index;
    if wins_ties && key == SENTINEL {
        return size;
    }

    let bound = key + u32(wins_ties);
    var at = start;
    // Tint adds no termination guard to a loop that counts down by one. In a short run the last strides are 0.
    for (var left = countOneBits(params.run - 1); left > 0; left--) {
        let stride = size / 2;
        at += select(0u, stride, runs[at + stride] < bound);
        size -= stride;
    }
    return at - start + u32(runs[at] < bound);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32, @builtin(workgroup_id) group: vec3u) {
    let index = group.x * OWN + thread % OWN;
    let key = runs[min(index, params.count - 1)];
#ifdef PAIRS
    let value = run_values[min(index, params.count - 1)];
#endif

    var before = 0u;
    for (var start = thread / OWN * params.run; start < params.count; start += THREADS / OWN * params.run) {
        before += count_before(key, index, start);
    }
    shares[thread] = before;
    workgroupBarrier();

    if thread < OWN && index < params.count {
        for (var other = 1u; other < THREADS / OWN; other++) {
            before += shares[thread + other * OWN];
        }
        keys[before] = key;
#ifdef PAIRS
        values[before] = value;
#endif
    }
}
