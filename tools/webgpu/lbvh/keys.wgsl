// Writes a Morton key for each instance of `boxes` to `unsorted`, with one thread per instance. Every workgroup
// first finds the scene's box for itself, by uniting `parts`, which costs less than another dispatch. The parts
// come from lbvh/bounds, or in a small scene are the instances' own boxes.
#import "sort/sentinel.wgsl"
#import "box.wgsl"
#import "exchange.wgsl"

const THREADS = 256u;
const SLOTS = THREADS;

@group(0) @binding(1) var<storage, read> boxes: array<Stored>;
@group(0) @binding(2) var<storage, read> parts: array<Stored>;
// This buffer has an element for every thread. Threads past the count write the padding that sort/rank
// requires.
@group(0) @binding(3) var<storage, read_write> unsorted: array<u32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32, @builtin(global_invocation_id) id: vec3u) {
    let index = id.x;
    var box = EMPTY;
    if index < params.count {
        box = unpack(boxes[index]);
    }

    var scene = EMPTY;
    for (var i = thread; i < params.parts; i += THREADS) {
        scene = unite(scene, unpack(parts[i]));
    }
    scene = unite_group(thread, scene);

    unsorted[index] = select(SENTINEL, morton_key(box, index, scene), index < params.count);
}
