#version 450
// Shades an image from Format A, with one thread per pixel. The thread finds its cell from the pixel's depth,
// adds up the light of the cell's points and spots, and writes `image`.
#extension GL_GOOGLE_include_directive : require
#include "format_a.glsl"
#include "shade.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 6) readonly buffer Cells { uvec2 cells[]; };
layout(binding = 7) readonly buffer List {
    uint allocated;
    uint entries[];
} list;

vec3 shade(uvec2 pixel, float depth) {
    uint slice = min(uint(slice_coordinate(depth)), last_slice());
    uvec2 cell = cells[cell_index(uvec3(pixel / grid.tile, slice))];
    uint first_spot = cell_first(cell) + cell_counts(cell).x;
    uint end = first_spot + cell_counts(cell).y;
    vec3 point = surface_point(pixel, depth);
    vec3 colour = vec3(0.0);
    for (uint i = cell_first(cell); i < first_spot; i++) {
        colour += shade_point(point, list.entries[i]);
    }
    for (uint i = first_spot; i < end; i++) {
        colour += shade_spot(point, list.entries[i]);
    }
    return colour;
}

void main() {
    uvec2 pixel = gl_GlobalInvocationID.xy;
    if (any(greaterThanEqual(pixel, grid.resolution))) return;
    float depth = depths[pixel_index(pixel)];
    // If the list overflowed, some entries were never written, so skip the shading. The host sees the overflow,
    // and runs the frame again with a larger list.
    bool whole = list.allocated <= uint(list.entries.length());
    store_pixel(pixel, depth > 0.0 && whole ? shade(pixel, depth) : vec3(0.0));
}
