// Format A: each cell's counts and offset, and one list of ids that they all point into.

// A cell keeps this many lights of each type: those with the smallest ids.
const CAP = 128u;
const EMPTY_CELL = vec2u(0, 1);

// `counts` is points and spots. `first` indexes the entries, which follow the allocator's word.
fn pack_cell(counts: vec2u, first: u32) -> vec2u {
    return select(vec2u(counts.x | (counts.y << 8), first + 1), EMPTY_CELL, all(counts == vec2u()));
}

fn cell_counts(cell: vec2u) -> vec2u {
    return vec2u(cell.x & 255, cell.x >> 8);
}

fn cell_first(cell: vec2u) -> u32 {
    return cell.y - 1;
}
