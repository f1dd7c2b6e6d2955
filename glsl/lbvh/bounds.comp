// The first half of the scene-box reduce: one box for each workgroup's instances. lbvh/keys does
// the second half, so there are no atomics and nothing to clear. With `long` a workgroup takes
// any number of boxes, so a second dispatch of one workgroup can finish the reduce.
// @variant long LONG=1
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
    uint index = gl_GlobalInvocationID.x;
#ifdef LONG
    Box own = EMPTY;
    for (; index < params.count; index += gl_NumWorkGroups.x * THREADS) own = unite(own, unpack(boxes[index]));
    Box part = unite_group(own);
#else
    Box part = unite_group(index < params.count ? unpack(boxes[index]) : EMPTY);
#endif
    if (gl_LocalInvocationIndex == 0) parts[gl_WorkGroupID.x] = pack(part);
}
