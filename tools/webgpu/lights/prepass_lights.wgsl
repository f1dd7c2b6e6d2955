// Prepass, last of three: reads each visible light once, and writes its view-space record and its
// box of cells at its sorted place.
#import "prepass.wgsl"

@group(0) @binding(9) var<storage> places: array<vec2u>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) thread: vec3u) {
    let place = places[thread.x / 32];
    prepare(thread.x, place.x, place.y);
}
