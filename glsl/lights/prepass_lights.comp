#version 450
// Prepass, last of three: reads each visible light once, and writes its view-space record and its
// box of cells at its sorted place.
#extension GL_GOOGLE_include_directive : require
#include "prepass.glsl"

layout(local_size_x = 64) in;

layout(binding = 9) readonly buffer Places { uvec2 places[]; };

void main() {
    uint slot = gl_GlobalInvocationID.x;
    uvec2 place = places[slot / 32];
    prepare(slot, place.x, place.y);
}
