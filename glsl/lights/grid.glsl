// The camera and its grid of cells. View space has x right, y up and z the depth in front of the eye.
// *Screen coordinates* are x/z and y/z in a perspective view, and x and y in an orthographic one.
#ifndef GRID_GLSL
#define GRID_GLSL

#include "constants.glsl"

// Stands for the last slice's far depth. It may be compared with, but not computed with.
const float UNBOUNDED = 3.0e38;

layout(binding = 0) uniform Grid {
    vec3 eye;
    float slice_start;
    vec3 right;
    float slice_scale;
    vec3 up;
    float far;
    vec3 forward;
    uint cell_count;
    uvec3 size;
    // The lights in both tables, visible or not.
    uint light_count;
    // The screen coordinates of the first tile edges, and from one edge to the next.
    vec2 first_edge;
    vec2 edge_step;
    uvec2 resolution;
    // The lights in the table of points.
    uint point_count;
    uint decal_count;
    // Slices in each doubling of depth, far from the eye.
    float slices_per_octave;
    // The side of a tile, in pixels.
    uint tile;
    // 1 or 0.
    uint orthographic;
    // The words that hold a bit for each row of the longest table, and at least 1.
    uint mask_words;
} grid;

uint cell_index(uvec3 at) {
    return at.x + grid.size.x * (at.y + grid.size.y * at.z);
}

uvec3 cell_position(uint index) {
    uint row = index / grid.size.x;
    return uvec3(index % grid.size.x, row % grid.size.y, row / grid.size.y);
}

vec3 view_direction(vec3 world) {
    return vec3(dot(world, grid.right), dot(world, grid.up), dot(world, grid.forward));
}

vec3 view_position(vec3 world) {
    return view_direction(world - grid.eye);
}

// The screen coordinates of the left edge of a column and the lower edge of a row.
vec2 tile_edges(uvec2 edge) {
    return grid.first_edge + vec2(edge) * grid.edge_step;
}

// What takes screen coordinates to x and y, at a depth.
float spread_at(float depth) {
    return grid.orthographic != 0 ? 1.0 : depth;
}

// What x or y gains with each metre of depth, along the line of sight at a screen coordinate.
float slope_at(float on_screen) {
    return grid.orthographic != 0 ? 0.0 : on_screen;
}

// It runs from `far` to infinity.
uint last_slice() {
    return grid.size.z - 1;
}

// The depth at which a slice begins.
float slice_depth(uint slice) {
    float depth = grid.slice_start + (exp2(float(slice) / grid.slices_per_octave) - 1.0) / grid.slice_scale;
    return mix(mix(depth, UNBOUNDED, slice >= grid.size.z), 0.0, slice == 0);
}

// The slice of a depth, with its fraction, and not limited to the last.
float slice_coordinate(float depth) {
    return grid.slices_per_octave * log2(1.0 + grid.slice_scale * max(depth - grid.slice_start, 0.0));
}

#endif
