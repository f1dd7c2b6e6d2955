// The per-cell work of A1, A2 and A3. A cell's thread *sweeps* over the lights twice, in order. The first sweep
// counts the hits, the thread then allocates room in the list, and the second sweep writes the ids. So the
// thread needs no private list.
//
// LAZY_SPHERE delays building the cell's bounding sphere until the first spot needs it. CONE_PLANE adds the
// cone plane to the spot test.
#ifndef SWEEP_GLSL
#define SWEEP_GLSL

#include "allocate.glsl"
#include "cell.glsl"
#include "sorted.glsl"

layout(binding = 6) writeonly buffer Cells { uvec2 cells[]; };

struct Sweep {
    uvec3 at;
    Cell cell;
    vec4 sphere;
    // The points (x) and spots (y) that this sweep has accepted so far, and the most of each that it may
    // accept.
    uvec2 taken;
    uvec2 limit;
    // The index in the list of the cell's first entry. `begin_writing` sets it.
    uint first;
};

Sweep begin_counting(uvec3 at) {
    Cell cell = cell_at(at);
#ifdef LAZY_SPHERE
    vec4 sphere = vec4(-1.0);
#else
    vec4 sphere = cell_sphere(cell);
#endif
    // A thread past the grid's edge takes nothing, but stays for barriers and subgroup operations.
    return Sweep(at, cell, sphere, uvec2(0), uvec2(all(lessThan(at, grid.size)) ? CAP : 0), 0);
}

// Allocates room for the counted lights, stores the cell, and starts the second sweep, which stops once it has
// accepted as many lights as the first sweep did.
void begin_writing(inout Sweep sweep) {
    sweep.first = allocate(sweep.taken.x + sweep.taken.y);
    if (all(lessThan(sweep.at, grid.size))) {
        cells[cell_index(sweep.at)] = pack_cell(sweep.taken, sweep.first);
    }
    sweep.limit = sweep.taken;
    sweep.taken = uvec2(0);
}

bool spot_reaches(inout Sweep sweep, Light spot) {
    if (sweep.at.z == last_slice()) return true;
#ifdef LAZY_SPHERE
    if (sweep.sphere.w < 0.0) sweep.sphere = cell_sphere(sweep.cell);
#endif
#ifdef CONE_PLANE
    return passes_cone(sweep.sphere, spot) && passes_cone_plane(sweep.cell, sweep.sphere.xyz, spot);
#else
    return passes_cone(sweep.sphere, spot);
#endif
}

// Tests one of the prepass's lights against the cell, first by its box and then exactly. A hit is counted, and
// if `writing` is set its id is also stored.
void meet(inout Sweep sweep, uint index, uvec2 box, bool writing) {
    if (!boxes_overlap(box, uvec2(pack_corner(sweep.at)))) return;
    if (index < sorted.point_count) {
        if (sweep.taken.x == sweep.limit.x || !passes_planes(sweep.cell, lights[index].bound)) {
            return;
        }
        if (writing) store_entry(sweep.first + sweep.taken.x, lights[index].entry);
        sweep.taken.x++;
    } else {
        if (sweep.taken.y == sweep.limit.y) return;
        Light spot = lights[index];
        if (!passes_planes(sweep.cell, spot.bound) || !spot_reaches(sweep, spot)) return;
        if (writing) {
            store_entry(sweep.first + sweep.limit.x + sweep.taken.y, spot.entry & ID_MASK);
        }
        sweep.taken.y++;
    }
}

#endif
