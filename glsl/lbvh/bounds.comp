// The first half of the scene-box reduce: one box for each workgroup's instances, however many those are.
// lbvh/keys does the second half, or a second dispatch of one workgroup, so there are no atomics and nothing to clear.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require

const uint THREADS = 256;
const uint SLOTS = THREADS;
layout(local_size_x = THREADS) in;

#include "box.glsl"
#include "exchange.glsl"

layout(binding = 1) readonly buffer Boxes { Stored boxes[]; };
layout(binding = 2) writeonly buffer Parts { Stored parts[]; };

void main() {
    Box own = EMPTY;
    for (uint index = gl_GlobalInvocationID.x; index < params.count; index += gl_NumWorkGroups.x * THREADS) {
        own = unite(own, unpack(boxes[index]));
    }
    Box part = unite_group(own);
    if (gl_LocalInvocationIndex == 0) parts[gl_WorkGroupID.x] = pack(part);
}
