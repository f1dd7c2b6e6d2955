// The terms and the mask layout that M1's two kernels, mask_lines and mask_cells, share. Declares no buffer.
//
// - A *line* is one column, one row or one slice of the grid.
// - A *kind* is points, spots or, with DECALS, decals.
// - A *band* is BAND (4) adjacent lines of the same axis.
// - A *block* is the 4x4 tiles where a band of columns crosses a band of rows.
//
// Each line has a bit mask for each kind. A bit is set if that light or decal passes the line's two planes. Bit
// k stands for the light with id k. Decals are numbered from the last id down, because a full cell keeps the
// smallest light ids but the largest decal ids: this way it keeps the lowest bits of every kind.
//
// The buffer `masks` is indexed by band, kind and word, with the bands of columns before the bands of rows.
// Each element is a vector that holds that word for the band's four lines.
//
// The buffer `coarse` has the OR of the four lines of each of those bands, followed by the mask of each single
// slice. Each element is a vector that holds one word for every kind.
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

// The data that the cone test needs for a spot, in view space.
struct Cone {
    vec4 apex_and_reach;
    vec4 direction_and_cosine;
    vec2 sine_and_source_radius;
};

// The number of rows in each kind's table.
PerKind table_sizes() {
    return PerKind(uvec3(grid.point_count, grid.light_count - grid.point_count, grid.decal_count));
}

bool is_decal(uint kind) {
    return KINDS > DECAL && kind == DECAL;
}

// The id of the light or decal that a mask's bit stands for.
uint id_of(uint kind, uint bit) {
    return is_decal(kind) ? grid.decal_count - 1 - bit : bit;
}

uint mask_index(uint band, uint kind, uint word) {
    return (band * KINDS + kind) * grid.mask_words + word;
}

#endif
