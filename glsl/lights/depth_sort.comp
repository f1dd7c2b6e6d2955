#version 450
// Format B's depth sort: one workgroup finds the bins' range, empties the bins, and sorts up to
// 4,096 keys with a bitonic network in shared memory. Needs no optional feature.
//
// For more lights, `runs` has each workgroup sort 4,096 of them, and `depth_merge` joins the runs.
// @variant runs RUNS=1
#extension GL_GOOGLE_include_directive : require
#include "ranked.glsl"

const uint THREADS = 256;

layout(local_size_x = THREADS) in;

layout(binding = 8) writeonly buffer Order { ORDER_MEMBERS } order;
layout(binding = 9) writeonly buffer Bins { uvec2 bins[BINS]; };
#ifdef RUNS
layout(binding = 12) writeonly buffer Runs { uint runs[]; };
#else
layout(binding = 11) writeonly buffer Ranks { Ranked ranked[]; };
#endif

shared uint keys[RUN];

// Borrows the first key, since the keys take all the shared memory that every device has.
float find_range(uint total) {
    if (gl_LocalInvocationIndex == 0) keys[0] = 0;
    float farthest = 0.0;
    for (uint i = gl_LocalInvocationIndex; i < total; i += THREADS) {
        farthest = max(farthest, lights[i].bound.z + lights[i].bound.w);
    }
    barrier();
    // Positive floats order as their bits do.
    if (farthest > 0.0) atomicMax(keys[0], floatBitsToUint(farthest));
    barrier();
    float range = bins_range(uintBitsToFloat(keys[0]));
    barrier();
    return range;
}

// `size` is a power of two.
void sort_keys(uint size) {
    for (uint merged = 2; merged <= size; merged *= 2) {
        for (uint stride = merged / 2; stride > 0; stride /= 2) {
            barrier();
            for (uint pair = gl_LocalInvocationIndex; pair < size / 2; pair += THREADS) {
                uint low = 2 * pair - (pair & (stride - 1));
                uint a = keys[low];
                uint b = keys[low + stride];
                bool ascending = (low & merged) == 0;
                keys[low] = ascending ? min(a, b) : max(a, b);
                keys[low + stride] = ascending ? max(a, b) : min(a, b);
            }
        }
    }
    barrier();
}

void main() {
    uint thread = gl_LocalInvocationIndex;
    // Read before any loop: Mesa 22's lavapipe loses a value first loaded in a loop that lanes leave at different times.
    uint total = sorted.count;
    float range = find_range(total);
    if (gl_WorkGroupID.x == 0) {
        for (uint bin = thread; bin < BINS; bin += THREADS) bins[bin] = EMPTY_BIN;
        if (thread == 0) {
            order.count = total;
            order.words = (total + 31) / 32;
            order.range = range;
        }
    }

    uint first = gl_WorkGroupID.x * RUN;
    uint count = min(total - min(first, total), RUN);
    uint size = count > 1 ? 2u << findMSB(count - 1) : count;
    for (uint i = thread; i < count; i += THREADS) keys[i] = depth_key(lights[first + i].bound, range, first + i);
    for (uint i = count + thread; i < size; i += THREADS) keys[i] = 0xFFFFFFFFu;
    sort_keys(size);
    for (uint i = thread; i < count; i += THREADS) {
#ifdef RUNS
        runs[first + i] = keys[i];
#else
        uint index = keys[i] & INDEX_MASK;
        ranked[i] = ranked_light(index, range);
        order.entries[i] = lights[index].entry;
#endif
    }
}
