// The engine's light tables, in world space. A point takes 12 words, and a spot takes 17.
#import "light.wgsl"

struct PointRow {
    position: vec3f,
    range: f32,
    colour: vec3f,
    intensity: f32,
    source_radius: f32,
    // What an engine keeps for shadows and the like. Unused here, but it sets the stride.
    reserved: array<u32, 3>,
}

// The stride is an odd number of words, so no member can be a vector, which would need a larger alignment.
struct SpotRow {
    position: array<f32, 3>,
    range: f32,
    colour: array<f32, 3>,
    intensity: f32,
    source_radius: f32,
    reserved: array<u32, 3>,
    direction: array<f32, 3>,
    cosine: f32,
    inner_cosine: f32,
}

@group(0) @binding(1) var<storage> points: array<PointRow>;
@group(0) @binding(2) var<storage> spots: array<SpotRow>;

fn vector(floats: array<f32, 3>) -> vec3f {
    return vec3f(floats[0], floats[1], floats[2]);
}

// A light's *slot* is the index of its bit in the mask of visible lights. The points come first, in order of
// id, then the spots, and then the decals. An *entry* is an id plus SPOT_BIT or DECAL_BIT.
fn slot_of(entry: u32) -> u32 {
    return (entry & ID_MASK) +
        select(select(0, grid.point_count, entry >= SPOT_BIT), grid.light_count, entry >= DECAL_BIT);
}

fn entry_of(slot: u32) -> u32 {
    return select((slot - grid.point_count) | SPOT_BIT, slot, slot < grid.point_count);
}

// `view_point` and `view_spot` read a light from its table and transform it to view space. To use a different
// light record, rewrite these two functions.
fn view_point(id: u32) -> Light {
    let row = &points[id];
    return point_light(id, view_position(row.position), row.range, row.source_radius);
}

fn view_spot(id: u32) -> Light {
    let row = &spots[id];
    let direction = view_direction(vector(row.direction));
    return spot_light(id, view_position(vector(row.position)), row.range, row.source_radius, direction, row.cosine);
}

fn view_light(entry: u32) -> Light {
    if entry < SPOT_BIT { return view_point(entry); }
    return view_spot(entry & ID_MASK);
}
