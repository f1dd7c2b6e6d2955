// The prepass for a visible list, dispatch 1 of 3. The list `visible` is in no particular order. Each thread
// takes one entry, and sets that light's bit in the mask `marks`.
#import "tables.wgsl"
#import "visible_list.wgsl"

@group(0) @binding(8) var<storage, read_write> marks: array<atomic<u32>>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) thread: vec3u) {
    if thread.x >= visible.count { return; }
    let slot = slot_of(visible.entries[thread.x]);
    atomicOr(&marks[slot / 32], 1u << (slot % 32));
}
