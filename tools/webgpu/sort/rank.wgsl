// Sorts each run of `params.run` keys in one dispatch, with no communication between workgroups. It reads
// `unsorted` and writes `keys`. With PAIRS, each key's value moves with it, and equal keys keep their order.
//
// A key's final position is the number of keys that go before it. Each workgroup *owns* OWN consecutive keys,
// and finds their positions in three steps:
// 1. It sorts its own keys in workgroup memory.
// 2. It reads all the other keys of the run. For each, a binary search finds the *gap* between two own keys
//    that the key falls in, and that gap's counter is incremented. Of equal keys, an earlier workgroup's go
//    first.
// 3. A prefix sum over the gaps' counters gives the number of other keys before each own key.
//
// The work is quadratic in the length of a run, and hardly depends on the keys' values. Uses no subgroup
// operations.
//
// Every loop steps by one, so that Tint adds no termination guards. Each `% THREADS` changes no value: it shows
// Tint the range of a thread's index, so that Tint does not clamp the array accesses.
#import "banks.wgsl"
#import "params.wgsl"
#import "sentinel.wgsl"

#ifndef OWN
#define OWN 128
#endif
#ifndef THREADS
#define THREADS 512
#endif

// In `sort_own`, THREADS / OWN threads work on each own key, and each compares it with this many own keys.
const COMPARISONS: u32 = OWN * OWN / THREADS;
// The prefix sum has two steps: first within windows of this many gaps, and then across the windows.
const WINDOW = 8u;
// A binary search probes at power-of-two strides, so its arrays are padded against bank conflicts by `spread`.
const PADDED_LENGTH = OWN + OWN / BANKS;

// The keys are read in *quads* of four, so the buffer must be padded with SENTINEL to a multiple of four.
@group(0) @binding(1) var<storage, read> unsorted: array<vec4u>;
@group(0) @binding(2) var<storage, read_write> keys: array<u32>;
#ifdef PAIRS
@group(0) @binding(3) var<storage, read> unsorted_values: array<u32>;
@group(0) @binding(4) var<storage, read_write> values: array<u32>;
// The own keys' values, in sorted order.
var<workgroup> carried: array<u32, OWN>;
#endif

// The own keys, in input order.
var<workgroup> own: array<u32, OWN>;
// For each own key, how many own keys are smaller. With PAIRS, equal keys that come earlier count too.
var<workgroup> smaller: array<atomic<u32>, OWN>;
// Without PAIRS, equal keys have the same count in `smaller`. These counters give them consecutive positions.
var<workgroup> equals: array<atomic<u32>, OWN>;
// The own keys, in ascending order.
var<workgroup> ordered: array<u32, PADDED_LENGTH>;
// For each key of `ordered`, how many other keys fall between the previous own key and this key.
var<workgroup> gaps: array<atomic<u32>, PADDED_LENGTH>;
// For each gap, the sum of the WINDOW gaps that end with it.
var<workgroup> windows: array<u32, OWN>;

fn gather(at: vec4u) -> vec4u {
    return vec4(ordered[at.x], ordered[at.y], ordered[at.z], ordered[at.w]);
}

fn load_quad(quad: u32, end: u32) -> vec4u {
    if quad < end {
        return unsorted[quad];
    }
    return vec4(SENTINEL);
}

// Sorts `own` into `ordered`, by counting the smaller keys. It ends with a barrier.
fn sort_own(index: u32) {
    let thread = index % THREADS;
    let key = own[thread % OWN];
    var below = 0u;
    for (var i = 0u; i < COMPARISONS; i++) {
#ifdef PAIRS
        let other = thread / OWN * COMPARISONS + i;
        below += u32(select((own[other] < key), own[other] <= key, (other < thread % OWN)));
#else
        below += u32(own[thread / OWN * COMPARISONS + i] < key);
#endif
    }
    atomicAdd(&smaller[thread % OWN], below);
    workgroupBarrier();
    if thread < OWN {
        below = atomicLoad(&smaller[thread]);
        ordered[spread(below + atomicAdd(&equals[below], 1u))] = key;
    }
    workgroupBarrier();
}

// Finds the gap of each of four other keys, and increments the gaps' counters. `later` is 1 if the four keys
// follow the own keys in the input, and so go after own keys that are equal. `quartiles` holds the last key of
// each quarter of `ordered`, so the first two steps of the binary search need no workgroup memory.
fn count_in_gaps(others: vec4u, later: u32, quartiles: vec4u) {
    let probe = others + later;
    let upper = quartiles.yyyy < probe;
    var gap = vec4u(upper) * spread(OWN / 2);
    gap = select(gap, gap + spread(OWN / 4), select(quartiles.xxxx, quartiles.zzzz, upper) < probe);
    for (var step = 0u; step < firstLeadingBit(u32(OWN / 4)); step++) {
        let stride = u32(OWN / 8) >> step;
        for (var i = 0; i < 4; i++) {
            if ordered[gap[i] + spread(stride - 1)] < probe[i] {
                gap[i] += spread(stride);
            }
        }
    }
    for (var i = 0; i < 4; i++) {
        // Skip keys that go before no own key: those above the largest, and a later SENTINEL, whose probe has
        // wrapped around to 0.
        if probe[i] >= later && probe[i] <= quartiles.w {
            atomicAdd(&gaps[gap[i]], 1u);
        }
    }
}

// An inclusive prefix sum over `gaps`: thread i gets the sum of gaps 0 to i, for i below OWN. Every thread must
// call this function, because it has a barrier.
fn sum_gaps(index: u32) -> u32 {
    let thread = index % THREADS;
    var sum = 0u;
    if thread < OWN {
        for (var back = 0u; back < WINDOW; back++) {
            sum += select(0u, atomicLoad(&gaps[spread((thread - back) % OWN)]), back <= thread);
        }
        windows[thread] = sum;
    }
    workgroupBarrier();
    if thread < OWN {
        for (var window = 1u; window < OWN / WINDOW; window++) {
            let back = window * WINDOW;
            sum += select(0u, windows[(thread - back) % OWN], back <= thread);
        }
    }
    return sum;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32, @builtin(workgroup_id) group: vec3u) {
    let first = group.x * OWN;
    let start = first & ~(params.run - 1);
    let end = (min(start + params.run, params.count) + 3) / 4;
    let owner = thread < OWN && first + thread < params.count;

    // Each quad is loaded one iteration before it is used, to hide the latency of the load.
    var quad = start / 4 + thread;
    var ahead = load_quad(quad, end);
    if thread < OWN {
        var key = SENTINEL;
        if owner {
            key = unsorted[(first + thread) / 4][thread % 4];
        }
        own[thread] = key;
        atomicStore(&smaller[thread], 0u);
        atomicStore(&equals[thread], 0u);
        atomicStore(&gaps[spread(thread)], 0u);
    }
#ifdef PAIRS
    var value = 0u;
    if owner {
        value = unsorted_values[first + thread];
    }
#endif
    workgroupBarrier();
    sort_own(thread);
#ifdef PAIRS
    if thread < OWN {
        carried[atomicLoad(&smaller[thread])] = value;
    }
#endif

    let ends = vec4u(1, 2, 3, 4) * (OWN / 4) - 1;
    let quartiles = gather(ends + ends / BANKS);
    for (var left = (end + THREADS - 1 - quad) / THREADS; left > 0; left--) {
        let others = ahead;
        ahead = load_quad(quad + THREADS, end);
        if quad / (OWN / 4) != group.x {
            count_in_gaps(others, u32(quad * 4 > first), quartiles);
        }
        quad += THREADS;
    }
    workgroupBarrier();

    let before = thread + sum_gaps(thread);
    if owner {
        keys[start + before] = ordered[spread(thread)];
#ifdef PAIRS
        values[start + before] = carried[thread];
#endif
    }
}
