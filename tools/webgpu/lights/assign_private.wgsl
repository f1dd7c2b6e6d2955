// A0, the pass as the engine ships it: builds Format A's `cells` and `list` with one thread per cell. The
// thread tests every visible light straight from the world-space tables, and gathers the ids in a private list,
// which WGSL zeroes. It rebuilds the cell's corners for every spot, and the last slice accepts every spot.
// Needs a perspective camera.
//
// With DECALS, each thread also keeps a sorted private array of decals.
#import "cell.wgsl"
#import "decal.wgsl"
#import "list.wgsl"
#import "tables.wgsl"
#import "visible_list.wgsl"

@group(0) @binding(6) var<storage, read_write> cells: array<vec2u>;

#ifdef NO_ARRAY
const KEPT = 1u;
#else
const KEPT = CAP;
#endif

// A cell's six planes, with unit normals that point inwards. They use the world's axes, with the eye as origin.
struct Frustum {
    left: vec4f,
    right: vec4f,
    bottom: vec4f,
    top: vec4f,
    near: vec4f,
    far: vec4f,
}

fn side_plane(axis: vec3f, slope: f32) -> vec4f {
    return vec4f(normalize(axis - slope * grid.forward), 0);
}

fn cell_frustum(at: vec3u) -> Frustum {
#ifdef NO_FRUSTUM
    return Frustum(
        vec4f(grid.right, 0), vec4f(-grid.right, 1), vec4f(grid.up, 0), vec4f(-grid.up, 1),
        vec4f(grid.forward, 0), vec4f(-grid.forward, grid.far),
    );
#else
#ifdef NO_SLICE_MAPPING
    let depths = vec2f(f32(at.z), f32(at.z + 1));
#else
    let depths = vec2f(slice_depth(at.z), slice_depth(at.z + 1));
#endif
    let low = tile_edges(at.xy);
    let high = tile_edges(at.xy + 1);
    return Frustum(
        side_plane(grid.right, low.x), -side_plane(grid.right, high.x),
        side_plane(grid.up, low.y), -side_plane(grid.up, high.y),
        vec4f(grid.forward, -depths.x), vec4f(-grid.forward, depths.y),
    );
#endif
}

fn sphere_in_frustum(f: Frustum, sphere: vec4f) -> bool {
    let centre = vec4f(sphere.xyz, 1);
    let sides = min(min(dot(f.left, centre), dot(f.right, centre)), min(dot(f.bottom, centre), dot(f.top, centre)));
    return min(sides, min(dot(f.near, centre), dot(f.far, centre))) > -sphere.w;
}

fn intersection(a: vec4f, b: vec4f, c: vec4f) -> vec3f {
    let bc = cross(b.xyz, c.xyz);
    return -(a.w * bc + b.w * cross(c.xyz, a.xyz) + c.w * cross(a.xyz, b.xyz)) / dot(a.xyz, bc);
}

// The four corners on the near or far plane. They are never indexed by a variable, so they stay in registers.
fn end_corners(f: Frustum, end: vec4f) -> mat4x3f {
    return mat4x3f(
        intersection(f.left, f.bottom, end), intersection(f.right, f.bottom, end),
        intersection(f.left, f.top, end), intersection(f.right, f.top, end),
    );
}

fn farthest(corners: mat4x3f, centre: vec3f) -> f32 {
    return max(
        max(distance(corners[0], centre), distance(corners[1], centre)),
        max(distance(corners[2], centre), distance(corners[3], centre)),
    );
}

fn frustum_sphere(f: Frustum) -> vec4f {
    let near = end_corners(f, f.near);
    let far = end_corners(f, f.far);
    let centre = (near + far) * vec4f(1.0 / 8);
    return vec4f(centre, max(farthest(near, centre), farthest(far, centre)));
}

fn reaches(frustum: Frustum, slice: u32, entry: u32) -> bool {
    let id = entry & ID_MASK;
    if entry < SPOT_BIT {
        let row = &points[id];
        return sphere_in_frustum(frustum, vec4f(row.position - grid.eye, row.range + row.source_radius));
    }
    let row = &spots[id];
    let spot = spot_light(id, vector(row.position) - grid.eye, row.range, row.source_radius,
                          vector(row.direction), row.cosine);
#ifdef LAST_SLICE_FIX
    if slice == last_slice() { return sphere_in_frustum(frustum, spot.bound); }
#else
    // In the engine this slice's sphere is NaN, so nothing is rejected. WGSL does not promise how
    // NaN compares, so the defect is spelt out.
    if slice == last_slice() { return true; }
#endif
    return passes_cone(frustum_sphere(frustum), spot);
}

#ifdef DECALS
// The largest decal ids found so far, in descending order.
var<private> kept_decals: array<u32, DECAL_CAP>;

fn box_passes(plane: vec4f, decal: DecalRow) -> bool {
    return dot(plane, vec4f(decal.position - grid.eye, 1)) > -box_reach(decal.half_axes, plane.xyz);
}

// Inserts a decal into `kept_decals` if it passes the frustum and its id is among the largest. Returns the new
// count.
fn meet_decal(f: Frustum, id: u32, count: u32) -> u32 {
    let decal = decals[id];
    if !box_passes(f.near, decal) || !box_passes(f.far, decal) || !box_passes(f.left, decal) ||
        !box_passes(f.right, decal) || !box_passes(f.bottom, decal) || !box_passes(f.top, decal) { return count; }
    var place = count;
    for (; place > 0 && kept_decals[place - 1] < id; place--) {
        if place < DECAL_CAP { kept_decals[place] = kept_decals[place - 1]; }
    }
    if place < DECAL_CAP { kept_decals[place] = id; }
    return min(count + 1, DECAL_CAP);
}
#endif

@compute @workgroup_size(4, 4, 4)
fn main(@builtin(global_invocation_id) at: vec3u) {
    if any(at >= grid.size) { return; }
#ifdef FLOOR
    cells[cell_index(at)] = EMPTY_CELL;
#else
    // The ids of the points, followed by those of the spots. WGSL zeroes every variable, and this kernel exists
    // to measure that cost.
    var found = array<u32, 2 * KEPT>();
    var counts = vec2u();
    var largest = vec2u();
    var decal_count = 0u;
    let frustum = cell_frustum(at);

    for (var i = 0u; i < visible.count; i++) {
        let entry = visible.entries[i];
#ifdef DECALS
        if entry >= DECAL_BIT {
            decal_count = meet_decal(frustum, entry & ID_MASK, decal_count);
            continue;
        }
#endif
        if !reaches(frustum, at.z, entry) { continue; }
        let id = entry & ID_MASK;
        let spot = entry >= SPOT_BIT;
        let base = select(0, KEPT, spot);
        let count = select(counts.x, counts.y, spot);
        var top = select(largest.x, largest.y, spot);
        if count < KEPT {
            found[base + count] = id;
            counts += vec2u(vec2(!spot, spot));
            top = max(top, id);
        } else if id < top {
            // The list is full, so this id replaces the largest. The same loop finds the new largest.
            let evicted = top;
            top = id;
            for (var k = base; k < base + KEPT; k++) {
                if found[k] == evicted { found[k] = id; }
                top = max(top, found[k]);
            }
        }
        largest = select(largest, vec2u(top), vec2(!spot, spot));
    }

    let total = counts.x + counts.y + decal_count;
#ifdef ATOMIC_IF_LIT
    var first = 0u;
    if total > 0 { first = atomicAdd(&list.allocated, total); }
#else
    let first = atomicAdd(&list.allocated, total);
#endif
    cells[cell_index(at)] = pack_cell_with_decals(vec3u(counts, decal_count), first);
    for (var k = 0u; k < counts.x; k++) {
        store_entry(first + k, found[k]);
    }
    for (var k = 0u; k < counts.y; k++) {
        store_entry(first + counts.x + k, found[KEPT + k]);
    }
#ifdef DECALS
    for (var k = 0u; k < decal_count; k++) {
        store_entry(first + total - 1 - k, kept_decals[k]);
    }
#endif
#endif
}
