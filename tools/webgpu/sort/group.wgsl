// The shape of the one-workgroup sorts. Their keys live in a buffer, `keys`, that the kernel declares.
#import "sentinel.wgsl"

const THREADS = 1024u;
const PER_THREAD = 16u;
const CAPACITY = THREADS * PER_THREAD;

// Makes the group's writes to buffers and to workgroup memory visible to all of its threads.
fn sync_group() {
    storageBarrier();
    workgroupBarrier();
}
