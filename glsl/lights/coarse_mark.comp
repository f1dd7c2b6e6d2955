#version 450
// A3, dispatch 1 of 2. Each workgroup takes one of the prepass's lights, and sets that light's bit in the mask
// of every coarse cell that the light's box touches. The threads divide those coarse cells among themselves.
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
        atomicOr(coarse[coarse_start(first + box_offset(size, place)) + index / 64][index / 32 % 2], 1u << (index % 32));
    }
}
