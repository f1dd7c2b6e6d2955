// The first step of finding the scene's bounding box. Each workgroup unites its share of `boxes`, and writes
// the result to `parts`. Any number of workgroups gives the right result.
//
// The parts are then united either by lbvh/keys, or by a second dispatch of this kernel with a single
// workgroup. So there are no atomics, and nothing needs clearing.
#import "box.wgsl"
#import "exchange.wgsl"

const THREADS = 256u;
const SLOTS = THREADS;

@group(0) @binding(1) var<storage, read> boxes: array<Stored>;
@group(0) @binding(2) var<storage, read_write> parts: array<Stored>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(local_invocation_index) thread: u32,
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
) {
    let index = group.x * THREADS + thread;
    var box = EMPTY;
    let step = groups.x * THREADS;
    for (var left = (params.count + step - 1 - index) / step; left > 0; left--) {
        box = unite(box, unpack(boxes[index + (left - 1) * step]));
    }
    let part = unite_group(thread, box);
    if thread == 0 {
        parts[group.x] = pack(part);
    }
}
