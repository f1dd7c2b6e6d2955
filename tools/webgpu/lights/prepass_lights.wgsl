// The prepass for a visible list, dispatch 3 of 3, with one thread for each light of the tables. If the light
// is visible, the thread writes its view-space record and its box of cells, at the position that `places`
// gives.
#import "prepass.wgsl"

@group(0) @binding(9) var<storage> places: array<vec2u>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) thread: vec3u) {
    let place = places[thread.x / 32];
    prepare(thread.x, place.x, place.y);
}
