// `radix-tiled`, dispatch 3 of 3 for each digit. Each workgroup moves one tile of keys from `unsorted` to their
// positions in `keys`, using the sums in `table`. With PAIRS, each key's value moves with it.
//
// Each thread takes consecutive keys, and has its own counter for each bin. A prefix sum over the counters,
// ordered by bin and then by thread, gives positions that keep equal digits in order.
//
// Needs no optional feature, but with PAIRS it binds five storage buffers.
// @variant pairs PAIRS=1
#version 450
#extension GL_GOOGLE_include_directive : require

#include "tiled.glsl"
#include "banks.glsl"
#include "lists.glsl"
#include "scan.glsl"

const uint COUNTERS = TILED_BINS * THREADS;

shared uint counters[COUNTERS + COUNTERS / BANKS];
// For each bin, the offset from a key's position in the sorted tile to its position in the output.
shared uint shifts[TILED_BINS];

// Replaces `counters` by its exclusive prefix sum. Each thread takes TILED_BINS consecutive counters.
void sum_counters(uint thread) {
    uint sum = 0;
    [[unroll]] for (uint i = 0; i < TILED_BINS; i++) {
        sum += counters[spread(thread * TILED_BINS + i)];
    }
    sum = exclusive_scan(thread, sum);
    [[unroll]] for (uint i = 0; i < TILED_BINS; i++) {
        uint count = counters[spread(thread * TILED_BINS + i)];
        counters[spread(thread * TILED_BINS + i)] = sum;
        sum += count;
    }
}

void main() {
    uint thread = claim_slot();
    uint tile = gl_WorkGroupID.x;
    if (tile >= tiles()) return;

    uint first = tile * TILE + thread * TILED_ITEMS;
    uint held[TILED_ITEMS];
    [[unroll]] for (uint item = 0; item < TILED_ITEMS; item++) {
        held[item] = load_key(first + item);
    }
    [[unroll]] for (uint bin = 0; bin < TILED_BINS; bin++) {
        counters[spread(bin * THREADS + thread)] = 0;
    }
    [[unroll]] for (uint item = 0; item < TILED_ITEMS; item++) {
        counters[spread(bin_of(held[item]) * THREADS + thread)]++;
    }
    barrier();
    sum_counters(thread);
    barrier();

    if (thread < TILED_BINS) {
        uint start = table.rows[thread * tiles() + tile];
        [[unroll]] for (uint bin = 0; bin < TILED_BINS; bin++) {
            start += mix(0u, table.totals[bin], bin < thread);
        }
        shifts[thread] = start - counters[spread(thread * THREADS)];
    }
    barrier();

    [[unroll]] for (uint item = 0; item < TILED_ITEMS; item++) {
        uint bin = bin_of(held[item]);
        uint destination = shifts[bin] + counters[spread(bin * THREADS + thread)]++;
        if (first + item < size.count) {
            keys[destination] = held[item];
#ifdef PAIRS
            values[destination] = load_value(first + item);
#endif
        }
    }
}
