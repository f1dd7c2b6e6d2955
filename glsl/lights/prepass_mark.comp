#version 450
// The prepass for a visible list, dispatch 1 of 3. The list `visible` is in no particular order. Each thread
// takes one entry, and sets that light's bit in the mask `marks`.
#extension GL_GOOGLE_include_directive : require
#include "tables.glsl"

layout(local_size_x = 64) in;

layout(binding = 3) readonly buffer Visible {
    uint count;
    uint entries[];
} visible;
layout(binding = 8) buffer Marks { uint marks[]; };

void main() {
    if (gl_GlobalInvocationID.x >= visible.count) return;
    uint slot = slot_of(visible.entries[gl_GlobalInvocationID.x]);
    atomicOr(marks[slot / 32], 1u << (slot % 32));
}
