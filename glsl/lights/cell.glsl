// A cell's shape in view space, and the tests of a light against it.
#ifndef CELL_GLSL
#define CELL_GLSL

#include "light.glsl"

struct Cell {
    // The screen coordinates of the left and lower side planes, and of the right and upper ones.
    vec2 low;
    vec2 high;
    // The lengths of those planes' normals, (1, -slope). A radius is scaled by these, so the planes need no
    // normalising.
    vec2 low_length;
    vec2 high_length;
    float near;
    float far;
};

// The lengths of the normals (1, -slope) of the side planes at these screen coordinates.
vec2 normal_lengths(vec2 edges) {
    vec2 slopes = vec2(slope_at(edges.x), slope_at(edges.y));
    return sqrt(1.0 + slopes * slopes);
}

// The part of a tile that lies between two depths.
Cell cell_between(uvec2 tile, float near, float far) {
    vec2 low = tile_edges(tile);
    vec2 high = tile_edges(tile + 1);
    return Cell(low, high, normal_lengths(low), normal_lengths(high), near, far);
}

Cell cell_at(uvec3 at) {
    return cell_between(at.xy, slice_depth(at.z), slice_depth(at.z + 1));
}

// Whether a bounding sphere passes the two side planes of the cell's column (x), and those of its row (y). A
// sphere *passes* a plane unless it is wholly outside that plane.
bvec2 passes_sides(Cell cell, vec4 bound) {
    vec2 inside_low = bound.xy - cell.low * spread_at(bound.z) + bound.w * cell.low_length;
    vec2 inside_high = cell.high * spread_at(bound.z) - bound.xy + bound.w * cell.high_length;
    return greaterThan(min(inside_low, inside_high), vec2(0.0));
}

bool passes_depths(Cell cell, vec4 bound) {
    return bound.z + bound.w > cell.near && bound.z - bound.w < cell.far;
}

bool passes_planes(Cell cell, vec4 bound) {
    return all(passes_sides(cell, bound)) && passes_depths(cell, bound);
}

// The mean of the cell's eight corners. It is meaningless in the last slice, which is unbounded.
vec3 cell_centre(Cell cell) {
    float depth = 0.5 * (cell.near + cell.far);
    return vec3(0.5 * (cell.low + cell.high) * spread_at(depth), depth);
}

// The cell's bounding sphere, around `cell_centre`.
vec4 cell_sphere(Cell cell) {
    vec3 centre = cell_centre(cell);
    vec2 at_near = max(abs(cell.low * spread_at(cell.near) - centre.xy),
                       abs(cell.high * spread_at(cell.near) - centre.xy));
    vec2 at_far = max(abs(cell.low * spread_at(cell.far) - centre.xy),
                      abs(cell.high * spread_at(cell.far) - centre.xy));
    float half_depth = 0.5 * (cell.far - cell.near);
    return vec4(centre, sqrt(max(dot(at_near, at_near), dot(at_far, at_far)) + half_depth * half_depth));
}

// Whether a sphere may touch a spot's cone. The sphere must not be wholly outside the cone's side, beyond its
// reach, or behind its apex.
bool touches_cone(vec4 sphere, Light spot) {
    vec3 offset = sphere.xyz - spot.apex;
    float along = dot(offset, spot.direction);
    float across = length(offset - along * spot.direction);
    return max(across * spot.cosine - along * spot.sine, max(along - spot.reach, -along)) <= sphere.w;
}

// Whether a sphere touches the spot's source sphere. If the source radius is 0, `touches_cone` is true whenever
// this is, so a caller may skip this test.
bool touches_source(vec4 sphere, Light spot) {
    vec3 offset = sphere.xyz - spot.apex;
    float source = sphere.w + spot.source_radius;
    return dot(offset, offset) < source * source;
}

// Whether a spot's cone or source may touch a sphere.
bool passes_cone(vec4 sphere, Light spot) {
    return touches_cone(sphere, spot) || touches_source(sphere, spot);
}

// The planes test, followed for a spot by the cone test. It builds the cell's shape on every call, so it suits
// a thread that tests a cell only once.
bool passes_planes_and_cone(uvec3 at, Light light) {
    Cell cell = cell_at(at);
    if (!passes_planes(cell, light.bound)) return false;
    return light.entry < SPOT_BIT || at.z == last_slice() || passes_cone(cell_sphere(cell), light);
}

// A point counts as on the cone's axis if its distance from the axis is at most this fraction of its distance
// from the apex.
const float ON_AXIS = 1.0e-6;

// The outward normal of the *cone plane*: the plane that is tangent to the cone on the side that faces
// `centre`. If `centre` is on the axis there is no such side, and the normal is zero, which rejects nothing.
vec3 cone_plane_normal(vec3 centre, Light spot) {
    vec3 offset = centre - spot.apex;
    vec3 across = offset - dot(offset, spot.direction) * spot.direction;
    float squared = dot(across, across);
    if (squared <= ON_AXIS * ON_AXIS * dot(offset, offset)) return vec3(0.0);
    return across * (inversesqrt(squared) * spot.cosine) - spot.direction * spot.sine;
}

// Whether any corner of the cell is on the cone's side of the cone plane, or within the source radius of it.
bool passes_cone_plane(Cell cell, vec3 centre, Light spot) {
    vec3 normal = cone_plane_normal(centre, spot);
    vec2 sideways = min(cell.low * normal.xy, cell.high * normal.xy);
    vec2 ends = (sideways.x + sideways.y) * vec2(spread_at(cell.near), spread_at(cell.far)) +
                normal.z * vec2(cell.near, cell.far);
    return min(ends.x, ends.y) - dot(spot.apex, normal) <= spot.source_radius;
}

#endif
