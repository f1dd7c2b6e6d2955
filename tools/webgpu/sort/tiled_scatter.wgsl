// `radix-tiled`, dispatch 3 of 3 for each digit. Each workgroup moves one tile of keys from `unsorted` to their
// positions in `keys`, using the sums in `table`. With PAIRS, each key's value moves with it.
//
// Each thread takes consecutive keys, and has its own counter for each bin. A prefix sum over the counters,
// ordered by bin and then by thread, gives positions that keep equal digits in order.
//
// Needs no optional feature, but with PAIRS it binds five storage buffers.
#import "tiled.wgsl"
#import "banks.wgsl"
#import "lists.wgsl"
#import "scan.wgsl"

const COUNTERS = TILED_BINS * THREADS;

var<workgroup> counters: array<u32, COUNTERS + COUNTERS / BANKS>;
// For each bin, the offset from a key's position in the sorted tile to its position in the output.
var<workgroup> shifts: array<u32, TILED_BINS>;

// Replaces `counters` by its exclusive prefix sum. Each thread takes TILED_BINS consecutive counters.
fn sum_counters(thread: u32) {
    var sum = 0u;
    for (var i = 0u; i < TILED_BINS; i++) {
        sum += counters[spread(thread * TILED_BINS + i)];
    }
    sum = exclusive_scan(thread, sum);
    for (var i = 0u; i < TILED_BINS; i++) {
        let count = counters[spread(thread * TILED_BINS + i)];
        counters[spread(thread * TILED_BINS + i)] = sum;
        sum += count;
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) invocation: u32, @builtin(workgroup_id) group: vec3u) {
    let thread = claim_slot(invocation);
    let tile = group.x;
    if tile >= tiles() { return; }

    let first = tile * TILE + thread * TILED_ITEMS;
    var held: array<u32, TILED_ITEMS>;
    for (var item = 0u; item < TILED_ITEMS; item++) {
        held[item] = load_key(first + item);
    }
    for (var bin = 0u; bin < TILED_BINS; bin++) {
        counters[spread(bin * THREADS + thread)] = 0;
    }
    for (var item = 0u; item < TILED_ITEMS; item++) {
        counters[spread(bin_of(held[item]) * THREADS + thread)]++;
    }
    workgroupBarrier();
    sum_counters(thread);
    workgroupBarrier();

    if thread < TILED_BINS {
        var start = table.rows[thread * tiles() + tile];
        for (var bin = 0u; bin < TILED_BINS; bin++) {
            start += select(0, table.totals[bin], bin < thread);
        }
        shifts[thread] = start - counters[spread(thread * THREADS)];
    }
    workgroupBarrier();

    for (var item = 0u; item < TILED_ITEMS; item++) {
        let bin = bin_of(held[item]);
        let counter = spread(bin * THREADS + thread);
        let destination = shifts[bin] + counters[counter];
        counters[counter]++;
        if first + item < size.count {
            keys[destination] = held[item];
#ifdef PAIRS
            values[destination] = load_value(first + item);
#endif
        }
    }
}
