// Room in Format A's list. The kernel enables subgroups, unless it defines THREAD_ATOMICS.
#import "list.wgsl"

// The first of `count` entries. One atomic serves a subgroup, and none if it needs nothing.
fn allocate(count: u32) -> u32 {
    var first = 0u;
#ifdef THREAD_ATOMICS
    if count > 0 { first = atomicAdd(&list.allocated, count); }
    return first;
#else
    let total = subgroupAdd(count);
    let before = subgroupExclusiveAdd(count);
    // naga has no subgroupElect, so the first lane that needs room asks for all.
    if before == 0 && count > 0 { first = atomicAdd(&list.allocated, total); }
    return subgroupMax(first) + before;
#endif
}
