// Format A, the output with a list of lights for each cell. A cell is two words: its counts of points, spots
// and decals, and the offset of its ids in one list that all the cells share.
#ifndef FORMAT_A_GLSL
#define FORMAT_A_GLSL

#include "constants.glsl"

const uvec2 EMPTY_CELL = uvec2(0, 1);

// Packs a cell. `counts` has one byte each for points, spots and decals. `first` is an index into
// `list.entries`. The stored offset is 1 more, because it counts from the start of the buffer, where the
// allocation counter is.
uvec2 cell_of(uint counts, uint first) {
    return counts == 0 ? EMPTY_CELL : uvec2(counts, first + 1);
}

uvec2 pack_cell_with_decals(uvec3 counts, uint first) {
    return cell_of(counts.x | (counts.y << 8) | (counts.z << 16), first);
}

uvec2 pack_cell(uvec2 counts, uint first) {
    return pack_cell_with_decals(uvec3(counts, 0), first);
}

// A cell's number of points and number of spots.
uvec2 cell_counts(uvec2 cell) {
    return uvec2(cell.x, cell.x >> 8) & 255;
}

uint cell_first(uvec2 cell) {
    return cell.y - 1;
}

#endif
