// The engine's light tables, in world space: 12 words a point and 17 a spot.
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

// An odd number of words, so no member can be a vector.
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

// A slot is a light's bit in the mask of visible lights: the points by id, then the spots, and then the decals.
uint slot_of(uint entry) {
    return (entry & ID_MASK) + (entry >= DECAL_BIT ? grid.light_count : entry >= SPOT_BIT ? grid.point_count : 0);
}

uint entry_of(uint slot) {
    return slot < grid.point_count ? slot : (slot - grid.point_count) | SPOT_BIT;
}

// These read a light and move it to view space.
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
