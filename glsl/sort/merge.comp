// Merges any number of sorted runs in one dispatch. It reads `runs`, in which every `params.run` keys are
// already sorted, and writes `keys`. With PAIRS, each key's value moves with it. Equal keys keep their order.
//
// A key's final position is the number of keys that go before it, and one binary search of each run counts
// those. A workgroup places OWN keys. Each key has THREADS / OWN threads, which divide the runs among
// themselves and then add up their counts.
//
// Uses no subgroup operations. The variant `narrow` fits Vulkan's minimum limits.
// @variant narrow THREADS=128
// @variant pairs PAIRS=1
// @variant narrow_pairs THREADS=128 PAIRS=1
#version 450
#extension GL_GOOGLE_include_directive : require

#include "params.glsl"
#include "sentinel.glsl"

// The number of keys that a workgroup places.
const uint OWN = 32;
#ifndef THREADS
#define THREADS 256
#endif

layout(local_size_x = THREADS) in;

layout(binding = 1) readonly buffer Runs { uint runs[]; };
layout(binding = 2) writeonly buffer Keys { uint keys[]; };
#ifdef PAIRS
layout(binding = 3) readonly buffer RunValues { uint run_values[]; };
layout(binding = 4) writeonly buffer Values { uint values[]; };
#endif

// Each thread's count of the keys that go before its key, in the runs that the thread searched.
shared uint shares[THREADS];

// How many keys of the run that begins at `start` go before `key`, which is at `index` in `runs`.
uint count_before(uint key, uint index, uint start) {
    uint size = min(params.run, params.count - start);
    // The key's own run needs no search.
    if (index - start < size) return index - start;
    // Equal keys of an earlier run go first, so there the search is for key + 1. That would overflow for
    // SENTINEL.
    bool wins_ties = start < index;
    if (wins_ties && key == SENTINEL) return size;

    uint bound = key + uint(wins_ties);
    uint at = start;
    while (size > 1) {
        uint stride = size / 2;
        if (runs[at + stride - 1] < bound) at += stride;
        size -= stride;
    }
    return at - start + uint(runs[at] < bound);
}

void main() {
    uint thread = gl_LocalInvocationIndex;
    uint index = gl_WorkGroupID.x * OWN + thread % OWN;
    uint key = runs[min(index, params.count - 1)];
#ifdef PAIRS
    uint value = run_values[min(index, params.count - 1)];
#endif

    uint before = 0;
    for (uint start = thread / OWN * params.run; start < params.count; start += THREADS / OWN * params.run) {
        before += count_before(key, index, start);
    }
    shares[thread] = before;
    barrier();

    if (thread < OWN && index < params.count) {
        for (uint other = OWN; other < THREADS; other += OWN) {
            before += shares[thread + other];
        }
        keys[before] = key;
#ifdef PAIRS
        values[before] = value;
#endif
    }
}
