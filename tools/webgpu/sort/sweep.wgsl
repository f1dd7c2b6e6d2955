// Onesweep's scatter pass, which runs once for each digit. It is a stable sort of `unsorted` into `keys` by the
// digit `stage.index`, and reads and writes each key once. With PAIRS, each key's value moves with it.
//
// Each workgroup takes one *tile* of THREADS * ITEMS consecutive keys:
// 1. Its teams (see team.wgsl) rank the keys within their bins. They use ballots, so that equal keys cost no
//    more than distinct keys.
// 2. It publishes the tile's count for each bin, and sorts the tile in workgroup memory.
// 3. It learns from the earlier tiles where its part of each bin goes in the output (see look_back.wgsl).
// 4. It writes the tile out. The keys of a bin go to consecutive addresses, so the writes coalesce.
//
// Needs 256 threads in a workgroup, 16 KiB of workgroup memory, and full subgroups, of any size from 4. The
// default THREADS and ITEMS fit WebGPU's default limits.
//
// Workgroups may run in any order, and none relies on another making progress. WITHHOLD tests this: some tiles
// publish nothing.
//
// Where a `%` changes no value, it shows Tint the range of an index, so that Tint does not clamp the access.
enable subgroups;
// Every branch around a subgroup operation is uniform within a team, but the compiler cannot prove that.
diagnostic(off, subgroup_uniformity);

// At least BINS, and a multiple of 32 and of the subgroup size.
#ifndef THREADS
#define THREADS SWEEP_THREADS
#endif
// The keys per thread. At most 16, because `rank_in_row` is unrolled by hand.
#ifndef ITEMS
#define ITEMS SWEEP_ITEMS
#endif

#import "look_back.wgsl"

const TILE = THREADS * ITEMS;
// A *row* has one counter for each bin, and every WIDEST_TEAM threads have their own row. Where teams are
// narrower than that, several teams share a row and take turns at it.
const ROWS = THREADS / WIDEST_TEAM;
// An entry of `places` is counter * RANK_LIMIT + rank.
const RANK_LIMIT = 1u << 16;

// Holds three things in turn: the rows of counters, the tile's sorted keys, and the tile's sorted values.
var<workgroup> pool: array<atomic<u32>, max(ROWS * BINS, TILE)>;

// This thread's keys.
var<private> held: array<u32, ITEMS>;
// For each held key: at first the index of its counter and its rank among that counter's keys, packed to save a
// register. Later, the key's position in the sorted tile.
var<private> places: array<u32, ITEMS>;
#ifdef PAIRS
var<private> held_values: array<u32, ITEMS>;
#endif

// One bin of the sorted tile.
struct Span {
    start: u32,
    count: u32,
}

// The position in the tile of one of this thread's keys. A team's keys are consecutive, and for each item its
// members take adjacent keys, so the loads coalesce.
fn index_in_tile(item: u32) -> u32 {
    return (team() * ITEMS + item) * team_size() + member();
}

// The index in `pool` of the counter for a key's bin, in this thread's row.
fn counter_of(key: u32) -> u32 {
    return slot() / WIDEST_TEAM * BINS + bin_of(key, stage.index);
}

// Narrows `peers` to the members whose bin agrees with `bin` in this bit.
fn alike_in(bit: u32, bin: u32, peers: u32) -> u32 {
    let is_set = (bin & bit) != 0;
    return peers & (team_ballot(is_set) ^ select(~0u, 0u, is_set));
}

// A mask of the key's *peers*: the team members whose current key is in the same bin, including this member. It
// takes one ballot for each bit of the digit.
fn peers_of(key: u32) -> u32 {
    const_assert DIGIT_BITS == 8;
    let bin = bin_of(key, stage.index);
    let low = alike_in(8, bin, alike_in(4, bin, alike_in(2, bin, alike_in(1, bin, team_ballot(true)))));
    return alike_in(128, bin, alike_in(64, bin, alike_in(32, bin, alike_in(16, bin, low))));
}

// Ranks one key of each member within the team's row, and sets `places[item]`. In each set of peers, the first
// member adds the whole set to the counter, and shuffles the counter's old value to the others.
//
// For the next item a different member may add to the same counter. The sort is stable only if that addition
// comes later. WGSL has no subgroup barrier, so the order relies on the shuffle, which waits for this
// addition's result.
fn rank_item(item: u32) {
    if item >= ITEMS { return; }
    let peers = peers_of(held[item]);
    let before = countOneBits(peers & ((1u << member()) - 1));
    let counter = counter_of(held[item]);
    var counted = 0u;
    if before == 0 { counted = atomicAdd(&pool[counter], countOneBits(peers)); }
    // This is firstTrailingBit(peers), for which Tint would emit a long polyfill.
    let first_peer = countOneBits(~peers & (peers - 1));
    places[item] = of_member(counter * RANK_LIMIT + counted, first_peer) + before;
}

fn rank_four(first: u32) {
    rank_item(first);
    rank_item(first + 1);
    rank_item(first + 2);
    rank_item(first + 3);
}

// Unrolled by hand, because WGSL has no way to ask for it. NVIDIA's compiler would not unroll a loop this long,
// and would then keep `held` and `places` in scratch memory instead of registers.
fn rank_in_row() {
    const_assert ITEMS <= 16;
    rank_four(0);
    rank_four(4);
    rank_four(8);
    rank_four(12);
}

// Replaces each counter by the position in the sorted tile where its keys start, and publishes the tile's
// counts. Each bin's thread gets back the bin's `count` in the tile, and the bin's `start` in the sorted tile.
fn start_rows(tile: u32) -> Span {
    var in_earlier_rows: array<u32, ROWS>;
    var count = 0u;
    let bin = slot() % BINS;
    if slot() < BINS {
        for (var row = 0u; row < ROWS; row++) {
            in_earlier_rows[row] = count;
            count += atomicLoad(&pool[row * BINS + bin]);
        }
        publish(tile, count_mark() + count);
    }
    let start = sum_lower_bins(count);
    if slot() < BINS {
        for (var row = 0u; row < ROWS; row++) {
            atomicStore(&pool[row * BINS + bin], start + in_earlier_rows[row]);
        }
    }
    return Span(start, count);
}

// Stores this thread's keys or values in `pool`, at their sorted positions. The barrier lets every thread
// finish reading what `pool` held before.
fn put_in_order(words: array<u32, ITEMS>) {
    workgroupBarrier();
    for (var item = 0u; item < ITEMS; item++) {
        atomicStore(&pool[places[item]], words[item]);
    }
}

// Copies the sorted tile to the output. Padding sorts to the end of the tile, so only the first `real_keys`
// positions are written.
fn write_out(real_keys: u32) {
    var destinations: array<u32, ITEMS>;
    let first = slot() % THREADS;
    for (var item = 0u; item < ITEMS; item++) {
        let place = item * THREADS + first;
        let key = atomicLoad(&pool[place]);
        destinations[item] = atomicLoad(&shifts[bin_of(key, stage.index)]) + place;
        if place < real_keys { keys[destinations[item]] = key; }
    }
#ifdef PAIRS
    put_in_order(held_values);
    workgroupBarrier();
    for (var item = 0u; item < ITEMS; item++) {
        let place = item * THREADS + first;
        if place < real_keys { values[destinations[item]] = atomicLoad(&pool[place]); }
    }
#endif
}

// WGSL allows barriers only in uniform control flow, and treats the private variable `thread` as non-uniform.
// So `tile` and `turns`, which decide what barriers run, are passed in straight from the built-ins.
fn sort_tile(tile: u32, turns: u32) {
    let first = tile * TILE;
    for (var item = 0u; item < ITEMS; item++) {
        held[item] = load_key(first + index_in_tile(item));
    }
#ifdef PAIRS
    for (var item = 0u; item < ITEMS; item++) {
        held_values[item] = load_value(first + index_in_tile(item));
    }
#endif
    let start_in_output = atomicLoad(&state.starts[stage.index * BINS + slot() % BINS]);
    for (var part = 0u; part < ROWS * BINS / THREADS; part++) {
        atomicStore(&pool[part * THREADS + slot() % THREADS], 0);
    }
    if slot() == 0 { atomicStore(&stalled, 0); }
    workgroupBarrier();

    // Teams that share a row rank their keys one after another, in input order, which keeps the sort stable.
    for (var left = turns; left > 0; left--) {
        if team() % turns == turns - left { rank_in_row(); }
        workgroupBarrier();
    }

    let bin = start_rows(tile);
    workgroupBarrier();
    for (var item = 0u; item < ITEMS; item++) {
        places[item] = atomicLoad(&pool[places[item] / RANK_LIMIT]) + (places[item] & (RANK_LIMIT - 1));
    }
    put_in_order(held);

    // The barrier that ends `look_back` also makes the sorted keys in `pool` visible to `write_out`.
    look_back(tile, bin.count, start_in_output - bin.start);
    write_out(size.count - first);
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_size) lanes: u32,
    @builtin(subgroup_invocation_id) lane: u32,
) {
    thread.subgroup = subgroup;
    thread.lanes = lanes;
    thread.lane = lane;
    if group.x * TILE < size.count {
        sort_tile(group.x, WIDEST_TEAM / min(lanes, WIDEST_TEAM));
    }
}
