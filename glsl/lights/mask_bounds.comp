#version 450
// Z3, dispatch 1 of 3: computes each light's bounding sphere in view space, with one thread per light. It reads
// the light tables and the `visible` mask, and writes `bounds` and `depths`. Needs no optional feature.
#extension GL_GOOGLE_include_directive : require
#include "tables.glsl"

layout(local_size_x = 64) in;

layout(binding = 3) readonly buffer Visible { uint visible[]; };
// Each light's sphere, indexed by slot (see `slot_of`). A hidden light gets a negative radius.
layout(binding = 4) writeonly buffer Bounds { vec4 bounds[]; };
// A compact copy of each sphere's depth and radius, which mask_rank reads many times.
layout(binding = 5) writeonly buffer Depths { vec2 depths[]; };

void main() {
    uint slot = gl_GlobalInvocationID.x;
    if (slot >= grid.light_count) return;
    uint shown = (visible[slot / 32] >> (slot % 32)) & 1;
    vec4 bound = view_light(entry_of(slot)).bound;
    if (shown == 0) bound.w = -1.0;
    bounds[slot] = bound;
    depths[slot] = bound.zw;
}
