// The first step of finding the scene's bounding box. Each workgroup unites its share of `boxes`, and writes
// the result to `parts`. Any number of workgroups gives the right result.
//
// The parts are then united either by lbvh/keys, or by a second dispatch of this kernel with a single
// workgroup. So there are no atomics, and nothing needs clearing.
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
