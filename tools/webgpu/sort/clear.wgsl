// Zeroes Onesweep's `state` buffer before a sort, 16 bytes per thread. `clearBuffer` can do the same job. Needs
// no optional feature.
@group(0) @binding(2) var<storage, read_write> state: array<vec4u>;

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&state) {
        state[id.x] = vec4u();
    }
}
