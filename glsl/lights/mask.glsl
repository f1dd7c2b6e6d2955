// What M1's two dispatches share. Declares no buffer.
//
// A *line* is a column, a row or a slice of the grid. It has a mask for each *kind*: points, spots
// and, with DECALS, decals. Bit k stands for id k, except that decals count from the last, so that
// for every kind the cap keeps the lowest bits. Neighbouring lines make a *band*, and a band of
// columns meets one of rows in a *block*.
//
// `masks` holds the bands of columns and then those of rows, each kind in turn. A vector has one word of a band's lines.
// `coarse` holds the union of each of those bands, and then each slice. A vector has one word of every kind.
#ifndef MASK_GLSL
#define MASK_GLSL

#include "cell.glsl"
#include "team.glsl"

const uint POINT = 0;
const uint SPOT = 1;
const uint DECAL = 2;
#ifdef DECALS
const uint KINDS = 3;
#define PerKind uvec3
#else
const uint KINDS = 2;
#define PerKind uvec2
#endif

// What the cone test needs of a spot, in view space.
struct Cone {
    vec4 apex_and_reach;
    vec4 direction_and_cosine;
    vec2 sine_and_source_radius;
};

// The rows of each kind's table.
PerKind table_sizes() {
    return PerKind(uvec3(grid.point_count, grid.light_count - grid.point_count, grid.decal_count));
}

bool is_decal(uint kind) {
    return KINDS > DECAL && kind == DECAL;
}

uint id_of(uint kind, uint bit) {
    return is_decal(kind) ? grid.decal_count - 1 - bit : bit;
}

uint mask_index(uint band, uint kind, uint word) {
    return (band * KINDS + kind) * grid.mask_words + word;
}

#endif
