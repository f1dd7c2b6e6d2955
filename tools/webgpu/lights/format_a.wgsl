// Format A, the output with a list of lights for each cell. A cell is two words: its counts of points, spots
// and decals, and the offset of its ids in one list that all the cells share.
#import "constants.wgsl"

const EMPTY_CELL = vec2u(0, 1);

// Packs a cell. `counts` has one byte each for points, spots and decals. `first` is an index into
// `list.entries`. The stored offset is 1 more, because it counts from the start of the buffer, where the
// allocation counter is.
fn cell_of(counts: u32, first: u32) -> vec2u {
    return select(vec2u(counts, first + 1), EMPTY_CELL, counts == 0);
}

fn pack_cell_with_decals(counts: vec3u, first: u32) -> vec2u {
    return cell_of(counts.x | (counts.y << 8) | (counts.z << 16), first);
}

fn pack_cell(counts: vec2u, first: u32) -> vec2u {
    return pack_cell_with_decals(vec3u(counts, 0), first);
}

// A cell's number of points and number of spots.
fn cell_counts(cell: vec2u) -> vec2u {
    return vec2u(cell.x, cell.x >> 8) & vec2u(255);
}

fn cell_first(cell: vec2u) -> u32 {
    return cell.y - 1;
}
