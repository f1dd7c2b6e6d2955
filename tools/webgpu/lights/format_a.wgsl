// Format A: each cell's counts and offset, and one list of ids that they all point into.
#import "constants.wgsl"

const EMPTY_CELL = vec2u(0, 1);

// `counts` is points, spots and decals. `first` indexes the entries, which follow the allocator's word.
fn pack_cell_with_decals(counts: vec3u, first: u32) -> vec2u {
    return select(vec2u(counts.x | (counts.y << 8) | (counts.z << 16), first + 1), EMPTY_CELL, all(counts == vec3u()));
}

fn pack_cell(counts: vec2u, first: u32) -> vec2u {
    return pack_cell_with_decals(vec3u(counts, 0), first);
}

// Its points and spots.
fn cell_counts(cell: vec2u) -> vec2u {
    return vec2u(cell.x, cell.x >> 8) & vec2u(255);
}

fn cell_first(cell: vec2u) -> u32 {
    return cell.y - 1;
}
