// Allocates room in Format A's list. The kernel must enable subgroups, unless it defines THREAD_ATOMICS.
#import "list.wgsl"

// Allocates `count` entries for this thread, and returns the index of the first. A subgroup makes one atomic
// addition for all its threads, or none if they need nothing. With THREAD_ATOMICS each thread makes its own.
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
