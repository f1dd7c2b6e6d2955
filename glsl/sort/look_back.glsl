// Decoupled look-back with fallback: how a tile learns how many keys all the earlier tiles have in each bin.
//
// For each bin, a tile publishes a *status* twice. The first is the tile's own *count*. The second is its
// *total*, which is that count plus the counts of all earlier tiles. To find its total, the tile walks back
// over the earlier tiles and adds their counts until it meets a total. If an earlier tile has published nothing
// after PATIENCE tries, the workgroup counts that tile's keys itself. So a workgroup finishes even if no other
// workgroup ever runs.
//
// A status is one word. Its top four bits are a *mark*, which tells a count from a total, and the rest is the
// number. Both arrive in one atomic access, so no fence is needed. Each stage of the sort uses higher marks
// than the stage before, so old statuses read as unpublished and need no clearing between stages.
//
// The kernel must declare THREADS, TILE and `unsorted`.
#extension GL_KHR_memory_scope_semantics : require

// How many earlier tiles' statuses a thread loads at once. Each load goes to the last-level cache, so it pays
// to have several in flight.
#ifndef WINDOW
#define WINDOW 4
#endif
// How many times a thread may find an unpublished status before the workgroup counts that tile itself.
#ifndef PATIENCE
#define PATIENCE 64
#endif

// The lowest bit of a status's mark.
const uint MARK = 1u << 28;

// For each bin, the offset from a key's position in the sorted tile to its position in the output. `fall_back`
// borrows this array for its histogram.
shared uint shifts[BINS];
// 1 + the highest tile that any thread gave up waiting for, or 0 if no thread gave up. The kernel must zero
// this, and then pass a barrier, before it calls `look_back`.
shared uint stalled;

// The progress of one thread's walk back through the earlier tiles, for that thread's bin.
struct Walk {
    // Tiles 0 to left - 1 have still to be added.
    uint left;
    uint sum;
};

uint count_mark() {
    return (2 * stage.index + 1) * MARK;
}

uint total_mark() {
    return count_mark() + MARK;
}

// Publishes a tile's status for this thread's bin.
void publish(uint tile, uint status) {
#ifdef WITHHOLD
    // To test the fallback, tiles 0 and 1 of every five publish nothing.
    if (tile % 5 < 2) return;
#endif
    atomicStore(state.statuses[tile * BINS + slot()], status, gl_ScopeDevice, 0, 0);
}

// Continues the walk until it is complete, or has found an unpublished status PATIENCE times.
Walk read_statuses(Walk walk) {
    for (uint waits = 0; walk.left > 0 && waits < PATIENCE;) {
        uint seen[WINDOW];
        [[unroll]] for (uint back = 0; back < WINDOW; back++) {
            uint tile = max(walk.left - 1, back) - back;
            seen[back] = atomicLoad(state.statuses[tile * BINS + slot()], gl_ScopeDevice, 0, 0);
        }
        // Add the statuses from the nearest tile back. Stop at an unpublished status, or after a total.
        bool going = true;
        [[unroll]] for (uint back = 0; back < WINDOW; back++) {
            going = going && walk.left > 0 && seen[back] >= count_mark();
            if (going) {
                walk = Walk(seen[back] >= total_mark() ? 0 : walk.left - 1, walk.sum + seen[back] % MARK);
            }
        }
        waits += uint(!going);
    }
    return walk;
}

// The whole workgroup counts the keys of an earlier tile, and the threads that were waiting for that tile step
// past it. No bounds check is needed, since only the last tile can be partly full.
Walk fall_back(Walk walk, uint tile) {
    if (slot() < BINS) shifts[slot()] = 0;
    if (slot() == 0) stalled = 0;
    barrier();
    for (uint index = slot(); index < TILE; index += THREADS) {
        atomicAdd(shifts[bin_of(unsorted[tile * TILE + index], stage.index)], 1u);
    }
    barrier();
    if (walk.left != tile + 1) return walk;
    // Publish the count on the other tile's behalf, so that later tiles need not count it again. If that tile
    // has published its total meanwhile, the total has the higher mark and atomicMax keeps it.
    atomicMax(state.statuses[tile * BINS + slot()], count_mark() + shifts[slot()]);
    return Walk(tile, walk.sum + shifts[slot()]);
}

// Fills `shifts` and publishes the tile's totals. Each bin's thread passes the bin's `count` in this tile, and
// the `shift` that the bin would have if there were no earlier tiles. Every thread of the workgroup must call
// this function. It ends with a barrier, so `shifts` can be read straight afterwards.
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
        // The threads decide together whether to fall back, because `fall_back` has barriers.
        barrier();
        uint after = stalled;
        if (after == 0) return;
        // Every thread must have read `stalled` before `fall_back` resets it.
        barrier();
        walk = fall_back(walk, after - 1);
    }
}
