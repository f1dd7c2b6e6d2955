// Sorts each run of keys in one dispatch, with no communication between workgroups.
//
// A key's place is the number of keys that go before it. Each group owns a few keys and sorts them
// in shared memory. It then reads the whole run, finds by binary search the gap between its own
// keys that each other key falls in, and counts the keys in each gap. A prefix sum of those counts
// gives the place of each key that it owns. Of equal keys, an earlier group's go first.
//
// With PAIRS each key has a value, which goes with it, and equal keys keep their order throughout.
//
// The work hardly depends on the keys' values. Uses no subgroup operations. `narrow` fits the
// least device that Vulkan allows; src/suites/sort/ranking.rs chooses among the variants.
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

// To sort the own keys, each has several threads, and each of those compares it with this many.
const uint SLICE = OWN * OWN / THREADS;
// The prefix sum takes two steps: over windows of this many gaps, and then over the windows.
const uint WINDOW = 8;
// A binary search probes at power-of-two strides, so its arrays are spread.
const uint SPREAD = OWN + OWN / BANKS;

layout(local_size_x = THREADS) in;

// Padded with SENTINEL to a whole number of quads.
layout(binding = 1) readonly buffer Unsorted { uvec4 unsorted[]; };
layout(binding = 2) writeonly buffer Keys { uint keys[]; };
#ifdef PAIRS
layout(binding = 3) readonly buffer UnsortedValues { uint unsorted_values[]; };
layout(binding = 4) writeonly buffer Values { uint values[]; };
shared uint carried[OWN]; // the values of `ordered`
#endif

shared uint own[OWN];
shared uint smaller[OWN]; // for each own key, the own keys below it; with PAIRS, also earlier equals
shared uint equals[OWN];  // by that number, the keys that have taken a place
shared uint ordered[SPREAD];
shared uint gaps[SPREAD];
shared uint windows[OWN];

uvec4 load_quad(uint quad, uint end) {
    return quad < end ? unsorted[quad] : uvec4(SENTINEL);
}

// Moves `own` to `ordered`, ascending.
void sort_own(uint thread) {
    uint key = own[thread % OWN];
    uint below = 0;
#ifdef PAIRS
    [[unroll]] for (uint i = 0; i < SLICE; i++) {
        uint other = thread / OWN * SLICE + i;
        below += uint(mix(own[other] < key, own[other] <= key, other < thread % OWN));
    }
#else
    [[unroll]] for (uint i = 0; i < SLICE; i++) below += uint(own[thread / OWN * SLICE + i] < key);
#endif
    atomicAdd(smaller[thread % OWN], below);
    barrier();
    if (thread < OWN) {
        below = smaller[thread];
        ordered[spread(below + atomicAdd(equals[below], 1u))] = key;
    }
    barrier();
}

// Counts four keys in their gaps. `later` is 1 if they follow the group's own keys in the input,
// and so lose ties to them. `quartiles` ends each quarter of `ordered`, and spares two probes.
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
        // A later SENTINEL wraps to 0. Like a key above the largest, it goes before no own key.
        if (probe[i] >= later && probe[i] <= quartiles.w) atomicAdd(gaps[gap[i]], 1u);
    }
}

// For each of the first OWN threads, the sum of the gaps up to and including its own.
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

    // Each quad is fetched a step ahead of its use.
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
    [[unroll]] for (uint i = 0; i < 4; i++) quartiles[i] = ordered[spread((i + 1) * OWN / 4 - 1)];
    for (; quad < end; quad += THREADS) {
        uvec4 others = ahead;
        ahead = load_quad(quad + THREADS, end);
        if (quad / (OWN / 4) != gl_WorkGroupID.x) count_in_gaps(others, uint(quad * 4 > first), quartiles);
    }
    barrier();

    uint before = thread + sum_gaps(thread);
    if (owner) keys[start + before] = ordered[spread(thread)];
#ifdef PAIRS
    if (owner) values[start + before] = carried[thread];
#endif
}
