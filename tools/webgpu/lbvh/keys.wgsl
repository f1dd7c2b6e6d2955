// A Morton key for each instance. Every workgroup first unites `parts` into the scene's box.
#import "sort/sentinel.wgsl"
#import "box.wgsl"
#import "exchange.wgsl"

const THREADS = 256u;
const SLOTS = THREADS;

@group(0) @binding(1) var<storage, read> boxes: array<Stored>;
@group(0) @binding(2) var<storage, read> parts: array<Stored>;
// Has room for every thread, which pads it as sort/rank requires.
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
