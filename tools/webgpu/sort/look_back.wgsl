// How a tile learns how many keys the tiles before it have in each bin, without waiting on them for long.
//
// A tile publishes its own counts, and later its totals, which include every earlier tile's. To find
// those it walks back, adding counts until it meets a total. If a tile on the way stays silent, the
// workgroup counts that tile's keys itself, so it finishes even if no other ever runs.
//
// A status is one word, a mark above a number, so it needs atomics and no fence. Each stage has higher
// marks than the last, whose statuses it therefore takes for silence. Needs THREADS, ITEMS and TILE.
#import "onesweep.wgsl"
#import "lists.wgsl"

// The statuses that a thread loads at once, since each load is a trip to the last cache.
#ifndef WINDOW
#define WINDOW 4
#endif
// How often it finds a tile silent before the workgroup falls back on counting.
#ifndef PATIENCE
#define PATIENCE 64
#endif

const MARK = 1u << 28;

// For each bin, what takes a key from its position in the sorted tile to that in the output. A fallback counts here first.
var<workgroup> shifts: array<atomic<u32>, BINS>;
// One more than the latest tile that any thread gave up on, or 0. Zero it, a barrier before `look_back`.
var<workgroup> stalled: atomic<u32>;

// A thread's way back through the tiles, for its bin.
struct Walk {
    left: u32, // the tiles that it has still to add: all those below this
    sum: u32,
}

fn count_mark() -> u32 {
    return (2 * stage.index + 1) * MARK;
}

fn total_mark() -> u32 {
    return count_mark() + MARK;
}

fn publish(tile: u32, status: u32) {
#ifdef WITHHOLD
    // Two tiles in every five, side by side, and the first among them.
    if tile % 5 < 2 { return; }
#endif
    atomicStore(&state.statuses[tile * BINS + slot()], status);
}

// Walks on until it is done, or out of patience.
fn read_statuses(so_far: Walk) -> Walk {
    var walk = so_far;
    var waits = 0u;
    while walk.left > 0 && waits < PATIENCE {
        var seen: array<u32, WINDOW>;
        for (var back = 0u; back < WINDOW; back++) {
            let tile = max(walk.left - 1, back) - back;
            seen[back] = atomicLoad(&state.statuses[tile * BINS + slot()]);
        }
        var going = true;
        for (var back = 0u; back < WINDOW; back++) {
            going &= (walk.left > 0) & (seen[back] >= count_mark());
            if going { walk = Walk(select(walk.left - 1, 0, seen[back] >= total_mark()), walk.sum + seen[back] % MARK); }
        }
        waits += u32(!going);
    }
    return walk;
}

// Counts an earlier tile, which is always a full one, and takes the threads that wait for it past it.
fn fall_back(walk: Walk, tile: u32) -> Walk {
    if slot() < BINS { atomicStore(&shifts[slot()], 0); }
    if slot() == 0 { atomicStore(&stalled, 0); }
    workgroupBarrier();
    for (var item = 0u; item < ITEMS; item++) {
        atomicAdd(&shifts[bin_of(unsorted[tile * TILE + item * THREADS + slot()], stage.index)], 1);
    }
    workgroupBarrier();
    if walk.left != tile + 1 { return walk; }
    let count = atomicLoad(&shifts[slot()]);
    // This spares later tiles the same work. The maximum keeps a total that the tile has published meanwhile.
    atomicMax(&state.statuses[tile * BINS + slot()], count_mark() + count);
    return Walk(tile, walk.sum + count);
}

// Fills `shifts` and publishes the tile's totals. A bin's thread gives its count in the tile, and its
// shift if no tile came before. Every thread calls it, and it ends with a barrier.
fn look_back(tile: u32, count: u32, shift: u32) {
    var walk = Walk(select(0, tile, slot() < BINS), 0);
    loop {
        walk = read_statuses(walk);
        if walk.left > 0 {
            atomicMax(&stalled, walk.left);
        } else if slot() < BINS {
            publish(tile, total_mark() + walk.sum + count);
            atomicStore(&shifts[slot()], shift + walk.sum);
        }
        let after = workgroupUniformLoad(&stalled);
        if after == 0 { break; }
        walk = fall_back(walk, after - 1);
    }
}
