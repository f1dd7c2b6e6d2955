// Z3, second of three: the depth sort, by counting. Keys are distinct, so a light's rank is the
// number of smaller keys. That is quadratic work, but it spreads over the whole device with no
// dependent steps, where a sorting network runs on one workgroup.
#import "format_b.wgsl"

// This many threads share the counting for each light.
const PARTS = 16u;
const THREADS = RANKS_PER_GROUP * PARTS;
// The keys that each thread makes and stages at a time.
const BATCH = 8u;
const NO_KEY = 0xFFFFFFFFu;

@group(0) @binding(4) var<storage> bounds: array<vec4f>;
@group(0) @binding(5) var<storage> depths: array<vec2f>;
@group(0) @binding(8) var<storage, read_write> order: Order;
// By rank: the bound, and its first bin with the one after its last in the high half.
@group(0) @binding(11) var<storage, read_write> ranked: array<vec4f>;
@group(0) @binding(12) var<storage, read_write> spans: array<u32>;

var<workgroup> keys: array<vec4u, THREADS * BATCH / 4>;
var<workgroup> ranks: array<atomic<u32>, RANKS_PER_GROUP>;
var<workgroup> farthest_bits: atomic<u32>;
var<workgroup> visible_count: atomic<u32>;

// The depth and radius of a slot, which may lie past the last. The load itself is unconditional,
// so that several can be in flight.
fn depth_of(slot: u32) -> vec2f {
    return select(vec2f(0, -1), depths[min(slot, grid.light_count - 1)], slot < grid.light_count);
}

fn key_of(depth: vec2f, range: f32, slot: u32) -> u32 {
    return select(NO_KEY, depth_key(vec4f(0, 0, depth), range, slot), depth.y >= 0);
}

// Every workgroup finds the range for itself, which is quicker than another dispatch.
fn find_range(thread: u32, counts_lights: bool) -> f32 {
    var farthest = 0.0;
    var count = 0u;
    for (var first = 0u; first < grid.light_count; first += THREADS * BATCH) {
        for (var i = 0u; i < BATCH; i++) {
            let depth = depth_of(first + i * THREADS + thread);
            farthest = max(farthest, select(0, depth.x + depth.y, depth.y >= 0));
            count += u32(depth.y >= 0);
        }
    }
    // Positive floats order as their bits do.
    if farthest > 0 { atomicMax(&farthest_bits, bitcast<u32>(farthest)); }
    if counts_lights { atomicAdd(&visible_count, count); }
    workgroupBarrier();
    return bins_range(bitcast<f32>(atomicLoad(&farthest_bits)));
}

// This thread's share of the keys that are smaller than `key`.
fn count_smaller(thread: u32, key: u32, range: f32) -> u32 {
    var smaller = 0u;
    for (var first = 0u; first < grid.light_count; first += THREADS * BATCH) {
        // Each turn of the workgroup stages four keys a thread.
        let turns = min(BATCH / 4, (grid.light_count - first + 4 * THREADS - 1) / (4 * THREADS));
        for (var turn = 0u; turn < turns; turn++) {
            var made: vec4u;
            for (var i = 0u; i < 4; i++) {
                let slot = first + (4 * turn + i) * THREADS + thread;
                made[i] = key_of(depth_of(slot), range, slot);
            }
            keys[turn * THREADS + thread] = made;
        }
        workgroupBarrier();
        for (var turn = 0u; turn < turns; turn++) {
            for (var i = 0u; i < RANKS_PER_GROUP; i++) {
                let less = vec4u(keys[turn * THREADS + i * PARTS + thread / RANKS_PER_GROUP] < vec4u(key));
                smaller += less.x + less.y + less.z + less.w;
            }
        }
        workgroupBarrier();
    }
    return smaller;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let slot = group.x * RANKS_PER_GROUP + thread % RANKS_PER_GROUP;
    if thread < RANKS_PER_GROUP { atomicStore(&ranks[thread], 0); }
    if thread == 0 {
        atomicStore(&farthest_bits, 0);
        atomicStore(&visible_count, 0);
    }
    workgroupBarrier();
    var bound = vec4f(-1);
    if slot < grid.light_count { bound = bounds[slot]; }
    let range = find_range(thread, group.x == 0);
    if group.x == 0 && thread == 0 {
        let count = atomicLoad(&visible_count);
        order.count = count;
        order.words = (count + 31) / 32;
        order.range = range;
    }
    atomicAdd(&ranks[thread % RANKS_PER_GROUP], count_smaller(thread, key_of(bound.zw, range, slot), range));
    workgroupBarrier();
    if thread < RANKS_PER_GROUP && bound.w >= 0 {
        let rank = atomicLoad(&ranks[thread]);
        let span = bin_span(bound, range);
        order.entries[rank] = select((slot - grid.point_count) | SPOT_BIT, slot, slot < grid.point_count);
        ranked[rank] = bound;
        spans[rank] = span.x | (span.y << 16);
    }
}
