// L1: one thread sizes the dispatches over occupied cells and over hits.
#import "pairs.wgsl"

// The count of cells over the cap, cleared here.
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
