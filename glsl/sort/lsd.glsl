// A least-significant-digit radix sort of CAPACITY keys in a single workgroup, 4 bits per pass. `keys` has two
// halves. Each pass counts the keys in each bucket, and then scatters the keys from one half to the other. With
// TRACEABLE, the kernel must supply `trace_scan` and `trace_move`.
#include "scan.glsl"

const uint DIGIT_BITS = 4;
const uint BUCKETS = 1u << DIGIT_BITS;
const uint ALL_PASSES = 32 / DIGIT_BITS;

shared uint histogram[BUCKETS];
shared uint starts[BUCKETS];

uint digit(uint key, uint pass) {
    return (key >> (pass * DIGIT_BITS)) % BUCKETS;
}

// The offset of the half of `keys` that holds the keys while `remaining` passes are left. The sort ends at
// offset 0.
uint half_with(uint remaining) {
    return remaining % 2 * CAPACITY;
}

// The position of a thread's nth key. A bucket is filled thread by thread, and within a thread key by key. So a
// pass is stable only if each thread owns consecutive positions. UNSTABLE interleaves the threads instead.
uint owned(uint slot, uint nth) {
#ifdef UNSTABLE
    return nth * THREADS + slot;
#else
    return slot * PER_THREAD + nth;
#endif
}

#ifdef SERIAL

shared uint placed[BUCKETS];

void place(uint pass, uint target, uint source) {
    uint key = sums[source % THREADS];
    uint bucket = digit(key, pass);
    uint destination = starts[bucket] + placed[bucket]++;
    keys[target + destination] = key;
#ifdef TRACEABLE
    trace_move(pass, source, uvec4(key, 0, starts[bucket], destination));
#endif
}

// The workgroup loads the keys into `sums` a chunk at a time, and thread 0 alone places them, in order.
void scatter(uint slot, uint pass, uint origin, uint target, uint mine[PER_THREAD]) {
    if (slot < BUCKETS) placed[slot] = 0;
    for (uint chunk = 0; chunk < CAPACITY; chunk += THREADS) {
        sums[slot] = keys[origin + chunk + slot];
        barrier();
        if (slot == 0) {
            // Unrolled by four, because lavapipe 22 stops a thread's loops after 65,535 iterations in total.
            for (uint source = chunk; source < chunk + THREADS; source += 4) {
                place(pass, target, source);
                place(pass, target, source + 1);
                place(pass, target, source + 2);
                place(pass, target, source + 3);
            }
        }
        barrier();
    }
}

#else

// For each bucket, a scan of the threads' counts tells each thread where its keys go.
void scatter(uint slot, uint pass, uint origin, uint target, uint mine[PER_THREAD]) {
    for (uint bucket = 0; bucket < BUCKETS; bucket++) {
        uint count = 0;
        for (uint nth = 0; nth < PER_THREAD; nth++) {
            count += uint(digit(mine[nth], pass) == bucket);
        }
        uint before = exclusive_scan(slot, count);
#ifdef TRACEABLE
        trace_scan((pass * BUCKETS + bucket) * THREADS + slot, before);
#endif
        uint destination = starts[bucket] + before;
        for (uint nth = 0; nth < PER_THREAD; nth++) {
            if (digit(mine[nth], pass) == bucket) {
                keys[target + destination] = mine[nth];
#ifdef TRACEABLE
                trace_move(pass, owned(slot, nth), uvec4(mine[nth], slot, starts[bucket], destination));
#endif
                destination++;
            }
        }
    }
}

#endif

// Sorts by the lowest `passes` digits. The keys start at `half_with(passes)`.
void radix_sort(uint passes) {
    uint slot = claim_slot();
    for (uint pass = 0; pass < passes; pass++) {
        uint origin = half_with(passes - pass);
        if (slot < BUCKETS) histogram[slot] = 0;
        barrier();

        uint mine[PER_THREAD];
        for (uint nth = 0; nth < PER_THREAD; nth++) {
            mine[nth] = keys[origin + owned(slot, nth)];
            atomicAdd(histogram[digit(mine[nth], pass)], 1u);
        }
        barrier();

        if (slot < BUCKETS) {
            uint start = 0;
            for (uint bucket = 0; bucket < slot; bucket++) {
                start += histogram[bucket];
            }
            starts[slot] = start;
        }
        barrier();

        scatter(slot, pass, origin, CAPACITY - origin, mine);
        sync_group();
    }
}
