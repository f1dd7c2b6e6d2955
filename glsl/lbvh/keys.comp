// Writes a Morton key for each instance of `boxes` to `unsorted`, with one thread per instance. Every workgroup
// first finds the scene's box for itself, by uniting `parts`, which costs less than another dispatch. The parts
// come from lbvh/bounds, or in a small scene are the instances' own boxes.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require

const uint THREADS = 256;
const uint SLOTS = THREADS;
layout(local_size_x = THREADS) in;

#include "sort/sentinel.glsl"
#include "box.glsl"
#include "exchange.glsl"

layout(binding = 1) readonly buffer Boxes { Stored boxes[]; };
layout(binding = 2) readonly buffer Parts { Stored parts[]; };
// This buffer has an element for every thread. Threads past the count write the padding that sort/rank
// requires.
layout(binding = 3) writeonly buffer Unsorted { uint unsorted[]; };

void main() {
    uint index = gl_GlobalInvocationID.x;
    Box box = index < params.count ? unpack(boxes[index]) : EMPTY;

    Box scene = EMPTY;
    for (uint i = gl_LocalInvocationIndex; i < params.parts; i += THREADS) {
        scene = unite(scene, unpack(parts[i]));
    }
    scene = unite_group(scene);

    unsorted[index] = index < params.count ? morton_key(box, index, scene) : SENTINEL;
}
