#version 450
// UE, dispatch 1 of 2: builds a linked list of lights for each cell, in `heads` and `links`, with one thread
// per cell. The thread tests each of the prepass's lights against the cell's axis-aligned box in view space:
// first the sphere of the light's reach, and for a spot also the cone plane. Each hit takes a link from one
// global counter, and becomes the head of the cell's list.
//
// Written from a description of Unreal Engine 5.4's light grid.
#extension GL_GOOGLE_include_directive : require
#include "cell.glsl"
#include "format_a.glsl"
#include "sorted.glsl"

layout(local_size_x = 4, local_size_y = 4, local_size_z = 4) in;

const uint NO_LINK = 0xFFFFFFFFu;

// The allocation counter of Format A's list, which this kernel zeroes for linked_compact.
layout(binding = 7) writeonly buffer Counter { uint counter; };
layout(binding = 8) buffer Heads { uint heads[]; };
layout(binding = 9) buffer Links {
    // The number of links requested. It keeps counting past the end of `items`.
    uint count;
    // Each link has a light's entry, and the index of the cell's previous link.
    uvec2 items[];
} links;

void append(uint cell, uint entry) {
    uint link = atomicAdd(links.count, 1);
    if (link < uint(links.items.length())) {
        links.items[link] = uvec2(entry, atomicExchange(heads[cell], link));
    }
}

bool touches_box(vec3 least, vec3 greatest, vec3 apex, float reach) {
    vec3 outside = apex - clamp(apex, least, greatest);
    return dot(outside, outside) < reach * reach;
}

bool box_passes_cone_plane(vec3 centre, vec3 extent, Light spot) {
    vec3 normal = cone_plane_normal(centre, spot);
    return dot(centre - spot.apex, normal) - dot(extent, abs(normal)) <= spot.source_radius;
}

void main() {
    uvec3 at = gl_GlobalInvocationID;
    if (any(greaterThanEqual(at, grid.size))) return;
    uint index = cell_index(at);
    if (index == 0) counter = 0;
    heads[index] = NO_LINK;

    Cell cell = cell_at(at);
    vec3 least = vec3(min(cell.low * spread_at(cell.near), cell.low * spread_at(cell.far)), cell.near);
    vec3 greatest = vec3(max(cell.high * spread_at(cell.near), cell.high * spread_at(cell.far)), cell.far);
    vec3 centre = 0.5 * (least + greatest);
    vec3 extent = 0.5 * (greatest - least);
    // The last slice is unbounded and has no box, so its cells use the planes test.
    bool unbounded = at.z == last_slice();

    for (uint i = 0, taken = 0; i < sorted.point_count && taken < CAP; i++) {
        vec4 sphere = lights[i].bound;
        if (unbounded ? passes_planes(cell, sphere) : touches_box(least, greatest, sphere.xyz, sphere.w)) {
            append(index, lights[i].entry);
            taken++;
        }
    }
    for (uint i = sorted.point_count, taken = 0; i < sorted.count && taken < CAP; i++) {
        if (unbounded ? passes_planes(cell, lights[i].bound)
                      : touches_box(least, greatest, lights[i].apex, lights[i].reach) &&
                            box_passes_cone_plane(centre, extent, lights[i])) {
            append(index, lights[i].entry);
            taken++;
        }
    }
}
