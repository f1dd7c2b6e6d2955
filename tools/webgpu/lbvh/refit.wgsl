// Writes the tree's `nodes` from the bottom up. Each thread writes one leaf, with the box of the instance that
// the sorted `keys` name. The workgroup then computes all the nodes above its 256 leaves, up to their common
// ancestor.
//
// TOP starts from those ancestors instead of from the leaves, and is dispatched repeatedly until it has written
// the root. With PAIRS, `keys` holds the sort's values, which are plain instance indices.
#import "box.wgsl"
#import "exchange.wgsl"

const THREADS = 256u;
const SLOTS = 2 * THREADS;

@group(0) @binding(1) var<storage, read_write> nodes: array<Stored>;
#ifndef TOP
@group(0) @binding(2) var<storage, read> boxes: array<Stored>;
@group(0) @binding(3) var<storage, read> keys: array<u32>;
#endif

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32, @builtin(workgroup_id) group: vec3u) {
    let index = group.x * THREADS + thread;
    var box = EMPTY;
#ifdef TOP
    let width = params.leaves / THREADS;
    if index < width {
        box = unpack(nodes[width + index]);
    }
#else
    let width = params.leaves;
    if index < params.count {
        box = unpack(boxes[keys[index] & INDEX_MASK]);
    }
    if index < width {
        nodes[width + index] = pack(box);
    }
#endif

    // The workgroup builds its subtree in workgroup memory, where the nodes are numbered from 1, as in the
    // whole tree.
    let span = min(width, THREADS);
    publish(span + thread, box);
    workgroupBarrier();
    for (var level = span / 2; level > 0; level /= 2) {
        let slot = level + thread;
        if thread < level {
            publish(slot, unite(published(2 * slot), published(2 * slot + 1)));
        }
        workgroupBarrier();
    }

    // Thread i copies node i of the subtree to its place in the whole tree. The highest set bit of i is its
    // depth.
    if thread > 0 && thread < span {
        let root = width / span + group.x;
        nodes[((root - 1) << firstLeadingBit(thread)) + thread] = pack(published(thread));
    }
}
