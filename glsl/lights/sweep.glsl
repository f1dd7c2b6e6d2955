// Count, allocate, write: a cell's thread meets its lights twice, in order, and keeps no list.
// LAZY_SPHERE builds the cell's sphere at the first spot; CONE_PLANE adds the one-plane test.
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
    // The points and spots met so far, and how many of each to take.
    uvec2 taken;
    uvec2 limit;
    // The cell's first entry, once it has one.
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

// Allocates and stores the cell. The second sweep stops at the first one's counts.
void begin_writing(inout Sweep sweep) {
    sweep.first = allocate(sweep.taken.x + sweep.taken.y);
    if (all(lessThan(sweep.at, grid.size))) cells[cell_index(sweep.at)] = pack_cell(sweep.taken, sweep.first);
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

// Tests one sorted light: its box first, and then precisely.
void meet(inout Sweep sweep, uint index, uvec2 box, bool writing) {
    if (!boxes_overlap(box, uvec2(pack_corner(sweep.at)))) return;
    if (index < sorted.point_count) {
        if (sweep.taken.x == sweep.limit.x || !passes_planes(sweep.cell, lights[index].bound)) return;
        if (writing) store_entry(sweep.first + sweep.taken.x, lights[index].entry);
        sweep.taken.x++;
    } else {
        if (sweep.taken.y == sweep.limit.y) return;
        Light spot = lights[index];
        if (!passes_planes(sweep.cell, spot.bound) || !spot_reaches(sweep, spot)) return;
        if (writing) store_entry(sweep.first + sweep.limit.x + sweep.taken.y, spot.entry & ID_MASK);
        sweep.taken.y++;
    }
}

#endif
