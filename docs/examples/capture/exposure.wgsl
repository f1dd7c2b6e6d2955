// Automatic exposure: measure a picture's brightness, and scale it.

@group(0) @binding(0) var<storage, read_write> canvas: array<f32>;
@group(0) @binding(0) var<storage, read> picture: array<f32>;
@group(0) @binding(1) var<storage, read_write> bins: array<atomic<u32>, 256>;
@group(0) @binding(2) var<storage, read_write> shown: array<f32>;

const WIDTH = 4096u;
const GAIN = 1.5;

// Stands in for a renderer.
@compute @workgroup_size(256)
fn render(@builtin(global_invocation_id) id: vec3u) {
    canvas[id.y * WIDTH + id.x] = 0.5 + 0.49 * sin(f32(id.x) * 0.01) * cos(f32(id.y) * 0.02);
}

@compute @workgroup_size(256)
fn measure(@builtin(global_invocation_id) id: vec3u) {
    atomicAdd(&bins[u32(picture[id.y * WIDTH + id.x] * 256.0)], 1u);
}

@compute @workgroup_size(256)
fn expose(@builtin(global_invocation_id) id: vec3u) {
    let light = picture[id.y * WIDTH + id.x] * GAIN;
    shown[id.y * WIDTH + id.x] = light / (1.0 + light);
}
