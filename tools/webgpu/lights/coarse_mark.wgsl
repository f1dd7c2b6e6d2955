// A3, dispatch 1 of 2. Each workgroup takes one of the prepass's lights, and sets that light's bit in the mask
// of every coarse cell that the light's box touches. The threads divide those coarse cells among themselves.
#import "coarse.wgsl"
#import "sorted.wgsl"

const THREADS = 64u;

@group(0) @binding(8) var<storage, read_write> coarse: array<atomic<u32>>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let index = group.x;
    if index >= sorted.count { return; }
    let box = sorted.boxes[index];
    if box_size(box).z == 0 { return; }
    let first = unpack_corner(box.x) / COARSE_SIDE;
    let size = unpack_corner(box.y) / COARSE_SIDE - first + 1;
    for (var place = thread; place < size.x * size.y * size.z; place += THREADS) {
        atomicOr(&coarse[2 * coarse_start(first + box_offset(size, place)) + index / 32], 1u << (index % 32));
    }
}
