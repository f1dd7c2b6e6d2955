// Format A: each cell's counts and offset, and one list of ids that they all point into.
#ifndef FORMAT_A_GLSL
#define FORMAT_A_GLSL

#include "constants.glsl"

const uvec2 EMPTY_CELL = uvec2(0, 1);

// `counts` has a byte each for points, spots and decals. `first` indexes the entries, which follow the allocator's word.
uvec2 cell_of(uint counts, uint first) {
    return counts == 0 ? EMPTY_CELL : uvec2(counts, first + 1);
}

uvec2 pack_cell_with_decals(uvec3 counts, uint first) {
    return cell_of(counts.x | (counts.y << 8) | (counts.z << 16), first);
}

uvec2 pack_cell(uvec2 counts, uint first) {
    return pack_cell_with_decals(uvec3(counts, 0), first);
}

// Its points and spots.
uvec2 cell_counts(uvec2 cell) {
    return uvec2(cell.x, cell.x >> 8) & 255;
}

uint cell_first(uvec2 cell) {
    return cell.y - 1;
}

#endif
