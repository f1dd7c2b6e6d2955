// A Morton key for each instance. Every workgroup first unites `parts` into the scene's box for
// itself, which costs less than another dispatch. In a small scene the parts are the instances.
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
// Has room for every thread, which pads it as sort/rank requires.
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
