// Allocates room in Format A's list. Needs subgroup arithmetic and ballot, unless THREAD_ATOMICS is defined.
#ifndef ALLOCATE_GLSL
#define ALLOCATE_GLSL

#ifndef THREAD_ATOMICS
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#endif

#include "list.glsl"

// Allocates `count` entries for this thread, and returns the index of the first. A subgroup makes one atomic
// addition for all its threads, or none if they need nothing. With THREAD_ATOMICS each thread makes its own.
uint allocate(uint count) {
#ifdef THREAD_ATOMICS
    return count > 0 ? atomicAdd(list.allocated, count) : 0;
#else
    uint total = subgroupAdd(count);
    uint first = 0;
    if (subgroupElect() && total > 0) first = atomicAdd(list.allocated, total);
    return subgroupBroadcastFirst(first) + subgroupExclusiveAdd(count);
#endif
}

#endif
