#version 450
// A0, the pass as the engine ships it: builds Format A's `cells` and `list`. One thread per cell tests every
// visible light straight from the world-space tables, and gathers the ids in a zeroed private list. It rebuilds
// the cell's corners for every spot, and the last slice accepts every spot. Needs a perspective camera.
//
// The variant `fix` tests spots in the last slice too. Each of the next six removes some work, to show what a
// frame with no lights pays for. Of those six, only `atomic` is still right when there are lights.
// @variant fix LAST_SLICE_FIX=1
// @variant atomic ATOMIC_IF_LIT=1
// @variant slice NO_SLICE_MAPPING=1
// @variant frustum NO_FRUSTUM=1
// @variant array NO_ARRAY=1
// @variant bare NO_ARRAY=1 ATOMIC_IF_LIT=1 NO_FRUSTUM=1
// @variant floor FLOOR=1
//
// With DECALS a thread also keeps a sorted array of decals. `decals_alone` is for a frame with no lights.
// @variant decals DECALS=1
// @variant fix_decals DECALS=1 LAST_SLICE_FIX=1
// @variant decals_alone DECALS=1 NO_ARRAY=1 ATOMIC_IF_LIT=1
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_null_initializer : require
#include "cell.glsl"
#include "decal.glsl"
#include "list.glsl"
#include "tables.glsl"

layout(local_size_x = 4, local_size_y = 4, local_size_z = 4) in;

layout(binding = 3) readonly buffer Visible {
    uint count;
    uint entries[];
} visible;
layout(binding = 6) writeonly buffer Cells { uvec2 cells[]; };

#ifdef NO_ARRAY
const uint KEPT = 1;
#else
const uint KEPT = CAP;
#endif

// A cell's six planes, with unit normals that point inwards. They use the world's axes, with the eye as origin.
struct Frustum {
    vec4 left, right, bottom, top, near, far;
};

vec4 side_plane(vec3 axis, float slope) {
    return vec4(normalize(axis - slope * grid.forward), 0.0);
}

Frustum cell_frustum(uvec3 at) {
#ifdef NO_FRUSTUM
    return Frustum(vec4(grid.right, 0.0), vec4(-grid.right, 1.0), vec4(grid.up, 0.0), vec4(-grid.up, 1.0),
                   vec4(grid.forward, 0.0), vec4(-grid.forward, grid.far));
#else
#ifdef NO_SLICE_MAPPING
    vec2 depths = vec2(at.z, at.z + 1);
#else
    vec2 depths = vec2(slice_depth(at.z), slice_depth(at.z + 1));
#endif
    vec2 low = tile_edges(at.xy);
    vec2 high = tile_edges(at.xy + 1);
    return Frustum(side_plane(grid.right, low.x), -side_plane(grid.right, high.x), side_plane(grid.up, low.y),
                   -side_plane(grid.up, high.y), vec4(grid.forward, -depths.x), vec4(-grid.forward, depths.y));
#endif
}

bool sphere_in_frustum(Frustum f, vec4 sphere) {
    vec4 centre = vec4(sphere.xyz, 1.0);
    float sides = min(min(dot(f.left, centre), dot(f.right, centre)), min(dot(f.bottom, centre), dot(f.top, centre)));
    return min(sides, min(dot(f.near, centre), dot(f.far, centre))) > -sphere.w;
}

vec3 intersection(vec4 a, vec4 b, vec4 c) {
    vec3 bc = cross(b.xyz, c.xyz);
    return -(a.w * bc + b.w * cross(c.xyz, a.xyz) + c.w * cross(a.xyz, b.xyz)) / dot(a.xyz, bc);
}

// The four corners on the near or far plane. They are never indexed by a variable, so they stay in registers.
mat4x3 end_corners(Frustum f, vec4 end) {
    return mat4x3(intersection(f.left, f.bottom, end), intersection(f.right, f.bottom, end),
                  intersection(f.left, f.top, end), intersection(f.right, f.top, end));
}

float farthest(mat4x3 corners, vec3 centre) {
    return max(max(distance(corners[0], centre), distance(corners[1], centre)),
               max(distance(corners[2], centre), distance(corners[3], centre)));
}

vec4 frustum_sphere(Frustum f) {
    mat4x3 near = end_corners(f, f.near);
    mat4x3 far = end_corners(f, f.far);
    vec3 centre = (near + far) * vec4(1.0 / 8.0);
    return vec4(centre, max(farthest(near, centre), farthest(far, centre)));
}

bool reaches(Frustum frustum, uint slice, uint entry) {
    uint id = entry & ID_MASK;
    if (entry < SPOT_BIT) {
        return sphere_in_frustum(frustum, vec4(points[id].position - grid.eye,
                                               points[id].range + points[id].source_radius));
    }
    Light spot = spot_light(id, VECTOR(spots[id].position) - grid.eye, spots[id].range, spots[id].source_radius,
                            VECTOR(spots[id].direction), spots[id].cosine);
#ifdef LAST_SLICE_FIX
    if (slice == last_slice()) return sphere_in_frustum(frustum, spot.bound);
#else
    // In the engine this slice's sphere is NaN, so nothing is rejected. Vulkan does not promise
    // how NaN compares, so the defect is spelt out.
    if (slice == last_slice()) return true;
#endif
    return passes_cone(frustum_sphere(frustum), spot);
}

#ifdef DECALS
// The largest decal ids found so far, in descending order.
uint kept_decals[DECAL_CAP] = {};

bool box_passes(vec4 plane, DecalRow decal) {
    return dot(plane, vec4(decal.position - grid.eye, 1.0)) > -box_reach(decal.half_axes, plane.xyz);
}

// Inserts a decal into `kept_decals` if it passes the frustum and its id is among the largest. Returns the new
// count.
uint meet_decal(Frustum f, uint id, uint count) {
    DecalRow decal = decals[id];
    if (!box_passes(f.near, decal) || !box_passes(f.far, decal) || !box_passes(f.left, decal) ||
        !box_passes(f.right, decal) || !box_passes(f.bottom, decal) || !box_passes(f.top, decal)) return count;
    uint place = count;
    for (; place > 0 && kept_decals[place - 1] < id; place--) {
        if (place < DECAL_CAP) kept_decals[place] = kept_decals[place - 1];
    }
    if (place < DECAL_CAP) kept_decals[place] = id;
    return min(count + 1, DECAL_CAP);
}
#endif

void main() {
    uvec3 at = gl_GlobalInvocationID;
    if (any(greaterThanEqual(at, grid.size))) return;
#ifdef FLOOR
    cells[cell_index(at)] = EMPTY_CELL;
#else
    // The ids of the points, followed by those of the spots. WGSL zeroes every variable, and this kernel exists
    // to measure that cost, so the GLSL zeroes the array too.
    uint found[2 * KEPT] = {};
    uvec2 counts = uvec2(0);
    uvec2 largest = uvec2(0);
    uint decal_count = 0;
    Frustum frustum = cell_frustum(at);

    for (uint i = 0; i < visible.count; i++) {
        uint entry = visible.entries[i];
#ifdef DECALS
        if (entry >= DECAL_BIT) {
            decal_count = meet_decal(frustum, entry & ID_MASK, decal_count);
            continue;
        }
#endif
        if (!reaches(frustum, at.z, entry)) continue;
        uint id = entry & ID_MASK;
        bool spot = entry >= SPOT_BIT;
        uint base = spot ? KEPT : 0;
        uint count = spot ? counts.y : counts.x;
        uint top = spot ? largest.y : largest.x;
        if (count < KEPT) {
            found[base + count] = id;
            counts += uvec2(!spot, spot);
            top = max(top, id);
        } else if (id < top) {
            // The list is full, so this id replaces the largest. The same loop finds the new largest.
            uint evicted = top;
            top = id;
            for (uint k = base; k < base + KEPT; k++) {
                if (found[k] == evicted) found[k] = id;
                top = max(top, found[k]);
            }
        }
        largest = spot ? uvec2(largest.x, top) : uvec2(top, largest.y);
    }

    uint total = counts.x + counts.y + decal_count;
#ifdef ATOMIC_IF_LIT
    uint first = total > 0 ? atomicAdd(list.allocated, total) : 0;
#else
    uint first = atomicAdd(list.allocated, total);
#endif
    cells[cell_index(at)] = pack_cell_with_decals(uvec3(counts, decal_count), first);
    for (uint k = 0; k < counts.x; k++) {
        store_entry(first + k, found[k]);
    }
    for (uint k = 0; k < counts.y; k++) {
        store_entry(first + counts.x + k, found[KEPT + k]);
    }
#ifdef DECALS
    for (uint k = 0; k < decal_count; k++) {
        store_entry(first + total - 1 - k, kept_decals[k]);
    }
#endif
#endif
}
