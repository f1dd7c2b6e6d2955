// The workgroup size and the barrier of the sorts that run in a single workgroup. Their 64 KiB of keys exceed
// most devices' workgroup memory, so the keys stay in a storage buffer called `keys`, which the kernel
// declares.
#import "sentinel.wgsl"

const THREADS = 1024u;
const PER_THREAD = 16u;
const CAPACITY = THREADS * PER_THREAD;

// Makes the group's writes to buffers and to workgroup memory visible to all of its threads.
fn sync_group() {
    storageBarrier();
    workgroupBarrier();
}
