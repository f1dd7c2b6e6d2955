// Shared by the kernels of L1, which uses one thread for each *candidate*: a pair of a light and a cell of that
// light's box. After the prepass, the kernels run in the order pairs_clear, pairs_scan, pairs_test,
// pairs_arguments, pairs_allocate, pairs_fill and pairs_fix_up.
#ifndef PAIRS_GLSL
#define PAIRS_GLSL

#include "include/fold.glsl"

// The workgroup sizes of the three indirect dispatches.
const uint TEST_THREADS = 256;
const uint ALLOCATE_THREADS = 64;
const uint FILL_THREADS = 256;
const uint MOST_GROUPS = 65535;

// A candidate that passed the test.
struct Hit {
    uint cell;
    // The low 16 bits are the light's id. The next 15 are its position among the cell's lights of its type. The
    // top bit is set for a spot.
    uint light;
};

const uint HIT_SPOT = 1u << 31;

// The workgroup counts of an indirect dispatch of this many threads, folded into rows along y if necessary.
uvec3 groups_for(uint threads, uint group_size) {
    uint groups = (threads + group_size - 1) / group_size;
    uint rows = max((groups + MOST_GROUPS - 1) / MOST_GROUPS, 1);
    return uvec3((groups + rows - 1) / rows, rows, 1);
}

// ATOMIC_LOAD reads a counter with an atomic OR, as Tint's atomicLoad does on D3D12. That makes the read a
// write, for which all the threads must queue.
#ifdef ATOMIC_LOAD
#define COUNTED
#define LOAD(counter) atomicOr(counter, 0)
#else
#define COUNTED readonly
#define LOAD(counter) counter
#endif

#endif
