#version 450
// A3, first of two: a workgroup per light sets its bit in every coarse cell that its box touches.
#extension GL_GOOGLE_include_directive : require
#include "coarse.glsl"
#include "sorted.glsl"

layout(local_size_x = 64) in;

void main() {
    uint index = gl_WorkGroupID.x;
    if (index >= sorted.count) return;
    uvec2 box = sorted.boxes[index];
    if (box_size(box).z == 0) return;
    uvec3 first = unpack_corner(box.x) / COARSE_SIDE;
    uvec3 size = unpack_corner(box.y) / COARSE_SIDE - first + 1;
    for (uint place = gl_LocalInvocationIndex; place < size.x * size.y * size.z; place += gl_WorkGroupSize.x) {
        atomicOr(coarse[coarse_start(first + box_offset(size, place)) + index / 64][index / 32 % 2], 1u << index % 32);
    }
}
