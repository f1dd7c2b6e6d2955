// Traces `rays` through the tree, with one thread per ray. It writes to `hits` the nearest instance along each
// ray, and the number of nodes tested. The oracle uses this to check the tree, and it is never timed.
//
// The traversal is depth first. It needs no stack, because the bits of a node's number are its path from the
// root.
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

// The distance along the ray at which the ray enters the box, or FAR if it misses.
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
            // Go to the right sibling of this node, or of the nearest ancestor that has a right sibling. If
            // there is none, this ends at the root.
            node++;
            node >>= findLSB(node);
        }
    } while (node != 1);
    hits[index] = hit;
}
