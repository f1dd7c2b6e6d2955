// Z3, dispatch 2 of 3: sorts the visible lights by depth. It reads `bounds` and `depths` from mask_bounds. It
// writes Format B's `order`, and `ranked` and `spans` for mask_tiles.
//
// Every light has a distinct sort key, so a light's rank is the number of smaller keys. A workgroup ranks
// RANKS_PER_GROUP lights: it computes the keys of all the lights, a batch at a time in workgroup memory, and
// compares them with its own lights' keys. That is quadratic work, but it spreads over the whole device and has
// no dependent steps, whereas a sorting network would run in a single workgroup. Needs no optional feature.
#import "format_b.wgsl"

// How many threads share the counting for one light.
const THREADS_PER_LIGHT = 16u;
const THREADS = RANKS_PER_GROUP * THREADS_PER_LIGHT;
// How many keys each thread computes and puts in workgroup memory per batch.
const KEYS_PER_THREAD = 8u;
// The key of a hidden light. It is not smaller than any key, so it never counts towards a rank.
const NO_KEY = 0xFFFFFFFFu;

@group(0) @binding(4) var<storage> bounds: array<vec4f>;
@group(0) @binding(5) var<storage> depths: array<vec2f>;
@group(0) @binding(8) var<storage, read_write> order: Order;
// Indexed by rank: `ranked` has the light's sphere. `spans` has the first depth bin that the sphere touches in
// the low 16 bits, and one past its last bin in the high 16 bits.
@group(0) @binding(11) var<storage, read_write> ranked: array<vec4f>;
@group(0) @binding(12) var<storage, read_write> spans: array<u32>;

var<workgroup> keys: array<vec4u, THREADS * KEYS_PER_THREAD / 4>;
var<workgroup> ranks: array<atomic<u32>, RANKS_PER_GROUP>;
var<workgroup> farthest_bits: atomic<u32>;
var<workgroup> visible_count: atomic<u32>;

// The depth and radius of the light in a slot. A slot past the last light reads as hidden. The load has no
// branch around it, so that several loads can be in flight.
fn depth_of(slot: u32) -> vec2f {
    return select(vec2f(0, -1), depths[min(slot, grid.light_count - 1)], slot < grid.light_count);
}

fn key_of(depth: vec2f, range: f32, slot: u32) -> u32 {
    return select(NO_KEY, depth_key(vec4f(0, 0, depth), range, slot), depth.y >= 0);
}

// Returns the depth range that the bins cover. Every workgroup computes the range for itself, which is faster
// than another dispatch. Workgroup 0 also counts the visible lights.
fn find_range(thread: u32, counts_lights: bool) -> f32 {
    var farthest = 0.0;
    var count = 0u;
    for (var first = 0u; first < grid.light_count; first += THREADS * KEYS_PER_THREAD) {
        for (var i = 0u; i < KEYS_PER_THREAD; i++) {
            let depth = depth_of(first + i * THREADS + thread);
            farthest = max(farthest, select(0, depth.x + depth.y, depth.y >= 0));
            count += u32(depth.y >= 0);
        }
    }
    // Positive floats compare in the same order as their bits, so an integer atomicMax works.
    if farthest > 0 { atomicMax(&farthest_bits, bitcast<u32>(farthest)); }
    if counts_lights { atomicAdd(&visible_count, count); }
    workgroupBarrier();
    return bins_range(bitcast<f32>(atomicLoad(&farthest_bits)));
}

// Counts the keys that are smaller than `key`, among this thread's share of all the keys.
fn count_smaller(thread: u32, key: u32, range: f32) -> u32 {
    var smaller = 0u;
    for (var first = 0u; first < grid.light_count; first += THREADS * KEYS_PER_THREAD) {
        // In each iteration, every thread computes four keys and stores them as one vector.
        let turns = min(KEYS_PER_THREAD / 4, (grid.light_count - first + 4 * THREADS - 1) / (4 * THREADS));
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
                let less = vec4u(keys[turn * THREADS + i * THREADS_PER_LIGHT + thread / RANKS_PER_GROUP] < vec4u(key));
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
