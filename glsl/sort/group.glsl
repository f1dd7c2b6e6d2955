// The workgroup size and the barrier of the sorts that run in a single workgroup. Their 64 KiB of keys exceed
// most devices' shared memory, so the keys stay in a storage buffer called `keys`, which the kernel declares as
// GROUP_VISIBLE.
#include "sentinel.glsl"

const uint THREADS = 1024;
const uint PER_THREAD = 16;
const uint CAPACITY = THREADS * PER_THREAD;

layout(local_size_x = THREADS) in;

// `sync_group` is a barrier that makes the workgroup's writes to GROUP_VISIBLE buffers and to shared memory
// visible to all of its threads.
//
// Only the Vulkan memory model can ask for exactly that. Without it the buffers must be `coherent`, which makes
// every access bypass the L1 cache and slows a bitonic network badly. sort/radix uses `coherent` all the same:
// it gains little from the memory model, under which lavapipe 22 miscompiles shared memory accesses in
// divergent loops.
#ifdef MEMORY_MODEL
#define GROUP_VISIBLE nonprivate
void sync_group() {
    controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, gl_StorageSemanticsBuffer | gl_StorageSemanticsShared,
                   gl_SemanticsAcquireRelease | gl_SemanticsMakeAvailable | gl_SemanticsMakeVisible);
}
#else
#define GROUP_VISIBLE coherent
void sync_group() {
    groupMemoryBarrier();
    barrier();
}
#endif
