// One workgroup pads the keys to 16,384 and runs a bitonic network over them.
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
