// Sorts up to 16,384 keys with the radix sort of lsd.glsl, in a single workgroup. It copies `unsorted` to
// `keys`, padded with SENTINEL, and leaves the result in the first half of `keys`. If `params.trace` is set, it
// also records each step in `scans` and `moves`, for the CPU to replay.
//
// The prefix sum is Hillis-Steele, unless the variant names another method. The variant `unstable` is wrong on
// purpose: see `owned` in lsd.glsl.
//
// Needs 1,024 threads in a workgroup. The variant `subgroup` also needs subgroup arithmetic, at any subgroup
// size.
// @variant blelloch BLELLOCH=1
// @variant subgroup SUBGROUP=1
// @variant serial SERIAL=1
// @variant unstable UNSTABLE=1
#version 450
#extension GL_GOOGLE_include_directive : require
#ifdef SUBGROUP
#extension GL_KHR_shader_subgroup_arithmetic : require
#endif

#include "group.glsl"
#include "params.glsl"

layout(binding = 1) readonly buffer Unsorted { uint unsorted[]; };
layout(binding = 2) GROUP_VISIBLE buffer Keys { uint keys[]; };
// By pass, bucket and thread: the result of the scan.
layout(binding = 3) buffer Scans { uint scans[]; };
// By pass and position: the key there, its thread, the start of its bucket and its destination.
layout(binding = 4) buffer Moves { uvec4 moves[]; };

void trace_scan(uint index, uint value) {
    if (params.trace != 0) scans[index] = value;
}

void trace_move(uint pass, uint source, uvec4 record) {
    if (params.trace != 0) moves[pass * CAPACITY + source] = record;
}

#define TRACEABLE
#include "lsd.glsl"

void main() {
    for (uint i = gl_LocalInvocationIndex; i < CAPACITY; i += THREADS) {
        keys[half_with(params.passes) + i] = i < params.count ? unsorted[i] : SENTINEL;
    }
    sync_group();
    radix_sort(params.passes);
}
