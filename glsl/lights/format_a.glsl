// Format A: each cell's counts and offset, and one list of ids that they all point into.
#ifndef FORMAT_A_GLSL
#define FORMAT_A_GLSL

// A cell keeps this many lights of each type: those with the smallest ids.
const uint CAP = 128;
const uvec2 EMPTY_CELL = uvec2(0, 1);

// `counts` is points and spots. `first` indexes the entries, which follow the allocator's word.
uvec2 pack_cell(uvec2 counts, uint first) {
    return counts == uvec2(0) ? EMPTY_CELL : uvec2(counts.x | counts.y << 8, first + 1);
}

uvec2 cell_counts(uvec2 cell) {
    return uvec2(cell.x & 255, cell.x >> 8);
}

uint cell_first(uvec2 cell) {
    return cell.y - 1;
}

#endif
