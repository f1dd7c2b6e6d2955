// `radix-tiled`, dispatch 1 of 3 for each digit. Each workgroup reads one tile of `unsorted`, builds a
// histogram of the digit in workgroup memory, and writes the histogram to `table.rows`. Needs no optional
// feature.
#import "tiled.wgsl"

@group(0) @binding(3) var<storage, read> unsorted: array<u32>;

var<workgroup> counts: array<atomic<u32>, TILED_BINS>;

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32, @builtin(workgroup_id) group: vec3u) {
    let tile = group.x;
    if tile >= tiles() { return; }

    if thread < TILED_BINS { atomicStore(&counts[thread], 0); }
    workgroupBarrier();
    for (var item = 0u; item < TILED_ITEMS; item++) {
        let index = tile * TILE + item * THREADS + thread;
        if index < size.count { atomicAdd(&counts[bin_of(unsorted[index])], 1); }
    }
    workgroupBarrier();
    if thread < TILED_BINS {
        table.rows[thread * tiles() + tile] = atomicLoad(&counts[thread]);
    }
}
