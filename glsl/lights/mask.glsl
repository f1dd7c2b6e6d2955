// What M1's two dispatches share. Declares no buffer.
//
// A *line* is a column, a row or a slice of the grid. It has a mask for each *kind*: points, spots
// and, with DECALS, decals. Bit k stands for id k, except that decals count from the last, so that
// for every kind the cap keeps the lowest bits. The kinds' words of one line share a vector.
//
// Neighbouring lines make a *band*, which has one more line: their union. `masks` holds the bands
// of columns, then of rows, then of slices. A band of columns and one of rows meet in a *block*.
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
const uint UNION = BAND;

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

// The words in a line.
uint mask_words() {
    PerKind sizes = table_sizes();
    return (max(max(sizes[POINT], sizes[SPOT]), max(sizes[KINDS - 1], 1)) + 31) / 32;
}

uint id_of(uint kind, uint bit) {
    return KINDS > DECAL && kind == DECAL ? grid.decal_count - 1 - bit : bit;
}

// The number of the first band of columns, of rows and of slices, and the number of all.
uvec4 first_bands() {
    uvec3 bands = (grid.size + BAND - 1) / BAND;
    return uvec4(0, bands.x, bands.x + bands.y, bands.x + bands.y + bands.z);
}

// Where a line of a band begins in `masks`.
uint line_start(uint band, uint line) {
    return (band * (BAND + 1) + line) * mask_words();
}

#endif
