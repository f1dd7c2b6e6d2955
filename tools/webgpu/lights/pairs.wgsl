// What L1's dispatches agree on.
#import "folded.wgsl"

// The workgroup sizes of the three indirect dispatches.
const TEST_THREADS = 256u;
const ALLOCATE_THREADS = 64u;
const FILL_THREADS = 256u;
const MOST_GROUPS = 65535u;

// A light that passed for a cell, with its place among that cell's lights of its type.
struct Hit {
    cell: u32,
    // The id in the low 16 bits, then the place, and the top bit for a spot.
    light: u32,
}

const HIT_SPOT = 1u << 31;

// Each list has a view for kernels that append to it, and a plain one.
struct GrowingHits {
    // Counts every hit, even past the end, so that the host can tell what was needed.
    count: atomic<u32>,
    padding: u32,
    items: array<Hit>,
}

struct Hits {
    count: u32,
    padding: u32,
    items: array<Hit>,
}

struct GrowingCells {
    count: atomic<u32>,
    cells: array<u32>,
}

struct Cells {
    count: u32,
    cells: array<u32>,
}

// The arguments of a dispatch of this many threads, folded into y if need be.
fn groups_for(threads: u32, group_size: u32) -> array<u32, 3> {
    let groups = (threads + group_size - 1) / group_size;
    let rows = max((groups + MOST_GROUPS - 1) / MOST_GROUPS, 1);
    return array((groups + rows - 1) / rows, rows, 1);
}
