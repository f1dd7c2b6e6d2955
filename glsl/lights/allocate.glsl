// Room in Format A's list. Needs subgroup arithmetic and ballot, unless THREAD_ATOMICS is defined.
#ifndef ALLOCATE_GLSL
#define ALLOCATE_GLSL

#ifndef THREAD_ATOMICS
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#endif

#include "list.glsl"

// The first of `count` entries. One atomic serves a subgroup, and none if it needs nothing.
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
