// Onesweep, once for each digit: a stable sort by that digit, which reads and writes each key once.
//
// A workgroup takes a tile of keys. Its teams rank them within their bins by ballots, so that equal keys
// cost no more than distinct ones. It sorts the tile in shared memory, learns from the earlier tiles
// where each bin goes (look_back.glsl), and writes the bins out as runs. Values take the same way.
//
// Needs 256 threads in a workgroup, 16 KiB of shared memory, and full subgroups, of any size from 4.
// `wide` needs 512 threads and 24 KiB, and is quicker on long lists, since its runs are longer.
// It needs no order or progress among workgroups. `withheld` tests that: some of its tiles publish nothing.
// @variant pairs PAIRS=1
// @variant wide THREADS=WIDE_SWEEP_THREADS ITEMS=WIDE_SWEEP_ITEMS
// @variant wide_pairs THREADS=WIDE_SWEEP_THREADS ITEMS=WIDE_SWEEP_ITEMS PAIRS=1
// @variant withheld PAIRS=1 WITHHOLD=1
#version 450
#extension GL_GOOGLE_include_directive : require

#include "onesweep.glsl"
#include "lists.glsl"

// At least BINS, and a multiple of 32 and of the subgroup size.
#ifndef THREADS
#define THREADS SWEEP_THREADS
#endif
#ifndef ITEMS
#define ITEMS SWEEP_ITEMS
#endif

const uint TILE = THREADS * ITEMS;
// Each WIDEST_TEAM threads count in a row of their own. Narrower teams take turns at it.
const uint ROWS = THREADS / WIDEST_TEAM;
const uint RANKS = 1u << 16;

#include "look_back.glsl"

layout(local_size_x = THREADS) in;

// First the rows of counts, then the tile's sorted keys, and then its values.
shared uint pool[max(ROWS * BINS, TILE)];

// This thread's keys.
uint held[ITEMS];
// Each one's counter and, below RANKS, its rank there: one register holds both. Later, its place in the sorted tile.
uint places[ITEMS];
#ifdef PAIRS
uint held_values[ITEMS];
#endif

// A team's keys are side by side, and it takes them one to a member.
uint index_in_tile(uint item) {
    return (team() * ITEMS + item) * team_size() + member();
}

uint counter_of(uint key) {
    return slot() / WIDEST_TEAM * BINS + bin_of(key, stage.index);
}

// The members whose keys are in the same bin as this one.
uint peers_of(uint key) {
    uint bin = bin_of(key, stage.index);
    uint peers = team_ballot(true);
    [[unroll]] for (uint bit = 1; bit < BINS; bit *= 2) {
        bool is_set = (bin & bit) != 0;
        peers &= team_ballot(is_set) ^ (is_set ? 0u : ~0u);
    }
    return peers;
}

void subgroup_barrier() {
    controlBarrier(gl_ScopeSubgroup, gl_ScopeSubgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);
}

// The first of each set of peers counts them all, and shuffles its answer to the rest. Another member may add to the
// same counter for the next item, and the sort is stable only if that comes later, so a barrier lies between.
void rank_in_row() {
    [[unroll]] for (uint item = 0; item < ITEMS; item++) {
        uint peers = peers_of(held[item]);
        uint before = bitCount(peers & ((1u << member()) - 1));
        uint counter = counter_of(held[item]);
        uint counted = 0;
        if (before == 0) counted = atomicAdd(pool[counter], uint(bitCount(peers)));
        places[item] = of_member(counter * RANKS + counted, findLSB(peers)) + before;
        subgroup_barrier();
    }
}

// lavapipe takes a subgroup's barrier for the workgroup's, so a team that waits for its turn passes as many. One loop for
// both, with the condition inside, makes the sort 29% slower on an H100.
void sit_out_turn() {
    [[dont_unroll]] for (uint item = 0; item < ITEMS; item++) subgroup_barrier();
}

// Turns the rows' counts into their starts in the sorted tile, and publishes the tile's counts.
void start_rows(uint tile, out uint count, out uint start) {
    uint in_earlier_rows[ROWS];
    count = 0;
    if (slot() < BINS) {
        [[unroll]] for (uint row = 0; row < ROWS; row++) {
            in_earlier_rows[row] = count;
            count += pool[row * BINS + slot()];
        }
        publish(tile, count_mark() + count);
    }
    start = sum_lower_bins(count);
    if (slot() < BINS) {
        [[unroll]] for (uint row = 0; row < ROWS; row++) pool[row * BINS + slot()] = start + in_earlier_rows[row];
    }
}

void put_in_order(uint words[ITEMS]) {
    barrier();
    [[unroll]] for (uint item = 0; item < ITEMS; item++) pool[places[item]] = words[item];
}

void write_out(uint real_keys) {
    uint destinations[ITEMS];
    [[unroll]] for (uint item = 0; item < ITEMS; item++) {
        uint place = item * THREADS + slot();
        uint key = pool[place];
        destinations[item] = shifts[bin_of(key, stage.index)] + place;
        if (place < real_keys) keys[destinations[item]] = key;
    }
#ifdef PAIRS
    put_in_order(held_values);
    barrier();
    [[unroll]] for (uint item = 0; item < ITEMS; item++) {
        uint place = item * THREADS + slot();
        if (place < real_keys) values[destinations[item]] = pool[place];
    }
#endif
}

void sort_tile(uint tile) {
    uint first = tile * TILE;
    [[unroll]] for (uint item = 0; item < ITEMS; item++) held[item] = load_key(first + index_in_tile(item));
#ifdef PAIRS
    [[unroll]] for (uint item = 0; item < ITEMS; item++) held_values[item] = load_value(first + index_in_tile(item));
#endif
    uint start_in_output = state.starts[stage.index * BINS + slot() % BINS];
    [[unroll]] for (uint index = 0; index < ROWS * BINS; index += THREADS) pool[index + slot()] = 0;
    if (slot() == 0) stalled = 0;
    barrier();

    uint turns = WIDEST_TEAM / team_size();
    for (uint turn = 0; turn < turns; turn++) {
        if (team() % turns == turn) rank_in_row();
        else sit_out_turn();
        barrier();
    }

    uint count, start;
    start_rows(tile, count, start);
    barrier();
    [[unroll]] for (uint item = 0; item < ITEMS; item++) places[item] = pool[places[item] / RANKS] + places[item] % RANKS;
    put_in_order(held);

    look_back(tile, count, start_in_output - start);
    write_out(size.count - first);
}

void main() RECONVERGES {
    if (gl_WorkGroupID.x * TILE < size.count) sort_tile(gl_WorkGroupID.x);
}
