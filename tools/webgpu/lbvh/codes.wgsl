// A Morton code for each instance, and its index as the value that the sort carries along.
#define PAIRS
#import "sort/sentinel.wgsl"
#import "box.wgsl"

// A shorter code is the top of the full one.
struct Code {
    bits: u32,
}

@group(0) @binding(1) var<uniform> code: Code;
@group(0) @binding(2) var<storage, read> boxes: array<Stored>;
@group(0) @binding(3) var<storage, read> scene: Stored;
// Both have room for every thread, which pads them as sort/rank requires.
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
