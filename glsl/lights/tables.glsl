// The engine's light tables, in world space. A point takes 12 words, and a spot takes 17.
#ifndef TABLES_GLSL
#define TABLES_GLSL

#include "light.glsl"

struct PointRow {
    vec3 position;
    float range;
    vec3 colour;
    float intensity;
    float source_radius;
    // What an engine keeps for shadows and the like. Unused here, but it sets the stride.
    uint reserved[3];
};

// The stride is an odd number of words, so no member can be a vector, which would need a larger alignment.
struct SpotRow {
    float position[3];
    float range;
    float colour[3];
    float intensity;
    float source_radius;
    uint reserved[3];
    float direction[3];
    float cosine;
    float inner_cosine;
};

layout(binding = 1) readonly buffer Points { PointRow points[]; };
layout(binding = 2) readonly buffer Spots { SpotRow spots[]; };

#define VECTOR(floats) vec3(floats[0], floats[1], floats[2])

// A light's *slot* is the index of its bit in the mask of visible lights. The points come first, in order of
// id, then the spots, and then the decals. An *entry* is an id plus SPOT_BIT or DECAL_BIT.
uint slot_of(uint entry) {
    return (entry & ID_MASK) + (entry >= DECAL_BIT ? grid.light_count : entry >= SPOT_BIT ? grid.point_count : 0);
}

uint entry_of(uint slot) {
    return slot < grid.point_count ? slot : (slot - grid.point_count) | SPOT_BIT;
}

// `view_point` and `view_spot` read a light from its table and transform it to view space. To use a different
// light record, rewrite these two functions.
Light view_point(uint id) {
    return point_light(id, view_position(points[id].position), points[id].range, points[id].source_radius);
}

Light view_spot(uint id) {
    return spot_light(id, view_position(VECTOR(spots[id].position)), spots[id].range, spots[id].source_radius,
                      view_direction(VECTOR(spots[id].direction)), spots[id].cosine);
}

Light view_light(uint entry) {
    if (entry < SPOT_BIT) return view_point(entry);
    return view_spot(entry & ID_MASK);
}

#endif
