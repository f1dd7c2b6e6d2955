#version 450
// Z3, first of three: a thread for each light in the tables moves its bound to view space.
// Needs no optional feature.
#extension GL_GOOGLE_include_directive : require
#include "tables.glsl"

layout(local_size_x = 64) in;

layout(binding = 3) readonly buffer Visible { uint visible[]; };
// By slot. A hidden light's radius is negative.
layout(binding = 4) writeonly buffer Bounds { vec4 bounds[]; };
// The depth and radius again, packed closer for the sort, which reads them many times.
layout(binding = 5) writeonly buffer Depths { vec2 depths[]; };

void main() {
    uint slot = gl_GlobalInvocationID.x;
    if (slot >= grid.light_count) return;
    uint shown = visible[slot / 32] >> slot % 32 & 1;
    vec4 bound = view_light(entry_of(slot)).bound;
    if (shown == 0) bound.w = -1.0;
    bounds[slot] = bound;
    depths[slot] = bound.zw;
}
