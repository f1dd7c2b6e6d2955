// Shared by the kernels of L1, which uses one thread for each *candidate*: a pair of a light and a cell of that
// light's box. After the prepass, the kernels run in the order pairs_clear, pairs_scan, pairs_test,
// pairs_arguments, pairs_allocate, pairs_fill and pairs_fix_up.
#import "folded.wgsl"

// The workgroup sizes of the three indirect dispatches.
const TEST_THREADS = 256u;
const ALLOCATE_THREADS = 64u;
const FILL_THREADS = 256u;
const MOST_GROUPS = 65535u;

// A candidate that passed the test.
struct Hit {
    cell: u32,
    // The low 16 bits are the light's id. The next 15 are its position among the cell's lights of its type. The
    // top bit is set for a spot.
    light: u32,
}

const HIT_SPOT = 1u << 31;

// Each list has two declarations: one with an atomic count for kernels that append to it, and one without.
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

// The workgroup counts of an indirect dispatch of this many threads, folded into rows along y if necessary.
fn groups_for(threads: u32, group_size: u32) -> array<u32, 3> {
    let groups = (threads + group_size - 1) / group_size;
    let rows = max((groups + MOST_GROUPS - 1) / MOST_GROUPS, 1);
    return array((groups + rows - 1) / rows, rows, 1);
}
