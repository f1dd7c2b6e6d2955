// The whole prepass in one dispatch, for a visible set that arrives as a mask. Each thread takes one light of
// the tables. Every workgroup takes the prefix sum of the whole mask for itself, which costs less than waiting
// for another dispatch to do so.
#import "prepass.wgsl"
#import "scan.wgsl"

// Two words per thread cover the limit of 16,384 lights.
@group(0) @binding(3) var<storage> visible: array<vec2u, SCAN_THREADS>;

var<workgroup> pair_starts: array<u32, SCAN_THREADS>;

@compute @workgroup_size(SCAN_THREADS)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
    let slot = id.x;
    let own = visible[slot / 64];
    let counts = countOneBits(visible[thread]);
    pair_starts[thread] = workgroup_scan(thread, counts.x + counts.y).x;
    workgroupBarrier();
    let second = slot % 64 >= 32;
    prepare(slot, select(own.x, own.y, second), pair_starts[slot / 64] + select(0, countOneBits(own.x), second));
}
