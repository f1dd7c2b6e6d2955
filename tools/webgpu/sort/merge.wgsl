// Merges any number of sorted runs in one dispatch. A key's place is the sum, over the runs, of
// the keys there that go before it, and each term is a binary search.
#import "params.wgsl"
#import "sentinel.wgsl"

// The keys that a group places. Each has THREADS / OWN threads, which share out the runs.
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

var<workgroup> shares: array<u32, THREADS>;

// How many keys of the run at `start` go before the key at `index`.
fn count_before(key: u32, index: u32, start: u32) -> u32 {
    var size = min(params.run, params.count - start);
    if index - start < size {
        return index - start;
    }
    let wins_ties = start < index;
    if wins_ties && key == SENTINEL {
        return size;
    }

    let bound = key + u32(wins_ties);
    var at = start;
    // Counting down spares the loop Tint's guard. In a short run the last strides are 0.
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
