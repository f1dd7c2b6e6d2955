// Onesweep's scatter pass, which runs once for each digit. It is a stable sort of `unsorted` into `keys` by the
// digit `stage.index`, and reads and writes each key once. With PAIRS, each key's value moves with it.
//
// Each workgroup takes one *tile* of THREADS * ITEMS consecutive keys:
// 1. Its teams (see team.glsl) rank the keys within their bins. They use ballots, so that equal keys cost no
//    more than distinct keys.
// 2. It publishes the tile's count for each bin, and sorts the tile in shared memory.
// 3. It learns from the earlier tiles where its part of each bin goes in the output (see look_back.glsl).
// 4. It writes the tile out. The keys of a bin go to consecutive addresses, so the writes coalesce.
//
// Needs 256 threads in a workgroup, 16 KiB of shared memory, and full subgroups, of any size from 4. The
// variant `wide` needs 512 threads and 24 KiB. It is faster on long lists, because it writes more consecutive
// keys per bin.
//
// Workgroups may run in any order, and none relies on another making progress. The variant `withheld` tests
// this: some tiles publish nothing.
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
// The keys per thread.
#ifndef ITEMS
#define ITEMS SWEEP_ITEMS
#endif

const uint TILE = THREADS * ITEMS;
// A *row* has one counter for each bin, and every WIDEST_TEAM threads have their own row. Where teams are
// narrower than that, several teams share a row and take turns at it.
const uint ROWS = THREADS / WIDEST_TEAM;
// An entry of `places` is counter * RANK_LIMIT + rank.
const uint RANK_LIMIT = 1u << 16;

#include "look_back.glsl"

layout(local_size_x = THREADS) in;

// Holds three things in turn: the rows of counters, the tile's sorted keys, and the tile's sorted values.
shared uint pool[max(ROWS * BINS, TILE)];

// This thread's keys.
uint held[ITEMS];
// For each held key: at first the index of its counter and its rank among that counter's keys, packed to save a
// register. Later, the key's position in the sorted tile.
uint places[ITEMS];
#ifdef PAIRS
uint held_values[ITEMS];
#endif

// The position in the tile of one of this thread's keys. A team's keys are consecutive, and for each item its
// members take adjacent keys, so the loads coalesce.
uint index_in_tile(uint item) {
    return (team() * ITEMS + item) * team_size() + member();
}

// The index in `pool` of the counter for a key's bin, in this thread's row.
uint counter_of(uint key) {
    return slot() / WIDEST_TEAM * BINS + bin_of(key, stage.index);
}

// A mask of the key's *peers*: the team members whose current key is in the same bin, including this member. It
// takes one ballot for each bit of the digit.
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

// Ranks the team's keys within its row, and fills `places`. In each set of peers, the first member adds the
// whole set to the counter, and shuffles the counter's old value to the others.
//
// For the next item a different member may add to the same counter. The sort is stable only if that addition
// comes later, so a subgroup barrier separates the items.
void rank_in_row() {
    [[unroll]] for (uint item = 0; item < ITEMS; item++) {
        uint peers = peers_of(held[item]);
        uint before = bitCount(peers & ((1u << member()) - 1));
        uint counter = counter_of(held[item]);
        uint counted = 0;
        if (before == 0) counted = atomicAdd(pool[counter], uint(bitCount(peers)));
        places[item] = of_member(counter * RANK_LIMIT + counted, findLSB(peers)) + before;
        subgroup_barrier();
    }
}

// What a team does while another team has its turn at the row. lavapipe treats a subgroup barrier as a
// workgroup barrier, so the waiting team must pass as many barriers as `rank_in_row` does. Merging the two
// functions into one loop, with the condition inside, makes the sort 29% slower on an H100.
void sit_out_turn() {
    [[dont_unroll]] for (uint item = 0; item < ITEMS; item++) {
        subgroup_barrier();
    }
}

// Replaces each counter by the position in the sorted tile where its keys start, and publishes the tile's
// counts. Each bin's thread gets back the bin's `count` in the tile, and the bin's `start` in the sorted tile.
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
        [[unroll]] for (uint row = 0; row < ROWS; row++) {
            pool[row * BINS + slot()] = start + in_earlier_rows[row];
        }
    }
}

// Stores this thread's keys or values in `pool`, at their sorted positions. The barrier lets every thread
// finish reading what `pool` held before.
void put_in_order(uint words[ITEMS]) {
    barrier();
    [[unroll]] for (uint item = 0; item < ITEMS; item++) {
        pool[places[item]] = words[item];
    }
}

// Copies the sorted tile to the output. Padding sorts to the end of the tile, so only the first `real_keys`
// positions are written.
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
    [[unroll]] for (uint item = 0; item < ITEMS; item++) {
        held[item] = load_key(first + index_in_tile(item));
    }
#ifdef PAIRS
    [[unroll]] for (uint item = 0; item < ITEMS; item++) {
        held_values[item] = load_value(first + index_in_tile(item));
    }
#endif
    uint start_in_output = state.starts[stage.index * BINS + slot() % BINS];
    [[unroll]] for (uint index = 0; index < ROWS * BINS; index += THREADS) {
        pool[index + slot()] = 0;
    }
    if (slot() == 0) stalled = 0;
    barrier();

    // Teams that share a row rank their keys one after another, in input order, which keeps the sort stable.
    uint turns = WIDEST_TEAM / team_size();
    for (uint turn = 0; turn < turns; turn++) {
        if (team() % turns == turn) {
            rank_in_row();
        } else {
            sit_out_turn();
        }
        barrier();
    }

    uint count;
    uint start;
    start_rows(tile, count, start);
    barrier();
    [[unroll]] for (uint item = 0; item < ITEMS; item++) {
        places[item] = pool[places[item] / RANK_LIMIT] + places[item] % RANK_LIMIT;
    }
    put_in_order(held);

    // The barrier that ends `look_back` also makes the sorted keys in `pool` visible to `write_out`.
    look_back(tile, count, start_in_output - start);
    write_out(size.count - first);
}

void main() RECONVERGES {
    if (gl_WorkGroupID.x * TILE < size.count) sort_tile(gl_WorkGroupID.x);
}
