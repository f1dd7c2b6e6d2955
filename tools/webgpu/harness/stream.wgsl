// Streams through a large buffer, 16 bytes per thread. The plain kernel copies `source` to `copy`, to measure
// bandwidth. With EVICT it only reads `source`, which fills the caches with lines that need no write-back.
// Needs no optional feature.

const THREADS = 128u;

@group(0) @binding(0) var<storage, read> source: array<vec4u>;
@group(0) @binding(1) var<storage, read_write> copy: array<vec4u>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let i = (group.x + group.y * groups.x) * THREADS + thread;
    if i >= arrayLength(&source) {
        return;
    }
    let value = source[i];
#ifdef EVICT
    // This store never happens, since the source has no zeros. It stops the compiler from removing the load.
    if all(value == vec4u(0u)) {
        copy[0] = value;
    }
#else
    copy[i] = value;
#endif
}
