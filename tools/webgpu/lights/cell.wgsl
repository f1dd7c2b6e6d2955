// A cell's shape in view space, and the tests of a light against it.
#import "light.wgsl"

struct Cell {
    // The screen coordinates of the left and lower side planes, and of the right and upper ones.
    low: vec2f,
    high: vec2f,
    // The lengths of those planes' normals, (1, -slope). A radius is scaled by these, so the planes need no
    // normalising.
    low_length: vec2f,
    high_length: vec2f,
    near: f32,
    far: f32,
}

// The lengths of the normals (1, -slope) of the side planes at these screen coordinates.
fn normal_lengths(edges: vec2f) -> vec2f {
    let slopes = vec2f(slope_at(edges.x), slope_at(edges.y));
    return sqrt(1 + slopes * slopes);
}

// The part of a tile that lies between two depths.
fn cell_between(tile: vec2u, near: f32, far: f32) -> Cell {
    let low = tile_edges(tile);
    let high = tile_edges(tile + 1);
    return Cell(low, high, normal_lengths(low), normal_lengths(high), near, far);
}

fn cell_at(at: vec3u) -> Cell {
    return cell_between(at.xy, slice_depth(at.z), slice_depth(at.z + 1));
}

// Whether a bounding sphere passes the two side planes of the cell's column (x), and those of its row (y). A
// sphere *passes* a plane unless it is wholly outside that plane.
fn passes_sides(cell: Cell, bound: vec4f) -> vec2<bool> {
    let inside_low = bound.xy - cell.low * spread_at(bound.z) + bound.w * cell.low_length;
    let inside_high = cell.high * spread_at(bound.z) - bound.xy + bound.w * cell.high_length;
    return min(inside_low, inside_high) > vec2f();
}

fn passes_depths(cell: Cell, bound: vec4f) -> bool {
    return bound.z + bound.w > cell.near && bound.z - bound.w < cell.far;
}

fn passes_planes(cell: Cell, bound: vec4f) -> bool {
    return all(passes_sides(cell, bound)) && passes_depths(cell, bound);
}

// The mean of the cell's eight corners. It is meaningless in the last slice, which is unbounded.
fn cell_centre(cell: Cell) -> vec3f {
    let depth = 0.5 * (cell.near + cell.far);
    return vec3f(0.5 * (cell.low + cell.high) * spread_at(depth), depth);
}

// The cell's bounding sphere, around `cell_centre`.
fn cell_sphere(cell: Cell) -> vec4f {
    let centre = cell_centre(cell);
    let at_near = max(abs(cell.low * spread_at(cell.near) - centre.xy),
                      abs(cell.high * spread_at(cell.near) - centre.xy));
    let at_far = max(abs(cell.low * spread_at(cell.far) - centre.xy),
                     abs(cell.high * spread_at(cell.far) - centre.xy));
    let half_depth = 0.5 * (cell.far - cell.near);
    return vec4f(centre, sqrt(max(dot(at_near, at_near), dot(at_far, at_far)) + half_depth * half_depth));
}

// Whether a sphere may touch a spot's cone. The sphere must not be wholly outside the cone's side, beyond its
// reach, or behind its apex.
fn touches_cone(sphere: vec4f, spot: Light) -> bool {
    let offset = sphere.xyz - spot.apex;
    let along = dot(offset, spot.direction);
    let across = length(offset - along * spot.direction);
    return max(across * spot.cosine - along * spot.sine, max(along - spot.reach, -along)) <= sphere.w;
}

// Whether a sphere touches the spot's source sphere. If the source radius is 0, `touches_cone` is true whenever
// this is, so a caller may skip this test.
fn touches_source(sphere: vec4f, spot: Light) -> bool {
    let offset = sphere.xyz - spot.apex;
    let source = sphere.w + spot.source_radius;
    return dot(offset, offset) < source * source;
}

// Whether a spot's cone or source may touch a sphere.
fn passes_cone(sphere: vec4f, spot: Light) -> bool {
    return touches_cone(sphere, spot) || touches_source(sphere, spot);
}

// The planes test, followed for a spot by the cone test. It builds the cell's shape on every call, so it suits
// a thread that tests a cell only once.
fn passes_planes_and_cone(at: vec3u, light: Light) -> bool {
    let cell = cell_at(at);
    if !passes_planes(cell, light.bound) { return false; }
    return light.entry < SPOT_BIT || at.z == last_slice() || passes_cone(cell_sphere(cell), light);
}

// A point counts as on the cone's axis if its distance from the axis is at most this fraction of its distance
// from the apex.
const ON_AXIS = 1.0e-6;

// The outward normal of the *cone plane*: the plane that is tangent to the cone on the side that faces
// `centre`. If `centre` is on the axis there is no such side, and the normal is zero, which rejects nothing.
fn cone_plane_normal(centre: vec3f, spot: Light) -> vec3f {
    let offset = centre - spot.apex;
    let across = offset - dot(offset, spot.direction) * spot.direction;
    let squared = dot(across, across);
    if squared <= ON_AXIS * ON_AXIS * dot(offset, offset) { return vec3f(); }
    return across * (inverseSqrt(squared) * spot.cosine) - spot.direction * spot.sine;
}

// Whether any corner of the cell is on the cone's side of the cone plane, or within the source radius of it.
fn passes_cone_plane(cell: Cell, centre: vec3f, spot: Light) -> bool {
    let normal = cone_plane_normal(centre, spot);
    let sideways = min(cell.low * normal.xy, cell.high * normal.xy);
    let ends = (sideways.x + sideways.y) * vec2f(spread_at(cell.near), spread_at(cell.far)) +
               normal.z * vec2f(cell.near, cell.far);
    return min(ends.x, ends.y) - dot(spot.apex, normal) <= spot.source_radius;
}
