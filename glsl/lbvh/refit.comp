// Writes the tree's `nodes` from the bottom up. Each thread writes one leaf, with the box of the instance that
// the sorted `keys` name. The workgroup then computes all the nodes above its 256 leaves, up to their common
// ancestor.
//
// The variant `top` starts from those ancestors instead of from the leaves, and is dispatched repeatedly until
// it has written the root. With PAIRS, `keys` holds the sort's values, which are plain instance indices.
// @variant top TOP=1
// @variant pairs PAIRS=1
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require

const uint THREADS = 256;
const uint SLOTS = 2 * THREADS;
layout(local_size_x = THREADS) in;

#include "box.glsl"
#include "exchange.glsl"

layout(binding = 1) buffer Nodes { Stored nodes[]; };
#ifndef TOP
layout(binding = 2) readonly buffer Boxes { Stored boxes[]; };
layout(binding = 3) readonly buffer Keys { uint keys[]; };
#endif

void main() {
    uint thread = gl_LocalInvocationIndex;
    uint index = gl_GlobalInvocationID.x;

#ifdef TOP
    uint width = params.leaves / THREADS;
    Box box = index < width ? unpack(nodes[width + index]) : EMPTY;
#else
    uint width = params.leaves;
    Box box = index < params.count ? unpack(boxes[keys[index] & INDEX_MASK]) : EMPTY;
    if (index < width) nodes[width + index] = pack(box);
#endif

    // The workgroup builds its subtree in shared memory, where the nodes are numbered from 1, as in the whole
    // tree.
    uint span = min(width, THREADS);
    publish(span + thread, box);
    barrier();
    [[unroll]] for (uint level = THREADS / 2; level > 0; level /= 2) {
        uint slot = level + thread;
        if (thread < level && level < span) {
            publish(slot, unite(published(2 * slot), published(2 * slot + 1)));
        }
        barrier();
    }

    // Thread i copies node i of the subtree to its place in the whole tree. The highest set bit of i is its
    // depth.
    if (thread > 0 && thread < span) {
        uint root = width / span + gl_WorkGroupID.x;
        nodes[((root - 1) << findMSB(thread)) + thread] = pack(published(thread));
    }
}
