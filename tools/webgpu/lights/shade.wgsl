// Deferred shading of a level ground plane, with lights from the world-space tables. Shared by shade_lists and
// shade_tiles.
#import "tables.wgsl"

// The G-buffer, in rows from the bottom: each pixel's depth, or 0 for sky.
@group(0) @binding(13) var<storage> depths: array<f32>;
// Each pixel is four 16-bit floats.
@group(0) @binding(14) var<storage, read_write> image: array<vec2u>;

fn pixel_index(pixel: vec2u) -> u32 {
    return pixel.x + pixel.y * grid.resolution.x;
}

// The position of the surface that a pixel shows, relative to the eye and along the world's axes.
fn surface_point(pixel: vec2u, depth: f32) -> vec3f {
    let on_screen = grid.first_edge + (vec2f(pixel) + 0.5) / f32(grid.tile) * grid.edge_step;
    return spread_at(depth) * (on_screen.x * grid.right + on_screen.y * grid.up) + depth * grid.forward;
}

// Returns the unit direction from `point` to a light in xyz, and the light's diffuse strength in w. The
// strength falls to zero at the light's reach.
fn incoming(point: vec3f, position: vec3f, reach: f32) -> vec4f {
    let offset = position - grid.eye - point;
    let squared = max(dot(offset, offset), LEAST_SQUARED_DISTANCE);
    let towards = offset * inverseSqrt(squared);
    let window = select(0, 1 - squared / (reach * reach), squared < reach * reach);
    return vec4f(towards, window * window * max(towards.y, 0));
}

fn shade_point(point: vec3f, id: u32) -> vec3f {
    let row = &points[id];
    return row.colour * (row.intensity * incoming(point, row.position, row.range + row.source_radius).w);
}

fn shade_spot(point: vec3f, id: u32) -> vec3f {
    let row = &spots[id];
    let light = incoming(point, vector(row.position), row.range + row.source_radius);
    let cosine = -dot(light.xyz, vector(row.direction));
    let in_cone = saturate((cosine - row.cosine) / (row.inner_cosine - row.cosine));
    return vector(row.colour) * (row.intensity * light.w * in_cone * in_cone);
}

fn store_pixel(pixel: vec2u, colour: vec3f) {
    image[pixel_index(pixel)] = vec2u(pack2x16float(colour.rg), pack2x16float(vec2f(colour.b, 1)));
}
