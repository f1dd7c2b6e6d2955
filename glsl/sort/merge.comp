// Merges any number of sorted runs in one dispatch. A key's place is the sum, over the runs, of
// the keys there that go before it, and each term is a binary search. Equal keys keep their order.
// Uses no subgroup operations. `narrow` fits the least device that Vulkan allows.
// @variant narrow THREADS=128
// @variant pairs PAIRS=1
// @variant narrow_pairs THREADS=128 PAIRS=1
#version 450
#extension GL_GOOGLE_include_directive : require

#include "params.glsl"
#include "sentinel.glsl"

// The keys that a group places. Each has THREADS / OWN threads, which share out the runs.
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

shared uint shares[THREADS];

// How many keys of the run at `start` go before the key at `index`.
uint count_before(uint key, uint index, uint start) {
    uint size = min(params.run, params.count - start);
    if (index - start < size) return index - start;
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
        for (uint other = OWN; other < THREADS; other += OWN) before += shares[thread + other];
        keys[before] = key;
#ifdef PAIRS
        values[before] = value;
#endif
    }
}
