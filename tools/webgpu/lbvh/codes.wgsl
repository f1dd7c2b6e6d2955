// Prepares the sort's input for scenes that sort pairs, with one thread per instance. It reads `boxes` and
// `scene`. It writes the instance's Morton code to `unsorted`, and the instance's index to `unsorted_values`.
//
// Needs 256 threads in a workgroup, and no optional feature.
#define PAIRS
#import "sort/sentinel.wgsl"
#import "box.wgsl"

// The length of the codes. A shorter code is the top bits of the full 30-bit code.
struct Code {
    bits: u32,
}

@group(0) @binding(1) var<uniform> code: Code;
@group(0) @binding(2) var<storage, read> boxes: array<Stored>;
@group(0) @binding(3) var<storage, read> scene: Stored;
// Both buffers have an element for every thread. Threads past the count write the padding that sort/rank
// requires.
@group(0) @binding(4) var<storage, read_write> unsorted: array<u32>;
@group(0) @binding(5) var<storage, read_write> unsorted_values: array<u32>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let index = id.x;
    var key = SENTINEL;
    if index < params.count {
        key = morton_key(unpack(boxes[index]), 0, unpack(scene)) >> (CODE_BITS - code.bits);
    }
    unsorted[index] = key;
    unsorted_values[index] = index;
}
