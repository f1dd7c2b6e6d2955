// Sorts up to 16,384 keys with a bitonic network, in a single workgroup. It copies `unsorted` to `keys`, pads
// `keys` to 16,384 with SENTINEL, and sorts `keys` in place.
//
// Needs 1,024 threads in a workgroup, and the Vulkan memory model.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_memory_scope_semantics : require
#pragma use_vulkan_memory_model
#define MEMORY_MODEL

#include "group.glsl"
#include "params.glsl"

layout(binding = 1) readonly buffer Unsorted { uint unsorted[]; };
layout(binding = 2) GROUP_VISIBLE buffer Keys { uint keys[]; };

#include "network.glsl"

void main() {
    for (uint i = gl_LocalInvocationIndex; i < CAPACITY; i += THREADS) {
        keys[i] = i < params.count ? unsorted[i] : SENTINEL;
    }
    sync_group();
    bitonic_sort();
}
