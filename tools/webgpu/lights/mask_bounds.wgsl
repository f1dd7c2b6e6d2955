// Z3, dispatch 1 of 3: computes each light's bounding sphere in view space, with one thread per light. It reads
// the light tables and the `visible` mask, and writes `bounds` and `depths`. Needs no optional feature.
#import "tables.wgsl"

@group(0) @binding(3) var<storage> visible: array<u32>;
// Each light's sphere, indexed by slot (see `slot_of`). A hidden light gets a negative radius.
@group(0) @binding(4) var<storage, read_write> bounds: array<vec4f>;
// A compact copy of each sphere's depth and radius, which mask_rank reads many times.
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
