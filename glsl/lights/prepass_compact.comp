#version 450
// The prepass for a visible list, dispatch 2 of 3. A single workgroup reads the mask `marks`, and writes to
// `places` how many bits are set before each word. That gives every visible light its position in order of type
// and id. The kernel also zeroes `marks` for the next frame.
#extension GL_GOOGLE_include_directive : require
#include "scan.glsl"

// Two words per thread cover the limit of 16,384 lights.
layout(local_size_x = 256) in;

layout(binding = 8) buffer Marks { uvec2 marks[SCAN_THREADS]; };
// For each word of `marks`: its bits, and the number of visible lights in earlier words.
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
