// Adds a glow to the scene with a Gaussian blur, and maps the result to the screen's range.

@group(0) @binding(0) var scene: texture_2d<f32>;
@group(0) @binding(1) var bilinear: sampler;

const RADIUS = 8;
const SIGMA = 3.5;

@vertex
fn cover(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
    return vec4f(f32(index & 1u) * 4.0 - 1.0, f32(index >> 1u) * 4.0 - 1.0, 0.0, 1.0);
}

@fragment
fn glow(@builtin(position) pixel: vec4f) -> @location(0) vec4f {
    let size = vec2f(textureDimensions(scene));
    var blurred = vec3f(0.0);
    var total = 0.0;
    for (var y = -RADIUS; y <= RADIUS; y++) {
        for (var x = -RADIUS; x <= RADIUS; x++) {
            let offset = vec2f(f32(x), f32(y));
            let weight = exp(-dot(offset, offset) / (2.0 * SIGMA * SIGMA));
            blurred += weight * textureSampleLevel(scene, bilinear, (pixel.xy + offset) / size, 0.0).rgb;
            total += weight;
        }
    }

    let light = mix(textureLoad(scene, vec2i(pixel.xy), 0).rgb, blurred / total, 0.25);
    return vec4f(sqrt(light / (1.0 + light)), 1.0);
}
