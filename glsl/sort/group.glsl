// The shape of the one-workgroup sorts. Their 64 KiB of keys exceed most devices' shared memory,
// so the keys live in a GROUP_VISIBLE buffer, `keys`, that the kernel declares.
#include "sentinel.glsl"

const uint THREADS = 1024;
const uint PER_THREAD = 16;
const uint CAPACITY = THREADS * PER_THREAD;

layout(local_size_x = THREADS) in;

// `sync_group` makes the group's writes to such buffers, and to shared memory, visible to all of its
// threads. Only the Vulkan memory model can ask for just that; `coherent` sends every access past
// the first cache, which slows a bitonic network badly. sort/radix gains little and goes without,
// because under that model lavapipe 22 miscompiles shared memory in divergent loops.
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
