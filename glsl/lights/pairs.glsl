// What L1's dispatches agree on.
#ifndef PAIRS_GLSL
#define PAIRS_GLSL

#include "include/fold.glsl"

// The workgroup sizes of the three indirect dispatches.
const uint TEST_THREADS = 256;
const uint ALLOCATE_THREADS = 64;
const uint FILL_THREADS = 256;
const uint MOST_GROUPS = 65535;

// A light that passed for a cell, with its place among that cell's lights of its type.
struct Hit {
    uint cell;
    // The id in the low 16 bits, then the place, and the top bit for a spot.
    uint light;
};

const uint HIT_SPOT = 1u << 31;

// The arguments of a dispatch of this many threads, folded into y if need be.
uvec3 groups_for(uint threads, uint group_size) {
    uint groups = (threads + group_size - 1) / group_size;
    uint rows = max((groups + MOST_GROUPS - 1) / MOST_GROUPS, 1);
    return uvec3((groups + rows - 1) / rows, rows, 1);
}

// ATOMIC_LOAD reads a counter as Tint's atomicLoad does on D3D12: a write that every thread queues for.
#ifdef ATOMIC_LOAD
#define COUNTED
#define LOAD(counter) atomicOr(counter, 0)
#else
#define COUNTED readonly
#define LOAD(counter) counter
#endif

#endif
