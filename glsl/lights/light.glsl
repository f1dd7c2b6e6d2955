// A light in the form that the tests use, and the *box* of cells that its bounding sphere touches. Declares no
// buffer.
#ifndef LIGHT_GLSL
#define LIGHT_GLSL

#include "grid.glsl"

const uint ID_MASK = SPOT_BIT - 1;

struct Light {
    // The bounding sphere: centre and radius.
    vec4 bound;
    vec3 apex;
    // The light's range plus its source radius.
    float reach;
    vec3 direction;
    // The cosine and the sine of a spot's half-angle.
    float cosine;
    float sine;
    float source_radius;
    // The light's id, plus SPOT_BIT for a spot.
    uint entry;
};

Light point_light(uint id, vec3 position, float range, float source_radius) {
    float reach = range + source_radius;
    return Light(vec4(position, reach), position, reach, vec3(0.0), -1.0, 0.0, source_radius, id);
}

Light spot_light(uint id, vec3 apex, float range, float source_radius, vec3 direction, float cosine) {
    float reach = range + source_radius;
    vec4 bound = vec4(apex, reach);
    if (cosine >= NARROW_COSINE) {
        float radius = reach / (2.0 * cosine * cosine);
        bound = vec4(apex + radius * direction, radius + source_radius);
    }
    float sine = sqrt((1.0 - cosine) * (1.0 + cosine));
    return Light(bound, apex, reach, direction, cosine, sine, source_radius, id | SPOT_BIT);
}

// A box is two words: its least cell and its greatest cell. Each word packs x, y and z, with a spare *guard*
// bit above each, so that one subtraction compares all three axes (see `boxes_overlap`).
const uint BOX_GUARDS = (1u << 10) | (1u << 21) | (1u << 29);
// Set in a box's second word if the sphere is too near the eye's plane to project. Such a *loose* box covers
// every tile.
const uint BOX_LOOSE = 1u << 31;
const uvec2 EMPTY_BOX = uvec2(127u << 22, 0);
// A sphere's tangents lose precision near the eye's plane. They are used only if the centre's depth is more
// than this many radii.
const float TANGENT_DEPTH = 1.125;
// Margins for rounding errors: a fraction of the sphere's distance from the eye, and a fraction of a slice.
const float RADIUS_PADDING = 3.0e-6;
const float SLICE_PADDING = 1.0e-4;

uint pack_corner(uvec3 at) {
    return at.x | (at.y << 11) | (at.z << 22);
}

uvec3 unpack_corner(uint corner) {
    return uvec3(corner, corner >> 11, corner >> 22) & uvec3(1023, 1023, 127);
}

// Subtracts each box's least cell from the other's greatest. A negative difference borrows that axis's guard
// bit.
bool boxes_overlap(uvec2 a, uvec2 b) {
    return (((a.y | BOX_GUARDS) - b.x) & ((b.y | BOX_GUARDS) - a.x) & BOX_GUARDS) == BOX_GUARDS;
}

// The number of cells along each axis of a box. An empty box has 0 on at least one axis.
uvec3 box_size(uvec2 box) {
    return uvec3(max(ivec3(unpack_corner(box.y)) - ivec3(unpack_corner(box.x)) + 1, 0));
}

// The offset of cell number `place` in a box of this size. Cells are numbered along x first, then y, then z.
uvec3 box_offset(uvec3 size, uint place) {
    uint row = place / size.x;
    return uvec3(place % size.x, row % size.y, row / size.y);
}

// A sphere's least screen coordinates in xy, and its greatest in zw. In a perspective view, the whole sphere
// must be in front of the eye.
vec4 screen_extent(vec3 centre, float radius) {
    if (grid.orthographic != 0) return vec4(centre.xy - radius, centre.xy + radius);
    float clearance = (centre.z - radius) * (centre.z + radius);
    vec2 spread = radius * sqrt(centre.xy * centre.xy + clearance);
    return vec4(centre.xy * centre.z - spread, centre.xy * centre.z + spread) / clearance;
}

// The box of the columns, rows and slices that a bounding sphere touches. A sphere that is wholly behind the
// eye gets tiles but no slices.
uvec2 light_box(vec4 bound) {
    // In an orthographic view, the rounding error of the tile edges grows with the distance to the screen's
    // corner.
    float corner = grid.orthographic != 0 ? length(grid.first_edge) : 0.0;
    float radius = bound.w + RADIUS_PADDING * (length(bound.xyz) + bound.w + corner);
    float depth = bound.z;
    vec3 last = vec3(grid.size - 1);
    vec3 low = vec3(0.0, 0.0, slice_coordinate(depth - radius) - SLICE_PADDING);
    vec3 high = vec3(last.xy, slice_coordinate(depth + radius) + SLICE_PADDING);
    bool loose = grid.orthographic == 0 && depth <= TANGENT_DEPTH * radius;
    if (!loose) {
        vec4 extent = screen_extent(bound.xyz, radius);
        low.xy = (extent.xy - grid.first_edge) / grid.edge_step;
        high.xy = (extent.zw - grid.first_edge) / grid.edge_step;
        if (any(lessThan(high.xy, vec2(0.0))) || any(greaterThanEqual(low.xy, last.xy + 1.0))) {
            return uvec2(EMPTY_BOX.x | pack_corner(uvec3(1, 1, 0)), 0);
        }
    }
    uvec2 box = uvec2(pack_corner(uvec3(clamp(low, vec3(0.0), last))),
                      pack_corner(uvec3(clamp(high, vec3(0.0), last))));
    if (depth + radius <= 0.0) box.x |= EMPTY_BOX.x;
    if (loose) box.y |= BOX_LOOSE;
    return box;
}

#endif
