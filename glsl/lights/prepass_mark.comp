#version 450
// Prepass, first of three: each entry of the shuffled visible list sets its light's bit.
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
    atomicOr(marks[slot / 32], 1u << slot % 32);
}
