// Sorts up to 16,384 keys with a bitonic network, in a single workgroup. It copies `unsorted` to `keys`, pads
// `keys` to 16,384 with SENTINEL, and sorts `keys` in place.
//
// Needs 1,024 threads in a workgroup.
#import "group.wgsl"
#import "params.wgsl"
#import "network.wgsl"

@group(0) @binding(1) var<storage, read> unsorted: array<u32>;
@group(0) @binding(2) var<storage, read_write> keys: array<u32>;

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    for (var i = thread; i < CAPACITY; i += THREADS) {
        var key = SENTINEL;
        if i < params.count {
            key = unsorted[i];
        }
        keys[i] = key;
    }
    storageBarrier();
    bitonic_sort(thread);
}
