#version 450
// Z3, second of three: the depth sort, by counting. Keys are distinct, so a light's rank is the
// number of smaller keys. That is quadratic work, but it spreads over the whole device with no
// dependent steps, where a sorting network runs on one workgroup. Needs no optional feature.
#extension GL_GOOGLE_include_directive : require
#include "format_b.glsl"

// This many threads share the counting for each light.
const uint PARTS = 16;
const uint THREADS = RANKS_PER_GROUP * PARTS;
// The keys that each thread makes and stages at a time.
const uint BATCH = 8;
const uint NO_KEY = 0xFFFFFFFFu;

layout(local_size_x = THREADS) in;

layout(binding = 4) readonly buffer Bounds { vec4 bounds[]; };
layout(binding = 5) readonly buffer Depths { vec2 depths[]; };
layout(binding = 8) writeonly buffer Order { ORDER_MEMBERS } order;
// By rank: the bound, and its first bin with the one after its last in the high half.
layout(binding = 11) writeonly buffer Ranked { vec4 ranked[]; };
layout(binding = 12) writeonly buffer Spans { uint spans[]; };

shared uvec4 keys[THREADS * BATCH / 4];
shared uint ranks[RANKS_PER_GROUP];
shared uint farthest_bits;
shared uint visible_count;

// The depth and radius of a slot, which may lie past the last. The load itself is unconditional,
// so that several can be in flight.
vec2 depth_of(uint slot) {
    vec2 depth = depths[min(slot, grid.light_count - 1)];
    return slot < grid.light_count ? depth : vec2(0.0, -1.0);
}

uint key_of(vec2 depth, float range, uint slot) {
    return depth.y >= 0.0 ? depth_key(vec4(0.0, 0.0, depth), range, slot) : NO_KEY;
}

// Every workgroup finds the range for itself, which is quicker than another dispatch.
float find_range() {
    float farthest = 0.0;
    uint count = 0;
    for (uint first = 0; first < grid.light_count; first += THREADS * BATCH) {
        for (uint i = 0; i < BATCH; i++) {
            vec2 depth = depth_of(first + i * THREADS + gl_LocalInvocationIndex);
            farthest = max(farthest, depth.y >= 0.0 ? depth.x + depth.y : 0.0);
            count += depth.y >= 0.0 ? 1 : 0;
        }
    }
    // Positive floats order as their bits do.
    if (farthest > 0.0) atomicMax(farthest_bits, floatBitsToUint(farthest));
    if (gl_WorkGroupID.x == 0) atomicAdd(visible_count, count);
    barrier();
    return bins_range(uintBitsToFloat(farthest_bits));
}

// This thread's share of the keys that are smaller than `key`.
uint count_smaller(uint key, float range) {
    uint thread = gl_LocalInvocationIndex;
    uint smaller = 0;
    for (uint first = 0; first < grid.light_count; first += THREADS * BATCH) {
        // Each round of the workgroup stages four keys a thread.
        uint rounds = min(BATCH / 4, (grid.light_count - first + 4 * THREADS - 1) / (4 * THREADS));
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
                uvec4 less = uvec4(lessThan(keys[round * THREADS + i * PARTS + thread / RANKS_PER_GROUP], uvec4(key)));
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
        spans[rank] = span.x | span.y << 16;
    }
}
