// Deferred shading of a level ground plane, with lights from the world-space tables. Shared by shade_lists and
// shade_tiles.
#ifndef SHADE_GLSL
#define SHADE_GLSL

#include "tables.glsl"

// The G-buffer, in rows from the bottom: each pixel's depth, or 0 for sky.
layout(binding = 13) readonly buffer Depths { float depths[]; };
// Each pixel is four 16-bit floats.
layout(binding = 14) writeonly buffer Image { uvec2 image[]; };

uint pixel_index(uvec2 pixel) {
    return pixel.x + pixel.y * grid.resolution.x;
}

// The position of the surface that a pixel shows, relative to the eye and along the world's axes.
vec3 surface_point(uvec2 pixel, float depth) {
    vec2 on_screen = grid.first_edge + (vec2(pixel) + 0.5) / float(grid.tile) * grid.edge_step;
    return spread_at(depth) * (on_screen.x * grid.right + on_screen.y * grid.up) + depth * grid.forward;
}

// Returns the unit direction from `point` to a light in xyz, and the light's diffuse strength in w. The
// strength falls to zero at the light's reach.
vec4 incoming(vec3 point, vec3 position, float reach) {
    vec3 offset = position - grid.eye - point;
    float squared = max(dot(offset, offset), LEAST_SQUARED_DISTANCE);
    vec3 towards = offset * inversesqrt(squared);
    float window = squared < reach * reach ? 1.0 - squared / (reach * reach) : 0.0;
    return vec4(towards, window * window * max(towards.y, 0.0));
}

vec3 shade_point(vec3 point, uint id) {
    PointRow light = points[id];
    return light.colour * (light.intensity * incoming(point, light.position, light.range + light.source_radius).w);
}

vec3 shade_spot(vec3 point, uint id) {
    vec4 light = incoming(point, VECTOR(spots[id].position), spots[id].range + spots[id].source_radius);
    float cosine = -dot(light.xyz, VECTOR(spots[id].direction));
    float in_cone = clamp((cosine - spots[id].cosine) / (spots[id].inner_cosine - spots[id].cosine), 0.0, 1.0);
    return VECTOR(spots[id].colour) * (spots[id].intensity * light.w * in_cone * in_cone);
}

void store_pixel(uvec2 pixel, vec3 colour) {
    image[pixel_index(pixel)] = uvec2(packHalf2x16(colour.rg), packHalf2x16(vec2(colour.b, 1.0)));
}

#endif
