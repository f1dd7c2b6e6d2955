// Prepares the sort's input for scenes that sort pairs, with one thread per instance. It reads `boxes` and
// `scene`. It writes the instance's Morton code to `unsorted`, and the instance's index to `unsorted_values`.
//
// Needs 256 threads in a workgroup, and no optional feature.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x = 256) in;

#define PAIRS
#include "sort/sentinel.glsl"
#include "box.glsl"

// The length of the codes. A shorter code is the top bits of the full 30-bit code.
layout(binding = 1) uniform Code { uint bits; } code;
layout(binding = 2) readonly buffer Boxes { Stored boxes[]; };
layout(binding = 3) readonly buffer Scene { Stored scene; };
// Both buffers have an element for every thread. Threads past the count write the padding that sort/rank
// requires.
layout(binding = 4) writeonly buffer Unsorted { uint unsorted[]; };
layout(binding = 5) writeonly buffer UnsortedValues { uint unsorted_values[]; };

void main() {
    uint index = gl_GlobalInvocationID.x;
    uint key = SENTINEL;
    if (index < params.count) {
        key = morton_key(unpack(boxes[index]), 0, unpack(scene)) >> (CODE_BITS - code.bits);
    }
    unsorted[index] = key;
    unsorted_values[index] = index;
}
