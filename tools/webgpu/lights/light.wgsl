// A light in the form that the tests use, and the *box* of cells that its bounding sphere touches. Declares no
// buffer.
#import "grid.wgsl"

const ID_MASK = SPOT_BIT - 1;

struct Light {
    // The bounding sphere: centre and radius.
    bound: vec4f,
    apex: vec3f,
    // The light's range plus its source radius.
    reach: f32,
    direction: vec3f,
    // The cosine and the sine of a spot's half-angle.
    cosine: f32,
    sine: f32,
    source_radius: f32,
    // The light's id, plus SPOT_BIT for a spot.
    entry: u32,
}

fn point_light(id: u32, position: vec3f, range: f32, source_radius: f32) -> Light {
    let reach = range + source_radius;
    return Light(vec4f(position, reach), position, reach, vec3f(), -1, 0, source_radius, id);
}

fn spot_light(id: u32, apex: vec3f, range: f32, source_radius: f32, direction: vec3f, cosine: f32) -> Light {
    let reach = range + source_radius;
    var bound = vec4f(apex, reach);
    if cosine >= NARROW_COSINE {
        let radius = reach / (2 * cosine * cosine);
        bound = vec4f(apex + radius * direction, radius + source_radius);
    }
    let sine = sqrt((1 - cosine) * (1 + cosine));
    return Light(bound, apex, reach, direction, cosine, sine, source_radius, id | SPOT_BIT);
}

// A box is two words: its least cell and its greatest cell. Each word packs x, y and z, with a spare *guard*
// bit above each, so that one subtraction compares all three axes (see `boxes_overlap`).
const BOX_GUARDS = (1u << 10) | (1u << 21) | (1u << 29);
// Set in a box's second word if the sphere is too near the eye's plane to project. Such a *loose* box covers
// every tile.
const BOX_LOOSE = 1u << 31;
const EMPTY_BOX = vec2u(127u << 22, 0);
// A sphere's tangents lose precision near the eye's plane. They are used only if the centre's depth is more
// than this many radii.
const TANGENT_DEPTH = 1.125;
// Margins for rounding errors: a fraction of the sphere's distance from the eye, and a fraction of a slice.
const RADIUS_PADDING = 3.0e-6;
const SLICE_PADDING = 1.0e-4;

fn pack_corner(at: vec3u) -> u32 {
    return at.x | (at.y << 11) | (at.z << 22);
}

fn unpack_corner(corner: u32) -> vec3u {
    return vec3u(corner, corner >> 11, corner >> 22) & vec3u(1023, 1023, 127);
}

// Subtracts each box's least cell from the other's greatest. A negative difference borrows that axis's guard
// bit.
fn boxes_overlap(a: vec2u, b: vec2u) -> bool {
    return (((a.y | BOX_GUARDS) - b.x) & ((b.y | BOX_GUARDS) - a.x) & BOX_GUARDS) == BOX_GUARDS;
}

// The number of cells along each axis of a box. An empty box has 0 on at least one axis.
fn box_size(box: vec2u) -> vec3u {
    return vec3u(max(vec3i(unpack_corner(box.y)) - vec3i(unpack_corner(box.x)) + 1, vec3i()));
}

// The offset of cell number `place` in a box of this size. Cells are numbered along x first, then y, then z.
fn box_offset(size: vec3u, place: u32) -> vec3u {
    let row = place / size.x;
    return vec3u(place % size.x, row % size.y, row / size.y);
}

// A sphere's least screen coordinates in xy, and its greatest in zw. In a perspective view, the whole sphere
// must be in front of the eye.
fn screen_extent(centre: vec3f, radius: f32) -> vec4f {
    if grid.orthographic != 0 { return vec4f(centre.xy - radius, centre.xy + radius); }
    let clearance = (centre.z - radius) * (centre.z + radius);
    let spread = radius * sqrt(centre.xy * centre.xy + clearance);
    return vec4f(centre.xy * centre.z - spread, centre.xy * centre.z + spread) / clearance;
}

// The box of the columns, rows and slices that a bounding sphere touches. A sphere that is wholly behind the
// eye gets tiles but no slices.
fn light_box(bound: vec4f) -> vec2u {
    // In an orthographic view, the rounding error of the tile edges grows with the distance to the screen's
    // corner.
    let corner = select(0, length(grid.first_edge), grid.orthographic != 0);
    let radius = bound.w + RADIUS_PADDING * (length(bound.xyz) + bound.w + corner);
    let depth = bound.z;
    let last = vec3f(grid.size - 1);
    var low = vec3f(0, 0, slice_coordinate(depth - radius) - SLICE_PADDING);
    var high = vec3f(last.xy, slice_coordinate(depth + radius) + SLICE_PADDING);
    let loose = grid.orthographic == 0 && depth <= TANGENT_DEPTH * radius;
    if !loose {
        let extent = screen_extent(bound.xyz, radius);
        low = vec3f((extent.xy - grid.first_edge) / grid.edge_step, low.z);
        high = vec3f((extent.zw - grid.first_edge) / grid.edge_step, high.z);
        if any(high.xy < vec2f()) || any(low.xy >= last.xy + 1) {
            return vec2u(EMPTY_BOX.x | pack_corner(vec3u(1, 1, 0)), 0);
        }
    }
    var box = vec2u(pack_corner(vec3u(clamp(low, vec3f(), last))), pack_corner(vec3u(clamp(high, vec3f(), last))));
    if depth + radius <= 0 { box.x |= EMPTY_BOX.x; }
    if loose { box.y |= BOX_LOOSE; }
    return box;
}
