// Builds a whole LBVH of up to 16,384 instances in a single workgroup. It reads `boxes`, and writes `keys` and
// `nodes`. It finds the scene's box, computes the Morton keys, sorts them, writes the leaves, and then computes
// the parents one level at a time.
//
// The variant chooses the sort, and the plain kernel does not sort at all. `unstable` is wrong on purpose.
//
// Needs 1,024 threads in a workgroup, 29 KiB of shared memory and the Vulkan memory model.
// @variant bitonic BITONIC=1
// @variant radix RADIX=1
// @variant unstable RADIX=1 UNSTABLE=1
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_memory_scope_semantics : require
#pragma use_vulkan_memory_model
#define MEMORY_MODEL
#extension GL_EXT_control_flow_attributes : require

#include "sort/group.glsl"
const uint SLOTS = THREADS;

#include "box.glsl"
#include "exchange.glsl"

layout(binding = 1) readonly buffer Boxes { Stored boxes[]; };
layout(binding = 2) GROUP_VISIBLE buffer Keys { uint keys[]; };
layout(binding = 3) GROUP_VISIBLE buffer Nodes { Stored nodes[]; };

#ifdef BITONIC
#include "sort/network.glsl"
#endif
#ifdef RADIX
#include "sort/lsd.glsl"
#endif

void main() {
    uint thread = gl_LocalInvocationIndex;

    Box scene = EMPTY;
    for (uint i = thread; i < params.count; i += THREADS) {
        scene = unite(scene, unpack(boxes[i]));
    }
    scene = unite_group(scene);

    for (uint i = thread; i < CAPACITY; i += THREADS) {
        keys[i] = i < params.count ? morton_key(unpack(boxes[i]), i, scene) : SENTINEL;
    }
    sync_group();

#ifdef BITONIC
    bitonic_sort();
#endif
#ifdef RADIX
    radix_sort(ALL_PASSES);
#endif

    for (uint i = thread; i < params.leaves; i += THREADS) {
        uint key = keys[i];
        bool filled = i < params.count && key != SENTINEL;
        nodes[params.leaves + i] = filled ? boxes[key & INDEX_MASK] : pack(EMPTY);
    }

    for (uint width = params.leaves / 2; width > 0; width /= 2) {
        sync_group();
        for (uint node = width + thread; node < 2 * width; node += THREADS) {
            nodes[node] = pack(unite(unpack(nodes[2 * node]), unpack(nodes[2 * node + 1])));
        }
    }
}
