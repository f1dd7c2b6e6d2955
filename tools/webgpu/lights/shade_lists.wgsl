// Format A's consumer: a thread per pixel shades the points and then the spots of its cell.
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
    for (var i = cell_first(cell); i < first_spot; i++) { colour += shade_point(point, list.entries[i]); }
    for (var i = first_spot; i < end; i++) { colour += shade_spot(point, list.entries[i]); }
    return colour;
}

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) thread: vec3u) {
    let pixel = thread.xy;
    if any(pixel >= grid.resolution) { return; }
    let depth = depths[pixel_index(pixel)];
    // A list that overflowed has holes. The host sees that, and runs the frame again with more room.
    let whole = list.allocated <= arrayLength(&list.entries);
    var colour = vec3f();
    if depth > 0 && whole { colour = shade(pixel, depth); }
    store_pixel(pixel, colour);
}
