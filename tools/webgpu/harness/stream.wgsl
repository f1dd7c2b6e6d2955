// Streams through a large buffer, 16 bytes a thread: a copy to measure bandwidth, or with EVICT a
// read that fills the caches. Needs nothing optional.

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
    // The source holds no zeros, so this only keeps the load alive.
    if all(value == vec4u(0u)) {
        copy[0] = value;
    }
#else
    copy[i] = value;
#endif
}
