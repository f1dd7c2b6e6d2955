// The camera and its grid of cells. The screen is divided into square *tiles*, and depth into *slices* that
// grow exponentially. A *cell* is the part of one tile that lies in one slice.
//
// View space has x right, y up and z the depth in front of the eye. *Screen coordinates* are x/z and y/z in a
// perspective view, and x and y in an orthographic view.
#ifndef GRID_GLSL
#define GRID_GLSL

#include "constants.glsl"

// Stands for the infinite far depth of the last slice. Use it only in comparisons: arithmetic on it may
// overflow.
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
    // The number of lights in both tables, visible or not.
    uint light_count;
    // The screen coordinates of the grid's lower left corner, and the size of a tile in screen coordinates.
    vec2 first_edge;
    vec2 edge_step;
    uvec2 resolution;
    // The number of lights in the table of points.
    uint point_count;
    uint decal_count;
    // Slices in each doubling of depth, far from the eye.
    float slices_per_octave;
    // The side of a tile, in pixels.
    uint tile;
    // 1 for an orthographic camera, and 0 for a perspective camera.
    uint orthographic;
    // The number of words in a mask that has a bit for each row of the longest table. At least 1.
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

// The factor that turns screen coordinates into view-space x and y at this depth.
float spread_at(float depth) {
    return grid.orthographic != 0 ? 1.0 : depth;
}

// How much x or y grows per metre of depth, along the line of sight through a screen coordinate.
float slope_at(float on_screen) {
    return grid.orthographic != 0 ? 0.0 : on_screen;
}

// The index of the last slice, which runs from `grid.far` to infinity.
uint last_slice() {
    return grid.size.z - 1;
}

// The depth at which a slice begins.
float slice_depth(uint slice) {
    float depth = grid.slice_start + (exp2(float(slice) / grid.slices_per_octave) - 1.0) / grid.slice_scale;
    return mix(mix(depth, UNBOUNDED, slice >= grid.size.z), 0.0, slice == 0);
}

// The slice that a depth lies in, with a fractional part. The result is not clamped to the last slice.
float slice_coordinate(float depth) {
    return grid.slices_per_octave * log2(1.0 + grid.slice_scale * max(depth - grid.slice_start, 0.0));
}

#endif
