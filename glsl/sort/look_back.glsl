// How a tile learns how many keys the tiles before it have in each bin, without waiting on them for long.
//
// A tile publishes its own counts, and later its totals, which include every earlier tile's. To find
// those it walks back, adding counts until it meets a total. If a tile on the way stays silent, the
// workgroup counts that tile's keys itself, so it finishes even if no other ever runs.
//
// A status is one word, a mark above a number, so it needs atomics and no fence. Each stage has higher
// marks than the last, whose statuses it therefore takes for silence. Needs THREADS, TILE and `unsorted`.
#extension GL_KHR_memory_scope_semantics : require

// The statuses that a thread loads at once, since each load is a trip to the last cache.
#ifndef WINDOW
#define WINDOW 4
#endif
// How often it finds a tile silent before the workgroup falls back on counting.
#ifndef PATIENCE
#define PATIENCE 64
#endif

const uint MARK = 1u << 28;

// For each bin, what takes a key from its position in the sorted tile to that in the output. A fallback counts here first.
shared uint shifts[BINS];
// One more than the latest tile that any thread gave up on, or 0. Zero it, a barrier before `look_back`.
shared uint stalled;

// A thread's way back through the tiles, for its bin.
struct Walk {
    uint left; // the tiles that it has still to add: all those below this
    uint sum;
};

uint count_mark() {
    return (2 * stage.index + 1) * MARK;
}

uint total_mark() {
    return count_mark() + MARK;
}

void publish(uint tile, uint status) {
#ifdef WITHHOLD
    // Two tiles in every five, side by side, and the first among them.
    if (tile % 5 < 2) return;
#endif
    atomicStore(state.statuses[tile * BINS + slot()], status, gl_ScopeDevice, 0, 0);
}

// Walks on until it is done, or out of patience.
Walk read_statuses(Walk walk) {
    for (uint waits = 0; walk.left > 0 && waits < PATIENCE;) {
        uint seen[WINDOW];
        [[unroll]] for (uint back = 0; back < WINDOW; back++) {
            uint tile = max(walk.left - 1, back) - back;
            seen[back] = atomicLoad(state.statuses[tile * BINS + slot()], gl_ScopeDevice, 0, 0);
        }
        bool going = true;
        [[unroll]] for (uint back = 0; back < WINDOW; back++) {
            going = going && walk.left > 0 && seen[back] >= count_mark();
            if (going) walk = Walk(seen[back] >= total_mark() ? 0 : walk.left - 1, walk.sum + seen[back] % MARK);
        }
        waits += uint(!going);
    }
    return walk;
}

// Counts an earlier tile, which is always a full one, and takes the threads that wait for it past it.
Walk fall_back(Walk walk, uint tile) {
    if (slot() < BINS) shifts[slot()] = 0;
    if (slot() == 0) stalled = 0;
    barrier();
    for (uint index = slot(); index < TILE; index += THREADS) {
        atomicAdd(shifts[bin_of(unsorted[tile * TILE + index], stage.index)], 1u);
    }
    barrier();
    if (walk.left != tile + 1) return walk;
    // This spares later tiles the same work. The maximum keeps a total that the tile has published meanwhile.
    atomicMax(state.statuses[tile * BINS + slot()], count_mark() + shifts[slot()]);
    return Walk(tile, walk.sum + shifts[slot()]);
}

// Fills `shifts` and publishes the tile's totals. A bin's thread gives its count in the tile, and its
// shift if no tile came before. Every thread calls it, and it ends with a barrier.
void look_back(uint tile, uint count, uint shift) {
    Walk walk = Walk(slot() < BINS ? tile : 0, 0);
    while (true) {
        walk = read_statuses(walk);
        if (walk.left > 0) {
            atomicMax(stalled, walk.left);
        } else if (slot() < BINS) {
            publish(tile, total_mark() + walk.sum + count);
            shifts[slot()] = shift + walk.sum;
        }
        barrier();
        uint after = stalled;
        if (after == 0) return;
        barrier();
        walk = fall_back(walk, after - 1);
    }
}
