// L1: marks every cell as empty, with one thread per cell. The later dispatches visit only the cells that have
// lights.
#import "folded.wgsl"
#import "format_a.wgsl"
#import "grid.wgsl"

const THREADS = 256u;

@group(0) @binding(6) var<storage, read_write> cells: array<vec2u>;

@compute @workgroup_size(THREADS)
fn main(id: Folded) {
    let index = folded_thread(id, THREADS);
    if index < grid.cell_count { cells[index] = EMPTY_CELL; }
}
