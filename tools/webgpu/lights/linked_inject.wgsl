// UE, dispatch 1 of 2: builds a linked list of lights for each cell, in `heads` and `links`, with one thread
// per cell. The thread tests each of the prepass's lights against the cell's axis-aligned box in view space:
// first the sphere of the light's reach, and for a spot also the cone plane. Each hit takes a link from one
// global counter, and becomes the head of the cell's list.
//
// Written from a description of Unreal Engine 5.4's light grid.
#import "cell.wgsl"
#import "format_a.wgsl"
#import "sorted.wgsl"

const NO_LINK = 0xFFFFFFFFu;

struct Links {
    // The number of links requested. It keeps counting past the end of `items`.
    count: atomic<u32>,
    // Each link has a light's entry, and the index of the cell's previous link.
    items: array<vec2u>,
}

// The allocation counter of Format A's list, which this kernel zeroes for linked_compact.
@group(0) @binding(7) var<storage, read_write> counter: u32;
@group(0) @binding(8) var<storage, read_write> heads: array<atomic<u32>>;
@group(0) @binding(9) var<storage, read_write> links: Links;

fn append(cell: u32, entry: u32) {
    let link = atomicAdd(&links.count, 1);
    if link < arrayLength(&links.items) {
        links.items[link] = vec2u(entry, atomicExchange(&heads[cell], link));
    }
}

fn touches_box(least: vec3f, greatest: vec3f, apex: vec3f, reach: f32) -> bool {
    let outside = apex - clamp(apex, least, greatest);
    return dot(outside, outside) < reach * reach;
}

fn box_passes_cone_plane(centre: vec3f, extent: vec3f, spot: Light) -> bool {
    let normal = cone_plane_normal(centre, spot);
    return dot(centre - spot.apex, normal) - dot(extent, abs(normal)) <= spot.source_radius;
}

@compute @workgroup_size(4, 4, 4)
fn main(@builtin(global_invocation_id) at: vec3u) {
    if any(at >= grid.size) { return; }
    let index = cell_index(at);
    if index == 0 { counter = 0; }
    atomicStore(&heads[index], NO_LINK);

    let cell = cell_at(at);
    let least = vec3f(min(cell.low * spread_at(cell.near), cell.low * spread_at(cell.far)), cell.near);
    let greatest = vec3f(max(cell.high * spread_at(cell.near), cell.high * spread_at(cell.far)), cell.far);
    let centre = 0.5 * (least + greatest);
    let extent = 0.5 * (greatest - least);
    // The last slice is unbounded and has no box, so its cells use the planes test.
    let unbounded = at.z == last_slice();

    var taken = 0u;
    for (var i = 0u; i < sorted.point_count && taken < CAP; i++) {
        let sphere = lights[i].bound;
        if unbounded {
            if !passes_planes(cell, sphere) { continue; }
        } else if !touches_box(least, greatest, sphere.xyz, sphere.w) {
            continue;
        }
        append(index, lights[i].entry);
        taken++;
    }
    taken = 0;
    for (var i = sorted.point_count; i < sorted.count && taken < CAP; i++) {
        if unbounded {
            if !passes_planes(cell, lights[i].bound) { continue; }
        } else if !touches_box(least, greatest, lights[i].apex, lights[i].reach)
            || !box_passes_cone_plane(centre, extent, lights[i]) {
            continue;
        }
        append(index, lights[i].entry);
        taken++;
    }
}
