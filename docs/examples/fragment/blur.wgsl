// One direction of a 7-tap binomial blur. The entry points differ only in how they find their texel and store it.

const RADIUS = 3;
const WEIGHTS = array(20.0 / 64, 15.0 / 64, 6.0 / 64, 1.0 / 64);

override VERTICAL = false;

@group(0) @binding(0) var source: texture_2d<f32>;
@group(0) @binding(1) var edge: sampler;
@group(0) @binding(2) var rows: texture_storage_2d<rgba16float, write>;
@group(0) @binding(2) var blurred: texture_storage_2d<rgba8unorm, write>;

fn blur(uv: vec2f, vertical: bool) -> vec4f {
    let step = select(vec2f(1, 0), vec2f(0, 1), vertical) / vec2f(textureDimensions(source));
    var sum = vec4f();
    for (var tap = -RADIUS; tap <= RADIUS; tap++) {
        sum += WEIGHTS[abs(tap)] * textureSampleLevel(source, edge, uv + f32(tap) * step, 0);
    }
    return sum;
}

fn centre(texel: vec2u) -> vec2f {
    return (vec2f(texel) + 0.5) / vec2f(textureDimensions(source));
}

@fragment
fn shade(@location(0) uv: vec2f) -> @location(0) vec4f {
    return blur(uv, VERTICAL);
}

@compute @workgroup_size(8, 8)
fn across(@builtin(global_invocation_id) id: vec3u) {
    if all(id.xy < textureDimensions(source)) {
        textureStore(rows, id.xy, blur(centre(id.xy), false));
    }
}

@compute @workgroup_size(8, 8)
fn down(@builtin(global_invocation_id) id: vec3u) {
    if all(id.xy < textureDimensions(source)) {
        textureStore(blurred, id.xy, blur(centre(id.xy), true));
    }
}
