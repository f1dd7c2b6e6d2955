// The depth sort of Z1 and Z2. It reads the prepass's lights, writes `order` and `ranked`, and empties `bins`.
// A single workgroup sorts up to 4,096 keys with a bitonic network in workgroup memory.
//
// With RUNS, each workgroup sorts 4,096 keys into `runs`, and depth_merge merges those runs.
#import "ranked.wgsl"

const THREADS = 256u;

@group(0) @binding(8) var<storage, read_write> order: Order;
@group(0) @binding(9) var<storage, read_write> bins: array<vec2u, BINS>;
#ifdef RUNS
@group(0) @binding(12) var<storage, read_write> runs: array<u32>;
#else
@group(0) @binding(11) var<storage, read_write> ranked: array<Ranked>;
#endif

var<workgroup> keys: array<u32, RUN>;

// Returns the depth range that the bins cover. It borrows `keys`, which already takes all the workgroup memory
// that WebGPU guarantees. `keys` is not atomic, so the maximum is found by a tree reduction.
fn find_range(thread: u32, total: u32) -> f32 {
    var farthest = 0.0;
    for (var i = thread; i < total; i += THREADS) {
        farthest = max(farthest, lights[i].bound.z + lights[i].bound.w);
    }
    keys[thread] = bitcast<u32>(farthest);
    for (var stride = THREADS / 2; stride > 0; stride /= 2) {
        workgroupBarrier();
        if thread < stride {
            farthest = max(farthest, bitcast<f32>(keys[thread + stride]));
            keys[thread] = bitcast<u32>(farthest);
        }
    }
    return bins_range(bitcast<f32>(workgroupUniformLoad(&keys[0])));
}

// Sorts the first `size` keys with a bitonic network. `size` must be a power of two.
fn sort_keys(thread: u32, size: u32) {
    for (var merged = 2u; merged <= size; merged *= 2) {
        for (var stride = merged / 2; stride > 0; stride /= 2) {
            workgroupBarrier();
            for (var pair = thread; pair < size / 2; pair += THREADS) {
                let low = 2 * pair - (pair & (stride - 1));
                let a = keys[low];
                let b = keys[low + stride];
                let ascending = (low & merged) == 0;
                keys[low] = select(max(a, b), min(a, b), ascending);
                keys[low + stride] = select(min(a, b), max(a, b), ascending);
            }
        }
    }
    workgroupBarrier();
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let total = sorted.count;
    let range = find_range(thread, total);
    if group.x == 0 {
        for (var bin = thread; bin < BINS; bin += THREADS) { bins[bin] = EMPTY_BIN; }
        if thread == 0 {
            order.count = total;
            order.words = (total + 31) / 32;
            order.range = range;
        }
    }

    let first = group.x * RUN;
    let count = min(total - min(first, total), RUN);
    let size = select(count, 2u << firstLeadingBit(count - 1), count > 1);
    for (var i = thread; i < count; i += THREADS) { keys[i] = depth_key(lights[first + i].bound, range, first + i); }
    for (var i = count + thread; i < size; i += THREADS) { keys[i] = 0xFFFFFFFF; }
    sort_keys(thread, size);
    for (var i = thread; i < count; i += THREADS) {
#ifdef RUNS
        runs[first + i] = keys[i];
#else
        let index = keys[i] & INDEX_MASK;
        ranked[i] = ranked_light(index, range);
        order.entries[i] = lights[index].entry;
#endif
    }
}
