// Uses every kind of resource that a plan can hold.
struct Shift { texels: u32 }

override gain: f32;
var<immediate> shift: Shift;
@group(0) @binding(0) var nearest: sampler;
@group(0) @binding(1) var source: texture_2d<f32>;
@group(0) @binding(2) var shifted: texture_storage_2d<r32float, write>;
@group(0) @binding(3) var<storage, read_write> total: atomic<u32>;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let size = textureDimensions(source);
    if any(id.xy >= size) { return; }
    let texel = textureSampleLevel(source, nearest, (vec2f(id.xy + shift.texels) + 0.5) / vec2f(size), 0);
    textureStore(shifted, id.xy, texel * gain);
    atomicAdd(&total, id.x);
}
