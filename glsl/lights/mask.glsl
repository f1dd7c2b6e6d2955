// What M1's two dispatches share. Declares no buffer.
//
// A *line* is a column, a row or a slice of the grid. It has a mask with a bit for each slot: the
// points by id, and then the spots. Four neighbouring lines make a *band*, whose words share a
// vector. `masks` holds the bands of columns, then of rows, then of slices.
#ifndef MASK_GLSL
#define MASK_GLSL

#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_shader_subgroup_ballot : require

#include "cell.glsl"

const uint BAND = 4;
// A block is a square of cells in one slice, two bands on a side.
const uint SIDE = 2 * BAND;

// What the cone test needs of a spot, in view space.
struct Cone {
    vec4 apex_and_reach;
    vec4 direction_and_cosine;
    vec2 sine_and_source_radius;
};

// The number of the first band of columns, of rows and of slices. Bands fill whole blocks.
uvec3 first_bands(uvec2 blocks) {
    return 2 * uvec3(0, blocks.x, blocks.x + blocks.y);
}

uint mask_words() {
    return (grid.light_count + 31) / 32;
}

#endif
