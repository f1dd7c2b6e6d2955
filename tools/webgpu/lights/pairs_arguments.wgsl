// L1: a single thread writes the indirect arguments of pairs_allocate and pairs_fill, from the numbers of
// occupied cells and of hits.
#import "pairs.wgsl"

// The number of cells that are over the cap, which this kernel zeroes for pairs_allocate.
@group(0) @binding(7) var<storage, read_write> counter: u32;
@group(0) @binding(9) var<storage> hits: Hits;
@group(0) @binding(10) var<storage> occupied: Cells;
@group(0) @binding(11) var<storage, read_write> arguments: array<array<u32, 3>, 3>;

@compute @workgroup_size(1)
fn main() {
    counter = 0;
    arguments[1] = groups_for(occupied.count, ALLOCATE_THREADS);
    arguments[2] = groups_for(hits.count, FILL_THREADS);
}
