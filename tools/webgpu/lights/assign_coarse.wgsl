// A3, second of two: A2's fine pass, with the survivors taken from the coarse cell's mask. Empty
// pairs of words are skipped, and the mask is cleared for the next frame.
enable subgroups;
#import "coarse.wgsl"
#import "sweep.wgsl"

const CHUNK = 64u;

@group(0) @binding(8) var<storage, read_write> coarse: array<vec2u>;

var<workgroup> survivor_boxes: array<vec2u, CHUNK>;
// What is read from a writable buffer is not known to be uniform, so it passes through here.
var<workgroup> chunk_mask: vec2u;

// Returns whether any light survived.
fn sweep_lights(sweep: ptr<function, Sweep>, mask: u32, thread: u32, writing: bool) -> bool {
    var any_survived = false;
    for (var start = 0u; start < sorted.count; start += CHUNK) {
        if thread == 0 { chunk_mask = coarse[mask + start / CHUNK]; }
        let survivors = workgroupUniformLoad(&chunk_mask);
        if all(survivors == vec2u()) { continue; }
        any_survived = true;
        if start + thread < sorted.count { survivor_boxes[thread] = sorted.boxes[start + thread]; }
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
    for (var pair = thread; pair * CHUNK < sorted.count; pair += CHUNK) { coarse[mask + pair] = vec2u(); }
}
