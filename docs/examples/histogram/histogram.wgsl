const BINS = 256u;
const THREADS = 128u;

@group(0) @binding(0) var<storage, read> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> bins: array<atomic<u32>, BINS>;

// One global atomic for each value.
@compute @workgroup_size(THREADS)
fn in_global(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&values) { atomicAdd(&bins[values[id.x]], 1u); }
}

var<workgroup> counts: array<atomic<u32>, BINS>;

// Each workgroup counts its share in shared memory, then adds each bin to the total once.
@compute @workgroup_size(THREADS)
fn in_shared(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(local_invocation_index) lane: u32,
    @builtin(num_workgroups) groups: vec3u,
) {
    for (var i = id.x; i < arrayLength(&values); i += groups.x * THREADS) {
        atomicAdd(&counts[values[i]], 1u);
    }
    workgroupBarrier();
    for (var bin = lane; bin < BINS; bin += THREADS) {
        let count = atomicLoad(&counts[bin]);
        if count > 0 { atomicAdd(&bins[bin], count); }
    }
}
