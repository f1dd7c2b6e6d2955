// A least-significant-digit radix sort of CAPACITY keys, 4 bits a pass. Each pass counts the
// digits, then scatters one bucket at a time from one half of `keys` to the other.
#import "scan.wgsl"

const DIGIT_BITS = 4u;
const BUCKETS = 1u << DIGIT_BITS;
const ALL_PASSES = 32 / DIGIT_BITS;

var<workgroup> histogram: array<atomic<u32>, BUCKETS>;
var<workgroup> starts: array<u32, BUCKETS>;
var<private> mine: array<u32, PER_THREAD>;

fn digit(key: u32, turn: u32) -> u32 {
    return extractBits(key, turn * DIGIT_BITS, DIGIT_BITS);
}

// The offset of the half of `keys` that holds the keys with `remaining` passes left. The sort ends at offset 0.
fn half_with(remaining: u32) -> u32 {
    return remaining % 2 * CAPACITY;
}

// The position of a thread's nth key. A bucket is filled thread by thread, and within a thread key by key. So a
// pass is stable only if each thread owns consecutive positions. UNSTABLE interleaves the threads instead.
fn owned(slot: u32, nth: u32) -> u32 {
#ifdef UNSTABLE
    return nth * THREADS + slot;
#else
    return slot * PER_THREAD + nth;
#endif
}

#ifdef SERIAL

var<workgroup> placed: array<u32, BUCKETS>;

fn place(turn: u32, goal: u32, source: u32) {
    let key = sums[source % THREADS];
    let bucket = digit(key, turn);
    let destination = starts[bucket] + placed[bucket];
    placed[bucket]++;
    keys[goal + destination] = key;
#ifdef TRACEABLE
    trace_move(turn, source, vec4(key, 0, starts[bucket], destination));
#endif
}

// The workgroup loads the keys into `sums` a chunk at a time, and thread 0 alone places them, in order.
fn scatter(slot: u32, turn: u32, origin: u32, goal: u32) {
    if slot < BUCKETS {
        placed[slot] = 0;
    }
    for (var chunk = 0u; chunk < CAPACITY; chunk += THREADS) {
        sums[slot] = keys[origin + chunk + slot];
        workgroupBarrier();
        if slot == 0 {
            for (var source = chunk; source < chunk + THREADS; source += 4) {
                place(turn, goal, source);
                place(turn, goal, source + 1);
                place(turn, goal, source + 2);
                place(turn, goal, source + 3);
            }
        }
        workgroupBarrier();
    }
}

#else

// For each bucket, a scan of the threads' counts tells each thread where its keys go.
fn scatter(slot: u32, turn: u32, origin: u32, goal: u32) {
    for (var bucket = 0u; bucket < BUCKETS; bucket++) {
        var count = 0u;
        for (var nth = 0u; nth < PER_THREAD; nth++) {
            count += u32(digit(mine[nth], turn) == bucket);
        }
        let before = exclusive_scan(slot, count);
#ifdef TRACEABLE
        trace_scan((turn * BUCKETS + bucket) * THREADS + slot, before);
#endif
        var destination = starts[bucket] + before;
        for (var nth = 0u; nth < PER_THREAD; nth++) {
            if digit(mine[nth], turn) == bucket {
                keys[goal + destination] = mine[nth];
#ifdef TRACEABLE
                trace_move(turn, owned(slot, nth), vec4(mine[nth], slot, starts[bucket], destination));
#endif
                destination++;
            }
        }
    }
}

#endif

// Sorts by the lowest `passes` digits. The keys start at `half_with(passes)`.
fn radix_sort(thread: u32, passes: u32) {
    let slot = claim_slot(thread);
    for (var turn = 0u; turn < passes; turn++) {
        let origin = half_with(passes - turn);
        if slot < BUCKETS {
            atomicStore(&histogram[slot], 0u);
        }
        workgroupBarrier();

        for (var nth = 0u; nth < PER_THREAD; nth++) {
            mine[nth] = keys[origin + owned(slot, nth)];
            atomicAdd(&histogram[digit(mine[nth], turn)], 1u);
        }
        workgroupBarrier();

        if slot < BUCKETS {
            var start = 0u;
            for (var bucket = 0u; bucket < slot; bucket++) {
                start += atomicLoad(&histogram[bucket]);
            }
            starts[slot] = start;
        }
        workgroupBarrier();

        scatter(slot, turn, origin, CAPACITY - origin);
        sync_group();
    }
}
