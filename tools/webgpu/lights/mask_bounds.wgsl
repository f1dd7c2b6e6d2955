// Z3, first of three: a thread for each light in the tables moves its bound to view space.
#import "tables.wgsl"

@group(0) @binding(3) var<storage> visible: array<u32>;
// By slot. A hidden light's radius is negative.
@group(0) @binding(4) var<storage, read_write> bounds: array<vec4f>;
// The depth and radius again, packed closer for the sort, which reads them many times.
@group(0) @binding(5) var<storage, read_write> depths: array<vec2f>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let slot = id.x;
    if slot >= grid.light_count { return; }
    let shown = ((visible[slot / 32] >> (slot % 32)) & 1) != 0;
    var bound = view_light(entry_of(slot)).bound;
    if !shown { bound.w = -1; }
    bounds[slot] = bound;
    depths[slot] = bound.zw;
}
