// Finds the nearest instance along each ray, and counts the nodes that it tests. It is evidence for
// the oracle, and is never timed. The walk is depth first and needs no stack: a node's number
// spells its path.
#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require

#include "box.glsl"

layout(local_size_x = 64) in;

struct Ray {
    vec3 origin;
    vec3 reciprocal; // of the direction, which has no zero component
};

struct Hit {
    uint instance;
    uint visited;
};

layout(binding = 1) readonly buffer Nodes { Stored nodes[]; };
layout(binding = 2) readonly buffer Rays { Ray rays[]; };
layout(binding = 3) writeonly buffer Hits { Hit hits[]; };

// How far along the ray it enters the box, or FAR.
float entry(Ray ray, Box box) {
    if (box.low.x > box.high.x) return FAR;
    vec3 a = (box.low - ray.origin) * ray.reciprocal;
    vec3 b = (box.high - ray.origin) * ray.reciprocal;
    vec3 near = min(a, b);
    vec3 far = max(a, b);
    float enters = max(max(near.x, near.y), max(near.z, 0.0));
    return enters <= min(min(far.x, far.y), far.z) ? enters : FAR;
}

void main() {
    uint index = gl_GlobalInvocationID.x;
    if (index >= params.rays) return;
    Ray ray = rays[index];

    Hit hit = Hit(NONE, 0);
    float nearest = FAR;
    uint node = 1;
    do {
        Box box = unpack(nodes[node]);
        float reach = entry(ray, box);
        hit.visited++;
        if (reach < nearest && node < params.leaves) {
            node *= 2;
        } else {
            if (reach < nearest) {
                nearest = reach;
                hit.instance = box.instance;
            }
            // On to the right sibling of the nearest ancestor that has one, or back to the root.
            node++;
            node >>= findLSB(node);
        }
    } while (node != 1);
    hits[index] = hit;
}
