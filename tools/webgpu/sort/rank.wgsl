// Sorts each run of keys in one dispatch. Each workgroup sorts a few keys of its own, counts how
// many of the run's other keys fall in each gap between them, and so knows where its own keys go.
// With PAIRS each key has a value, which goes with it, and equal keys keep their order throughout.
//
// Every loop steps by one, so that Tint guards none. `% THREADS` tells it a thread's range, which spares clamps.
#import "banks.wgsl"
#import "params.wgsl"
#import "sentinel.wgsl"

#ifndef OWN
#define OWN 128
#endif
#ifndef THREADS
#define THREADS 512
#endif

// To sort the own keys, each has several threads, and each of those compares it with this many.
const SLICE: u32 = OWN * OWN / THREADS;
// The prefix sum takes two steps: over windows of this many gaps, and then over the windows.
const WINDOW = 8u;
// A binary search probes at power-of-two strides, so its arrays are spread.
const SPREAD = OWN + OWN / BANKS;

// Padded with SENTINEL to a whole number of quads.
@group(0) @binding(1) var<storage, read> unsorted: array<vec4u>;
@group(0) @binding(2) var<storage, read_write> keys: array<u32>;
#ifdef PAIRS
@group(0) @binding(3) var<storage, read> unsorted_values: array<u32>;
@group(0) @binding(4) var<storage, read_write> values: array<u32>;
var<workgroup> carried: array<u32, OWN>; // the values of `ordered`
#endif

var<workgroup> own: array<u32, OWN>;
var<workgroup> smaller: array<atomic<u32>, OWN>; // for each own key, the own keys below it; with PAIRS, also earlier equals
var<workgroup> equals: array<atomic<u32>, OWN>;  // by that number, the keys that have taken a place
var<workgroup> ordered: array<u32, SPREAD>;
var<workgroup> gaps: array<atomic<u32>, SPREAD>;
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

// Moves `own` to `ordered`, ascending.
fn sort_own(index: u32) {
    let thread = index % THREADS;
    let key = own[thread % OWN];
    var below = 0u;
    for (var i = 0u; i < SLICE; i++) {
#ifdef PAIRS
        let other = thread / OWN * SLICE + i;
        below += u32(select((own[other] < key), own[other] <= key, (other < thread % OWN)));
#else
        below += u32(own[thread / OWN * SLICE + i] < key);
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

// Counts four keys in their gaps. `later` is 1 if they follow the group's own keys in the input,
// and so lose ties to them. `quartiles` ends each quarter of `ordered`, and spares two probes.
fn count_in_gaps(others: vec4u, later: u32, quartiles: vec4u) {
    let probe = others + later;
    let upper = quartiles.yyyy < probe;
    var gap = vec4u(upper) * spread(OWN / 2);
    gap = select(gap, gap + spread(OWN / 4), select(quartiles.xxxx, quartiles.zzzz, upper) < probe);
    for (var step = 0u; step < firstLeadingBit(u32(OWN / 4)); step++) {
        let stride = u32(OWN / 8) >> step;
        for (var i = 0; i < 4; i++) {
            if ordered[gap[i] + spread(stride - 1)] < probe[i] { gap[i] += spread(stride); }
        }
    }
    for (var i = 0; i < 4; i++) {
        // A later SENTINEL wraps to 0. Like a key above the largest, it goes before no own key.
        if probe[i] >= later && probe[i] <= quartiles.w {
            atomicAdd(&gaps[gap[i]], 1u);
        }
    }
}

// For each of the first OWN threads, the sum of the gaps up to and including its own.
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

    // Each quad is fetched a step ahead of its use.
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
