// One workgroup radix-sorts up to 16,384 keys from `unsorted` into `keys`. glsl/sort/radix.comp says more.
#ifdef SUBGROUP
enable subgroups;
#endif

#define TRACEABLE 1
#import "group.wgsl"
#import "params.wgsl"
#import "lsd.wgsl"

@group(0) @binding(1) var<storage, read> unsorted: array<u32>;
@group(0) @binding(2) var<storage, read_write> keys: array<u32>;
// By pass, bucket and thread: the result of the scan.
@group(0) @binding(3) var<storage, read_write> scans: array<u32>;
// By pass and position: the key there, its thread, the start of its bucket and its destination.
@group(0) @binding(4) var<storage, read_write> moves: array<vec4u>;

fn trace_scan(index: u32, value: u32) {
    if params.trace != 0 {
        scans[index] = value;
    }
}

fn trace_move(turn: u32, source: u32, record: vec4u) {
    if params.trace != 0 {
        moves[turn * CAPACITY + source] = record;
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    for (var i = thread; i < CAPACITY; i += THREADS) {
        var key = SENTINEL;
        if i < params.count {
            key = unsorted[i];
        }
        keys[half_with(params.passes) + i] = key;
    }
    storageBarrier();
    radix_sort(thread, params.passes);
}
