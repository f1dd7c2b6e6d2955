#version 450
// Shades an image from Format B, with one thread per pixel. The pixel's depth bin gives a range of ranks. The
// thread adds up the lights whose bits are set in that range of its tile's mask, and writes `image`. It stops
// after `budget` lights. Ranks ascend with depth, so the lights that are left out are the farthest.
#extension GL_GOOGLE_include_directive : require
#include "format_b.glsl"
#include "shade.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 8) readonly buffer Order { ORDER_MEMBERS } order;
layout(binding = 9) readonly buffer Bins { uvec2 bins[BINS]; };
layout(binding = 10) readonly buffer Tiles { uint tiles[]; };
layout(binding = 12) uniform Budget { uint budget; };

vec3 shade(uvec2 pixel, float depth) {
    uvec2 ranks = bins[depth_step(depth, order.range, BINS)];
    uint mask = cell_index(uvec3(pixel / grid.tile, 0)) * order.words;
    vec3 point = surface_point(pixel, depth);
    vec3 colour = vec3(0.0);
    uint left = budget;
    for (uint word = ranks.x / 32; word <= ranks.y / 32 && left > 0; word++) {
        uint bits = tiles[mask + word];
        if (word == ranks.x / 32) bits &= ~0u << (ranks.x % 32);
        if (word == ranks.y / 32) bits &= ~0u >> (31 - ranks.y % 32);
        for (; bits != 0 && left > 0; bits &= bits - 1, left--) {
            uint entry = order.entries[32 * word + findLSB(bits)];
            colour += entry < SPOT_BIT ? shade_point(point, entry) : shade_spot(point, entry & ID_MASK);
        }
    }
    return colour;
}

void main() {
    uvec2 pixel = gl_GlobalInvocationID.xy;
    if (any(greaterThanEqual(pixel, grid.resolution))) return;
    float depth = depths[pixel_index(pixel)];
    store_pixel(pixel, depth > 0.0 ? shade(pixel, depth) : vec3(0.0));
}
