#version 450
// Z3, dispatch 2 of 3: sorts the visible lights by depth. It reads `bounds` and `depths` from mask_bounds. It
// writes Format B's `order`, and `ranked` and `spans` for mask_tiles.
//
// Every light has a distinct sort key, so a light's rank is the number of smaller keys. A workgroup ranks
// RANKS_PER_GROUP lights: it computes the keys of all the lights, a batch at a time in shared memory, and
// compares them with its own lights' keys. That is quadratic work, but it spreads over the whole device and has
// no dependent steps, whereas a sorting network would run in a single workgroup. Needs no optional feature.
#extension GL_GOOGLE_include_directive : require
#include "format_b.glsl"

// How many threads share the counting for one light.
const uint THREADS_PER_LIGHT = 16;
const uint THREADS = RANKS_PER_GROUP * THREADS_PER_LIGHT;
// How many keys each thread computes and puts in shared memory per batch.
const uint KEYS_PER_THREAD = 8;
// The key of a hidden light. It is not smaller than any key, so it never counts towards a rank.
const uint NO_KEY = 0xFFFFFFFFu;

layout(local_size_x = THREADS) in;

layout(binding = 4) readonly buffer Bounds { vec4 bounds[]; };
layout(binding = 5) readonly buffer Depths { vec2 depths[]; };
layout(binding = 8) writeonly buffer Order { ORDER_MEMBERS } order;
// Indexed by rank: `ranked` has the light's sphere. `spans` has the first depth bin that the sphere touches in
// the low 16 bits, and one past its last bin in the high 16 bits.
layout(binding = 11) writeonly buffer Ranked { vec4 ranked[]; };
layout(binding = 12) writeonly buffer Spans { uint spans[]; };

shared uvec4 keys[THREADS * KEYS_PER_THREAD / 4];
shared uint ranks[RANKS_PER_GROUP];
shared uint farthest_bits;
shared uint visible_count;

// The depth and radius of the light in a slot. A slot past the last light reads as hidden. The load has no
// branch around it, so that several loads can be in flight.
vec2 depth_of(uint slot) {
    vec2 depth = depths[min(slot, grid.light_count - 1)];
    return slot < grid.light_count ? depth : vec2(0.0, -1.0);
}

uint key_of(vec2 depth, float range, uint slot) {
    return depth.y >= 0.0 ? depth_key(vec4(0.0, 0.0, depth), range, slot) : NO_KEY;
}

// Returns the depth range that the bins cover. Every workgroup computes the range for itself, which is faster
// than another dispatch. Workgroup 0 also counts the visible lights.
float find_range() {
    float farthest = 0.0;
    uint count = 0;
    for (uint first = 0; first < grid.light_count; first += THREADS * KEYS_PER_THREAD) {
        for (uint i = 0; i < KEYS_PER_THREAD; i++) {
            vec2 depth = depth_of(first + i * THREADS + gl_LocalInvocationIndex);
            farthest = max(farthest, depth.y >= 0.0 ? depth.x + depth.y : 0.0);
            count += depth.y >= 0.0 ? 1 : 0;
        }
    }
    // Positive floats compare in the same order as their bits, so an integer atomicMax works.
    if (farthest > 0.0) atomicMax(farthest_bits, floatBitsToUint(farthest));
    if (gl_WorkGroupID.x == 0) atomicAdd(visible_count, count);
    barrier();
    return bins_range(uintBitsToFloat(farthest_bits));
}

// Counts the keys that are smaller than `key`, among this thread's share of all the keys.
uint count_smaller(uint key, float range) {
    uint thread = gl_LocalInvocationIndex;
    uint smaller = 0;
    for (uint first = 0; first < grid.light_count; first += THREADS * KEYS_PER_THREAD) {
        // In each iteration, every thread computes four keys and stores them as one vector.
        uint rounds = min(KEYS_PER_THREAD / 4, (grid.light_count - first + 4 * THREADS - 1) / (4 * THREADS));
        for (uint round = 0; round < rounds; round++) {
            uvec4 made;
            for (uint i = 0; i < 4; i++) {
                uint slot = first + (4 * round + i) * THREADS + thread;
                made[i] = key_of(depth_of(slot), range, slot);
            }
            keys[round * THREADS + thread] = made;
        }
        barrier();
        for (uint round = 0; round < rounds; round++) {
            for (uint i = 0; i < RANKS_PER_GROUP; i++) {
                uvec4 less =
                    uvec4(lessThan(keys[round * THREADS + i * THREADS_PER_LIGHT + thread / RANKS_PER_GROUP], uvec4(key)));
                smaller += less.x + less.y + less.z + less.w;
            }
        }
        barrier();
    }
    return smaller;
}

void main() {
    uint thread = gl_LocalInvocationIndex;
    uint slot = gl_WorkGroupID.x * RANKS_PER_GROUP + thread % RANKS_PER_GROUP;
    if (thread < RANKS_PER_GROUP) ranks[thread] = 0;
    if (thread == 0) {
        farthest_bits = 0;
        visible_count = 0;
    }
    barrier();
    vec4 bound = slot < grid.light_count ? bounds[slot] : vec4(-1.0);
    float range = find_range();
    if (gl_GlobalInvocationID.x == 0) {
        order.count = visible_count;
        order.words = (visible_count + 31) / 32;
        order.range = range;
    }
    atomicAdd(ranks[thread % RANKS_PER_GROUP], count_smaller(key_of(bound.zw, range, slot), range));
    barrier();
    if (thread < RANKS_PER_GROUP && bound.w >= 0.0) {
        uint rank = ranks[thread];
        uvec2 span = bin_span(bound, range);
        order.entries[rank] = slot < grid.point_count ? slot : (slot - grid.point_count) | SPOT_BIT;
        ranked[rank] = bound;
        spans[rank] = span.x | (span.y << 16);
    }
}
