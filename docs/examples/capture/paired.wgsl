// The glow of post.wgsl in 9×9 samples instead of 17×17.
//
// A bilinear sample between two texels gives their weighted mean. So along each axis, texels 1 and 2 are read as one
// sample that has both their weights, and so are 3 and 4, 5 and 6, and 7 and 8.

@group(0) @binding(0) var scene: texture_2d<f32>;
@group(0) @binding(1) var bilinear: sampler;

const OFFSETS = array(-7.35155, -5.38960, -3.42905, -1.46943, 0.00000, 1.46943, 3.42905, 5.38960, 7.35155);
const WEIGHTS = array(0.024147, 0.068321, 0.140343, 0.209340, 0.115698, 0.209340, 0.140343, 0.068321, 0.024147);

@fragment
fn glow(@builtin(position) pixel: vec4f) -> @location(0) vec4f {
    let size = vec2f(textureDimensions(scene));
    var blurred = vec3f(0.0);
    for (var y = 0; y < 9; y++) {
        for (var x = 0; x < 9; x++) {
            let uv = (pixel.xy + vec2f(OFFSETS[x], OFFSETS[y])) / size;
            blurred += WEIGHTS[x] * WEIGHTS[y] * textureSampleLevel(scene, bilinear, uv, 0.0).rgb;
        }
    }

    let light = mix(textureLoad(scene, vec2i(pixel.xy), 0).rgb, blurred, 0.25);
    return vec4f(sqrt(light / (1.0 + light)), 1.0);
}
