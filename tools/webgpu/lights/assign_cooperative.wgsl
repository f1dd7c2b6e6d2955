// A2: builds Format A's `cells` and `list` from the prepass's lights. A workgroup takes a coarse cell of 4x4x4
// cells, with one thread per cell. The threads cull 64 lights at a time against the coarse cell, one light
// each. Every thread then tests only the *survivors* against its own cell. All of this runs twice, first to
// count and then to write.
//
// The survivors are recorded as a mask in workgroup memory, with one bit per thread. So they are visited in
// ascending order, however the lanes of a subgroup map to threads.
//
// The allocation needs subgroup arithmetic and ballot, at any subgroup size. THREAD_ATOMICS needs neither.
#ifndef THREAD_ATOMICS
enable subgroups;
#endif
#import "sweep.wgsl"

const SIDE = 4u;
const CHUNK = 64u;

var<workgroup> survivor_boxes: array<vec2u, CHUNK>;
// Two masks of two words each. Chunks use them alternately, so one mask can be cleared while the other is
// filled, with no extra barrier.
var<workgroup> survivors: array<atomic<u32>, 4>;
var<workgroup> sweep_again: bool;

// Returns whether any light survived, which is the same for every thread.
fn sweep_lights(sweep: ptr<function, Sweep>, group: vec3u, thread: u32, writing: bool) -> bool {
    let group_box = vec2u(pack_corner(group * SIDE), pack_corner(group * SIDE + SIDE - 1));
    var any_survived = false;
    if thread < 4 { atomicStore(&survivors[thread], 0); }

    var mask = 0u;
    for (var start = 0u; start < sorted.count; start += CHUNK) {
        var box = EMPTY_BOX;
        if start + thread < sorted.count { box = sorted.boxes[start + thread]; }
        workgroupBarrier();
        if boxes_overlap(box, group_box) {
            survivor_boxes[thread] = box;
            atomicOr(&survivors[mask + thread / 32], 1u << (thread % 32));
        }
        if thread < 2 { atomicStore(&survivors[(mask ^ 2) + thread], 0); }
        workgroupBarrier();
        for (var word = 0u; word < 2; word++) {
            for (var bits = atomicLoad(&survivors[mask + word]); bits != 0; bits &= bits - 1) {
                let survivor = 32 * word + firstTrailingBit(bits);
                meet(sweep, start + survivor, survivor_boxes[survivor], writing);
                any_survived = true;
            }
        }
        mask ^= 2;
    }
    return any_survived;
}

@compute @workgroup_size(SIDE, SIDE, SIDE)
fn main(
    @builtin(global_invocation_id) at: vec3u,
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    var sweep = begin_counting(at);
    let any_survived = sweep_lights(&sweep, group, thread, false);
    begin_writing(&sweep);
    if thread == 0 { sweep_again = any_survived; }
    if workgroupUniformLoad(&sweep_again) { sweep_lights(&sweep, group, thread, true); }
}
