// Builds a whole LBVH from `boxes` into `nodes` in a single workgroup: the scene's box, the Morton keys, the
// sort, the leaves, and then the parents level by level. Without BITONIC or RADIX it does not sort.
#import "sort/group.wgsl"
#import "box.wgsl"
#import "exchange.wgsl"
#ifdef BITONIC
#import "sort/network.wgsl"
#endif
#ifdef RADIX
#import "sort/lsd.wgsl"
#endif

const SLOTS = THREADS;

@group(0) @binding(1) var<storage, read> boxes: array<Stored>;
@group(0) @binding(2) var<storage, read_write> keys: array<u32>;
@group(0) @binding(3) var<storage, read_write> nodes: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    var scene = EMPTY;
    for (var i = thread; i < params.count; i += THREADS) {
        scene = unite(scene, unpack(boxes[i]));
    }
    scene = unite_group(thread, scene);

    for (var i = thread; i < CAPACITY; i += THREADS) {
        var key = SENTINEL;
        if i < params.count {
            key = morton_key(unpack(boxes[i]), i, scene);
        }
        keys[i] = key;
    }
    storageBarrier();

#ifdef BITONIC
    bitonic_sort(thread);
#endif
#ifdef RADIX
    radix_sort(thread, ALL_PASSES);
#endif

    for (var i = thread; i < params.leaves; i += THREADS) {
        let key = keys[i];
        var leaf = pack(EMPTY);
        if i < params.count && key != SENTINEL {
            leaf = boxes[key & INDEX_MASK];
        }
        nodes[params.leaves + i] = leaf;
    }

    for (var width = params.leaves / 2; width > 0; width /= 2) {
        storageBarrier();
        for (var node = width + thread; node < 2 * width; node += THREADS) {
            nodes[node] = pack(unite(unpack(nodes[2 * node]), unpack(nodes[2 * node + 1])));
        }
    }
}
