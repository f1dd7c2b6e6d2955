#version 450
// Prepass, second of three: one workgroup counts the marks before each word, which gives every
// visible light its place in order of type and id. It clears the marks for the next frame.
#extension GL_GOOGLE_include_directive : require
#include "scan.glsl"

// Two words a thread cover the limit of 16,384 lights.
layout(local_size_x = 256) in;

layout(binding = 8) buffer Marks { uvec2 marks[SCAN_THREADS]; };
// For each word of marks: its bits, and the visible lights before it.
layout(binding = 9) writeonly buffer Places { uvec2 places[2 * SCAN_THREADS]; };

void main() {
    uint thread = gl_LocalInvocationIndex;
    uvec2 bits = marks[thread];
    marks[thread] = uvec2(0);
    uvec2 counts = uvec2(bitCount(bits));
    uint before = workgroup_scan(counts.x + counts.y).x;
    places[2 * thread] = uvec2(bits.x, before);
    places[2 * thread + 1] = uvec2(bits.y, before + counts.x);
}
