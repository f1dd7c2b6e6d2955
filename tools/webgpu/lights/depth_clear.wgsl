// Z1: zeroes the tile masks, one word per thread, before depth_scatter sets bits in them.
#import "folded.wgsl"

const THREADS = 256u;

@group(0) @binding(10) var<storage, read_write> tiles: array<u32>;

@compute @workgroup_size(THREADS)
fn main(id: Folded) {
    let word = folded_thread(id, THREADS);
    if word < arrayLength(&tiles) { tiles[word] = 0; }
}
