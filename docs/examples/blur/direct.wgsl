// A 5x5 box blur. Each thread loads the 25 texels around its pixel, clamped to the edge of the image.

const RADIUS = 2;

@group(0) @binding(0) var photo: texture_2d<f32>;
@group(0) @binding(1) var blurred: texture_storage_2d<rgba8unorm, write>;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let at = vec2i(id.xy);
    let last = vec2i(textureDimensions(photo)) - 1;
    if any(at > last) { return; }
    var sum = vec4f();
    for (var y = -RADIUS; y <= RADIUS; y++) {
        for (var x = -RADIUS; x <= RADIUS; x++) {
            sum += textureLoad(photo, clamp(at + vec2(x, y), vec2(0), last), 0);
        }
    }
    textureStore(blurred, at, sum / f32((2 * RADIUS + 1) * (2 * RADIUS + 1)));
}
