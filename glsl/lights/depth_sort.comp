#version 450
// The depth sort of Z1 and Z2. It reads the prepass's lights, writes Format B's `order` and `ranked`, and
// empties `bins`. A single workgroup finds the depth range of the bins, and then sorts up to 4,096 keys with a
// bitonic network in shared memory. Needs no optional feature.
//
// For more lights, the variant `runs` has each workgroup sort 4,096 keys into `runs`, and depth_merge merges
// them.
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

// Returns the depth range that the bins cover. It borrows `keys[0]` for the maximum, because `keys` already
// takes all the shared memory that Vulkan guarantees.
float find_range(uint total) {
    if (gl_LocalInvocationIndex == 0) keys[0] = 0;
    float farthest = 0.0;
    for (uint i = gl_LocalInvocationIndex; i < total; i += THREADS) {
        farthest = max(farthest, lights[i].bound.z + lights[i].bound.w);
    }
    barrier();
    // Positive floats compare in the same order as their bits, so an integer atomicMax works.
    if (farthest > 0.0) atomicMax(keys[0], floatBitsToUint(farthest));
    barrier();
    float range = bins_range(uintBitsToFloat(keys[0]));
    // Every thread must have read the maximum before `keys[0]` is overwritten with a key.
    barrier();
    return range;
}

// Sorts the first `size` keys with a bitonic network. `size` must be a power of two.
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
    // Read the count before any loop. Mesa 22's lavapipe loses a value that is first loaded inside a loop that
    // lanes leave at different times.
    uint total = sorted.count;
    float range = find_range(total);
    if (gl_WorkGroupID.x == 0) {
        for (uint bin = thread; bin < BINS; bin += THREADS) {
            bins[bin] = EMPTY_BIN;
        }
        if (thread == 0) {
            order.count = total;
            order.words = (total + 31) / 32;
            order.range = range;
        }
    }

    uint first = gl_WorkGroupID.x * RUN;
    uint count = min(total - min(first, total), RUN);
    uint size = count > 1 ? 2u << findMSB(count - 1) : count;
    for (uint i = thread; i < count; i += THREADS) {
        keys[i] = depth_key(lights[first + i].bound, range, first + i);
    }
    for (uint i = count + thread; i < size; i += THREADS) {
        keys[i] = 0xFFFFFFFFu;
    }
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
