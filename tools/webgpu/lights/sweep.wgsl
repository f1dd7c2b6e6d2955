// The per-cell work of A1, A2 and A3. A cell's thread *sweeps* over the lights twice, in order. The first sweep
// counts the hits, the thread then allocates room in the list, and the second sweep writes the ids. So the
// thread needs no private list.
//
// LAZY_SPHERE delays building the cell's bounding sphere until the first spot needs it. CONE_PLANE adds the
// cone plane to the spot test.
#import "allocate.wgsl"
#import "cell.wgsl"
#import "sorted.wgsl"

@group(0) @binding(6) var<storage, read_write> cells: array<vec2u>;

struct Sweep {
    at: vec3u,
    cell: Cell,
    sphere: vec4f,
    // The points (x) and spots (y) that this sweep has accepted so far, and the most of each that it may
    // accept.
    taken: vec2u,
    limit: vec2u,
    // The index in the list of the cell's first entry. `begin_writing` sets it.
    first: u32,
}

fn begin_counting(at: vec3u) -> Sweep {
    let cell = cell_at(at);
#ifdef LAZY_SPHERE
    let sphere = vec4f(-1);
#else
    let sphere = cell_sphere(cell);
#endif
    // A thread past the grid's edge takes nothing, but stays for barriers and subgroup operations.
    return Sweep(at, cell, sphere, vec2u(), vec2u(select(0, CAP, all(at < grid.size))), 0);
}

// Allocates room for the counted lights, stores the cell, and starts the second sweep, which stops once it has
// accepted as many lights as the first sweep did.
fn begin_writing(sweep: ptr<function, Sweep>) {
    sweep.first = allocate(sweep.taken.x + sweep.taken.y);
    if all(sweep.at < grid.size) {
        cells[cell_index(sweep.at)] = pack_cell(sweep.taken, sweep.first);
    }
    sweep.limit = sweep.taken;
    sweep.taken = vec2u();
}

fn spot_reaches(sweep: ptr<function, Sweep>, spot: Light) -> bool {
    if sweep.at.z == last_slice() { return true; }
#ifdef LAZY_SPHERE
    if sweep.sphere.w < 0 { sweep.sphere = cell_sphere(sweep.cell); }
#endif
#ifdef CONE_PLANE
    return passes_cone(sweep.sphere, spot) && passes_cone_plane(sweep.cell, sweep.sphere.xyz, spot);
#else
    return passes_cone(sweep.sphere, spot);
#endif
}

// Tests one of the prepass's lights against the cell, first by its box and then exactly. A hit is counted, and
// if `writing` is set its id is also stored.
fn meet(sweep: ptr<function, Sweep>, index: u32, box: vec2u, writing: bool) {
    if !boxes_overlap(box, vec2u(pack_corner(sweep.at))) { return; }
    if index < sorted.point_count {
        if sweep.taken.x == sweep.limit.x || !passes_planes(sweep.cell, lights[index].bound) {
            return;
        }
        if writing { store_entry(sweep.first + sweep.taken.x, lights[index].entry); }
        sweep.taken.x++;
    } else {
        if sweep.taken.y == sweep.limit.y { return; }
        let spot = lights[index];
        if !passes_planes(sweep.cell, spot.bound) || !spot_reaches(sweep, spot) {
            return;
        }
        if writing {
            store_entry(sweep.first + sweep.limit.x + sweep.taken.y, spot.entry & ID_MASK);
        }
        sweep.taken.y++;
    }
}
