// Shades an image from Format B, with one thread per pixel. The pixel's depth bin gives a range of ranks. The
// thread adds up the lights whose bits are set in that range of its tile's mask, and writes `image`. It stops
// after `budget` lights. Ranks ascend with depth, so the lights that are left out are the farthest.
#import "format_b.wgsl"
#import "shade.wgsl"

@group(0) @binding(8) var<storage> order: Order;
@group(0) @binding(9) var<storage> bins: array<vec2u, BINS>;
@group(0) @binding(10) var<storage> tiles: array<u32>;
@group(0) @binding(12) var<uniform> budget: u32;

fn shade(pixel: vec2u, depth: f32) -> vec3f {
    let ranks = bins[depth_step(depth, order.range, BINS)];
    let mask = cell_index(vec3u(pixel / grid.tile, 0)) * order.words;
    let point = surface_point(pixel, depth);
    var colour = vec3f();
    var left = budget;
    for (var word = ranks.x / 32; word <= ranks.y / 32 && left > 0; word++) {
        var bits = tiles[mask + word];
        if word == ranks.x / 32 { bits &= ~0u << (ranks.x % 32); }
        if word == ranks.y / 32 { bits &= ~0u >> (31 - ranks.y % 32); }
        for (; bits != 0 && left > 0; bits &= bits - 1) {
            let entry = order.entries[32 * word + firstTrailingBit(bits)];
            if entry < SPOT_BIT {
                colour += shade_point(point, entry);
            } else {
                colour += shade_spot(point, entry & ID_MASK);
            }
            left--;
        }
    }
    return colour;
}

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) thread: vec3u) {
    let pixel = thread.xy;
    if any(pixel >= grid.resolution) { return; }
    let depth = depths[pixel_index(pixel)];
    var colour = vec3f();
    if depth > 0 { colour = shade(pixel, depth); }
    store_pixel(pixel, colour);
}
