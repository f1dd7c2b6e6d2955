// A3, dispatch 2 of 2: builds Format A's `cells` and `list` from the prepass's lights. It works like A2
// (assign_cooperative), with one workgroup per coarse cell of 4x4x4 cells and one thread per cell. But instead
// of culling the lights itself, a workgroup reads the *survivors* from the mask that coarse_mark made for its
// coarse cell. It zeroes that mask afterwards, for the next frame.
//
// Needs subgroup arithmetic and ballot, at any subgroup size.
enable subgroups;
#import "coarse.wgsl"
#import "sweep.wgsl"

const CHUNK = 64u;

@group(0) @binding(8) var<storage, read_write> coarse: array<vec2u>;

var<workgroup> survivor_boxes: array<vec2u, CHUNK>;
// WGSL treats a value read from a writable buffer as non-uniform, and barriers depend on the mask. So the mask
// is passed through this variable.
var<workgroup> chunk_mask: vec2u;

// Tests the survivors against this thread's cell, 64 lights at a time. `mask` is where the coarse cell's mask
// starts. Returns whether any light survived, which is the same for every thread.
fn sweep_lights(sweep: ptr<function, Sweep>, mask: u32, thread: u32, writing: bool) -> bool {
    var any_survived = false;
    for (var start = 0u; start < sorted.count; start += CHUNK) {
        if thread == 0 { chunk_mask = coarse[mask + start / CHUNK]; }
        let survivors = workgroupUniformLoad(&chunk_mask);
        if all(survivors == vec2u()) { continue; }
        any_survived = true;
        if start + thread < sorted.count {
            survivor_boxes[thread] = sorted.boxes[start + thread];
        }
        workgroupBarrier();
        for (var word = 0u; word < 2; word++) {
            for (var bits = select(survivors.y, survivors.x, word == 0); bits != 0; bits &= bits - 1) {
                let survivor = 32 * word + firstTrailingBit(bits);
                meet(sweep, start + survivor, survivor_boxes[survivor], writing);
            }
        }
    }
    return any_survived;
}

@compute @workgroup_size(COARSE_SIDE, COARSE_SIDE, COARSE_SIDE)
fn main(
    @builtin(global_invocation_id) at: vec3u,
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let mask = coarse_start(group);
    var sweep = begin_counting(at);
    let any_survived = sweep_lights(&sweep, mask, thread, false);
    begin_writing(&sweep);
    if !any_survived { return; }
    sweep_lights(&sweep, mask, thread, true);
    storageBarrier();
    for (var pair = thread; pair * CHUNK < sorted.count; pair += CHUNK) {
        coarse[mask + pair] = vec2u();
    }
}
