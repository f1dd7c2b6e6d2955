// Sorts each run of `params.run` keys in one dispatch, with no communication between workgroups. It reads
// `unsorted` and writes `keys`. With PAIRS, each key's value moves with it, and equal keys keep their order.
//
// A key's final position is the number of keys that go before it. Each workgroup *owns* OWN consecutive keys,
// and finds their positions in three steps:
// 1. It sorts its own keys in shared memory.
// 2. It reads all the other keys of the run. For each, a binary search finds the *gap* between two own keys
//    that the key falls in, and that gap's counter is incremented. Of equal keys, an earlier workgroup's go
//    first.
// 3. A prefix sum over the gaps' counters gives the number of other keys before each own key.
//
// The work is quadratic in the length of a run, and hardly depends on the keys' values. Uses no subgroup
// operations. The variant `narrow` fits Vulkan's minimum limits. src/suites/sort/ranking.rs chooses among the
// variants.
// @variant small OWN=32
// @variant wide THREADS=1024
// @variant narrow OWN=64 THREADS=128
// @variant pairs PAIRS=1
// @variant small_pairs OWN=32 PAIRS=1
// @variant wide_pairs THREADS=1024 PAIRS=1
// @variant narrow_pairs OWN=64 THREADS=128 PAIRS=1
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require

#include "banks.glsl"
#include "params.glsl"
#include "sentinel.glsl"

#ifndef OWN
#define OWN 128
#endif
#ifndef THREADS
#define THREADS 512
#endif

// In `sort_own`, THREADS / OWN threads work on each own key, and each compares it with this many own keys.
const uint COMPARISONS = OWN * OWN / THREADS;
// The prefix sum has two steps: first within windows of this many gaps, and then across the windows.
const uint WINDOW = 8;
// A binary search probes at power-of-two strides, so its arrays are padded against bank conflicts by `spread`.
const uint PADDED_LENGTH = OWN + OWN / BANKS;

layout(local_size_x = THREADS) in;

// The keys are read in *quads* of four, so the buffer must be padded with SENTINEL to a multiple of four.
layout(binding = 1) readonly buffer Unsorted { uvec4 unsorted[]; };
layout(binding = 2) writeonly buffer Keys { uint keys[]; };
#ifdef PAIRS
layout(binding = 3) readonly buffer UnsortedValues { uint unsorted_values[]; };
layout(binding = 4) writeonly buffer Values { uint values[]; };
// The own keys' values, in sorted order.
shared uint carried[OWN];
#endif

// The own keys, in input order.
shared uint own[OWN];
// For each own key, how many own keys are smaller. With PAIRS, equal keys that come earlier count too.
shared uint smaller[OWN];
// Without PAIRS, equal keys have the same count in `smaller`. These counters give them consecutive positions.
shared uint equals[OWN];
// The own keys, in ascending order.
shared uint ordered[PADDED_LENGTH];
// For each key of `ordered`, how many other keys fall between the previous own key and this key.
shared uint gaps[PADDED_LENGTH];
// For each gap, the sum of the WINDOW gaps that end with it.
shared uint windows[OWN];

uvec4 load_quad(uint quad, uint end) {
    return quad < end ? unsorted[quad] : uvec4(SENTINEL);
}

// Sorts `own` into `ordered`, by counting the smaller keys. It ends with a barrier.
void sort_own(uint thread) {
    uint key = own[thread % OWN];
    uint below = 0;
#ifdef PAIRS
    [[unroll]] for (uint i = 0; i < COMPARISONS; i++) {
        uint other = thread / OWN * COMPARISONS + i;
        below += uint(mix(own[other] < key, own[other] <= key, other < thread % OWN));
    }
#else
    [[unroll]] for (uint i = 0; i < COMPARISONS; i++) {
        below += uint(own[thread / OWN * COMPARISONS + i] < key);
    }
#endif
    atomicAdd(smaller[thread % OWN], below);
    barrier();
    if (thread < OWN) {
        below = smaller[thread];
        ordered[spread(below + atomicAdd(equals[below], 1u))] = key;
    }
    barrier();
}

// Finds the gap of each of four other keys, and increments the gaps' counters. `later` is 1 if the four keys
// follow the own keys in the input, and so go after own keys that are equal. `quartiles` holds the last key of
// each quarter of `ordered`, so the first two steps of the binary search need no shared memory.
void count_in_gaps(uvec4 others, uint later, uvec4 quartiles) {
    uvec4 probe = others + later;
    uvec4 gap;
    [[unroll]] for (uint i = 0; i < 4; i++) {
        bool upper = quartiles.y < probe[i];
        gap[i] = upper ? spread(OWN / 2) : 0;
        if ((upper ? quartiles.z : quartiles.x) < probe[i]) gap[i] += spread(OWN / 4);
    }
    [[unroll]] for (uint stride = OWN / 8; stride > 0; stride /= 2) {
        [[unroll]] for (uint i = 0; i < 4; i++) {
            if (ordered[gap[i] + spread(stride - 1)] < probe[i]) gap[i] += spread(stride);
        }
    }
    [[unroll]] for (uint i = 0; i < 4; i++) {
        // Skip keys that go before no own key: those above the largest, and a later SENTINEL, whose probe has
        // wrapped around to 0.
        if (probe[i] >= later && probe[i] <= quartiles.w) atomicAdd(gaps[gap[i]], 1u);
    }
}

// An inclusive prefix sum over `gaps`: thread i gets the sum of gaps 0 to i, for i below OWN. Every thread must
// call this function, because it has a barrier.
uint sum_gaps(uint thread) {
    uint sum = 0;
    if (thread < OWN) {
        [[unroll]] for (uint back = 0; back < WINDOW; back++) {
            uint count = gaps[spread((thread - back) % OWN)];
            sum += back <= thread ? count : 0;
        }
        windows[thread] = sum;
    }
    barrier();
    if (thread < OWN) {
        [[unroll]] for (uint back = WINDOW; back < OWN; back += WINDOW) {
            uint count = windows[(thread - back) % OWN];
            sum += back <= thread ? count : 0;
        }
    }
    return sum;
}

void main() {
    uint thread = gl_LocalInvocationIndex;
    uint first = gl_WorkGroupID.x * OWN;
    uint start = first & ~(params.run - 1);
    uint end = (min(start + params.run, params.count) + 3) / 4;
    bool owner = thread < OWN && first + thread < params.count;

    // Each quad is loaded one iteration before it is used, to hide the latency of the load.
    uint quad = start / 4 + thread;
    uvec4 ahead = load_quad(quad, end);
    if (thread < OWN) {
        own[thread] = owner ? unsorted[(first + thread) / 4][thread % 4] : SENTINEL;
        smaller[thread] = 0;
        equals[thread] = 0;
        gaps[spread(thread)] = 0;
    }
#ifdef PAIRS
    uint value = owner ? unsorted_values[first + thread] : 0;
#endif
    barrier();
    sort_own(thread);
#ifdef PAIRS
    if (thread < OWN) carried[smaller[thread]] = value;
#endif

    uvec4 quartiles;
    [[unroll]] for (uint i = 0; i < 4; i++) {
        quartiles[i] = ordered[spread((i + 1) * OWN / 4 - 1)];
    }
    for (; quad < end; quad += THREADS) {
        uvec4 others = ahead;
        ahead = load_quad(quad + THREADS, end);
        if (quad / (OWN / 4) != gl_WorkGroupID.x) {
            count_in_gaps(others, uint(quad * 4 > first), quartiles);
        }
    }
    barrier();

    uint before = thread + sum_gaps(thread);
    if (owner) keys[start + before] = ordered[spread(thread)];
#ifdef PAIRS
    if (owner) values[start + before] = carried[thread];
#endif
}
