#version 450
// Format A's consumer: a thread per pixel shades the points and then the spots of its cell.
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
    for (uint i = cell_first(cell); i < first_spot; i++) colour += shade_point(point, list.entries[i]);
    for (uint i = first_spot; i < end; i++) colour += shade_spot(point, list.entries[i]);
    return colour;
}

void main() {
    uvec2 pixel = gl_GlobalInvocationID.xy;
    if (any(greaterThanEqual(pixel, grid.resolution))) return;
    float depth = depths[pixel_index(pixel)];
    // A list that overflowed has holes. The host sees that, and runs the frame again with more room.
    bool whole = list.allocated <= uint(list.entries.length());
    store_pixel(pixel, depth > 0.0 && whole ? shade(pixel, depth) : vec3(0.0));
}
