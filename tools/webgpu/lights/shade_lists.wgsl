// Shades an image from Format A, with one thread per pixel. The thread finds its cell from the pixel's depth,
// adds up the light of the cell's points and spots, and writes `image`.
#import "format_a.wgsl"
#import "shade.wgsl"

struct List {
    allocated: u32,
    entries: array<u32>,
}

@group(0) @binding(6) var<storage> cells: array<vec2u>;
@group(0) @binding(7) var<storage> list: List;

fn shade(pixel: vec2u, depth: f32) -> vec3f {
    let slice = min(u32(slice_coordinate(depth)), last_slice());
    let cell = cells[cell_index(vec3u(pixel / grid.tile, slice))];
    let first_spot = cell_first(cell) + cell_counts(cell).x;
    let end = first_spot + cell_counts(cell).y;
    let point = surface_point(pixel, depth);
    var colour = vec3f();
    for (var i = cell_first(cell); i < first_spot; i++) {
        colour += shade_point(point, list.entries[i]);
    }
    for (var i = first_spot; i < end; i++) {
        colour += shade_spot(point, list.entries[i]);
    }
    return colour;
}

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) thread: vec3u) {
    let pixel = thread.xy;
    if any(pixel >= grid.resolution) { return; }
    let depth = depths[pixel_index(pixel)];
    // If the list overflowed, some entries were never written, so skip the shading. The host sees the overflow,
    // and runs the frame again with a larger list.
    let whole = list.allocated <= arrayLength(&list.entries);
    var colour = vec3f();
    if depth > 0 && whole { colour = shade(pixel, depth); }
    store_pixel(pixel, colour);
}
