// A Morton code for each instance, and its index as the value that the sort carries along.
// Needs nothing optional, but 256 threads in a workgroup.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x = 256) in;

#define PAIRS
#include "sort/sentinel.glsl"
#include "box.glsl"

// A shorter code is the top of the full one.
layout(binding = 1) uniform Code { uint bits; } code;
layout(binding = 2) readonly buffer Boxes { Stored boxes[]; };
layout(binding = 3) readonly buffer Scene { Stored scene; };
// Both have room for every thread, which pads them as sort/rank requires.
layout(binding = 4) writeonly buffer Unsorted { uint unsorted[]; };
layout(binding = 5) writeonly buffer UnsortedValues { uint unsorted_values[]; };

void main() {
    uint index = gl_GlobalInvocationID.x;
    uint key = SENTINEL;
    if (index < params.count) key = morton_key(unpack(boxes[index]), 0, unpack(scene)) >> (CODE_BITS - code.bits);
    unsorted[index] = key;
    unsorted_values[index] = index;
}
