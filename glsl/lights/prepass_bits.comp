#version 450
// The whole prepass in one dispatch, for a visible set that arrives as a mask. Each thread takes one light of
// the tables. Every workgroup takes the prefix sum of the whole mask for itself, which costs less than waiting
// for another dispatch to do so.
#extension GL_GOOGLE_include_directive : require
#include "prepass.glsl"
#include "scan.glsl"

layout(local_size_x = 256) in;

// Two words per thread cover the limit of 16,384 lights.
layout(binding = 3) readonly buffer Visible { uvec2 visible[SCAN_THREADS]; };

shared uint pair_starts[SCAN_THREADS];

void main() {
    uint slot = gl_GlobalInvocationID.x;
    uvec2 own = visible[slot / 64];
    uvec2 counts = uvec2(bitCount(visible[gl_LocalInvocationIndex]));
    pair_starts[gl_LocalInvocationIndex] = workgroup_scan(counts.x + counts.y).x;
    barrier();
    bool second = slot % 64 >= 32;
    prepare(slot, second ? own.y : own.x, pair_starts[slot / 64] + (second ? bitCount(own.x) : 0));
}
