// The kernels of frames.js: paint a picture, blur it, count its brightness, and list the bright texels.

struct Frame { gain: f32, offset: u32 }

@group(0) @binding(0) var<uniform> frame: Frame;
@group(0) @binding(1) var canvas: texture_storage_2d<rgba8unorm, write>;
@group(0) @binding(2) var picture: texture_2d<f32>;
@group(0) @binding(3) var smoothly: sampler;
@group(0) @binding(4) var<storage, read_write> blurred: array<f32>;
@group(0) @binding(5) var<storage, read_write> bins: array<atomic<u32>, 16>;
@group(0) @binding(6) var<storage, read_write> bright: array<atomic<u32>>;

const SIDE = 32u;
override threshold: f32 = 0.9;

@compute @workgroup_size(8, 8)
fn paint(@builtin(global_invocation_id) id: vec3u) {
    let wave = sin(f32(id.x * id.y + frame.offset) * 0.37) * frame.gain;
    textureStore(canvas, id.xy, vec4f(0.5 + wave, f32(id.x) / f32(SIDE), 0.25, 1.0));
}

@compute @workgroup_size(8, 8)
fn blur(@builtin(global_invocation_id) id: vec3u) {
    var sum = 0.0;
    for (var tap = 0u; tap < 3u + frame.offset; tap++) {
        sum += textureSampleLevel(picture, smoothly, (vec2f(id.xy) + f32(tap)) / f32(SIDE), 0.0).r;
    }
    blurred[id.y * SIDE + id.x] = sum / f32(3u + frame.offset);
}

var<workgroup> own: array<atomic<u32>, 16>;

@compute @workgroup_size(64)
fn count(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    atomicAdd(&own[u32(blurred[id.x] * 15.0)], 1u);
    workgroupBarrier();
    if lane < 16u {
        atomicAdd(&bins[lane], atomicLoad(&own[lane]));
    }
}

// The first word counts the others, whose order is whatever the atomic makes it.
@compute @workgroup_size(64)
fn list(@builtin(global_invocation_id) id: vec3u) {
    if blurred[id.x] > threshold {
        atomicStore(&bright[atomicAdd(&bright[0], 1u) + 1u], id.x);
    }
}

@vertex
fn cover(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
    return vec4f(f32(index & 1u) * 4.0 - 1.0, f32(index >> 1u) * 4.0 - 1.0, 0.0, 1.0);
}

@fragment
fn shade(@builtin(position) place: vec4f) -> @location(0) vec4f {
    return textureLoad(picture, vec2u(place.xy), 0);
}

@fragment
fn tint() -> @location(0) vec4f {
    return vec4f(1.0, 0.0, 0.0, 1.0);
}
