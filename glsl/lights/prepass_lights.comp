#version 450
// The prepass for a visible list, dispatch 3 of 3, with one thread for each light of the tables. If the light
// is visible, the thread writes its view-space record and its box of cells, at the position that `places`
// gives.
#extension GL_GOOGLE_include_directive : require
#include "prepass.glsl"

layout(local_size_x = 64) in;

layout(binding = 9) readonly buffer Places { uvec2 places[]; };

void main() {
    uint slot = gl_GlobalInvocationID.x;
    uvec2 place = places[slot / 32];
    prepare(slot, place.x, place.y);
}
