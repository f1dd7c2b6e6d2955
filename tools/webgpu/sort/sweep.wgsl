// Onesweep, once for each digit: a stable sort by that digit, which reads and writes each key once.
//
// A workgroup takes a tile of keys. Its teams rank them within their bins by ballots. It sorts the tile
// in workgroup memory, learns from the earlier tiles where each bin goes (look_back.wgsl), and writes
// the bins out as runs. Values take the same way. Its default shape fits WebGPU's default limits.
//
// A `%` that changes nothing tells Tint an index's range, which spares a clamp.
enable subgroups;
// Every branch around a subgroup operation is the same for a whole team, which the compiler cannot prove.
diagnostic(off, subgroup_uniformity);

// At least BINS, and a multiple of 32 and of the subgroup size.
#ifndef THREADS
#define THREADS SWEEP_THREADS
#endif
// At most 16, which `rank_in_row` writes out.
#ifndef ITEMS
#define ITEMS SWEEP_ITEMS
#endif

#import "look_back.wgsl"

const TILE = THREADS * ITEMS;
// Each WIDEST_TEAM threads count in a row of their own. Narrower teams take turns at it.
const ROWS = THREADS / WIDEST_TEAM;
const RANKS = 1u << 16;

// First the rows of counts, then the tile's sorted keys, and then its values.
var<workgroup> pool: array<atomic<u32>, max(ROWS * BINS, TILE)>;

// This thread's keys.
var<private> held: array<u32, ITEMS>;
// Each one's counter and, below RANKS, its rank there: one register holds both. Later, its place in the sorted tile.
var<private> places: array<u32, ITEMS>;
#ifdef PAIRS
var<private> held_values: array<u32, ITEMS>;
#endif

// One bin of the sorted tile.
struct Span {
    start: u32,
    count: u32,
}

// A team's keys are side by side, and it takes them one to a member.
fn index_in_tile(item: u32) -> u32 {
    return (team() * ITEMS + item) * team_size() + member();
}

fn counter_of(key: u32) -> u32 {
    return slot() / WIDEST_TEAM * BINS + bin_of(key, stage.index);
}

// Those of `peers` whose bins have this bit as this one does.
fn alike_in(bit: u32, bin: u32, peers: u32) -> u32 {
    let is_set = (bin & bit) != 0;
    return peers & (team_ballot(is_set) ^ select(~0u, 0u, is_set));
}

// The members whose keys are in the same bin as this one.
fn peers_of(key: u32) -> u32 {
    const_assert DIGIT_BITS == 8;
    let bin = bin_of(key, stage.index);
    let low = alike_in(8, bin, alike_in(4, bin, alike_in(2, bin, alike_in(1, bin, team_ballot(true)))));
    return alike_in(128, bin, alike_in(64, bin, alike_in(32, bin, alike_in(16, bin, low))));
}

// The first of each set of peers counts them all. The sort is stable only if the next item's count comes
// later. WGSL has no barrier for a subgroup, so that rests on the shuffle, which waits for this count's answer.
fn rank_item(item: u32) {
    if item >= ITEMS { return; }
    let peers = peers_of(held[item]);
    let before = countOneBits(peers & ((1u << member()) - 1));
    let counter = counter_of(held[item]);
    var counted = 0u;
    if before == 0 { counted = atomicAdd(&pool[counter], countOneBits(peers)); }
    // Tint has a long polyfill for firstTrailingBit.
    let first_peer = countOneBits(~peers & (peers - 1));
    places[item] = of_member(counter * RANKS + counted, first_peer) + before;
}

fn rank_four(first: u32) {
    rank_item(first);
    rank_item(first + 1);
    rank_item(first + 2);
    rank_item(first + 3);
}

// WGSL cannot ask for a loop to be unrolled. NVIDIA leaves one this long rolled, with its arrays in scratch.
fn rank_in_row() {
    const_assert ITEMS <= 16;
    rank_four(0);
    rank_four(4);
    rank_four(8);
    rank_four(12);
}

// Turns the rows' counts into their starts in the sorted tile, and publishes the tile's counts.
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

fn put_in_order(words: array<u32, ITEMS>) {
    workgroupBarrier();
    for (var item = 0u; item < ITEMS; item++) {
        atomicStore(&pool[places[item]], words[item]);
    }
}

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

// Barriers depend on both arguments, so they cannot come from `thread`, which WGSL takes to differ between threads.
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

    for (var left = turns; left > 0; left--) {
        if team() % turns == turns - left { rank_in_row(); }
        workgroupBarrier();
    }

    let bin = start_rows(tile);
    workgroupBarrier();
    for (var item = 0u; item < ITEMS; item++) {
        places[item] = atomicLoad(&pool[places[item] / RANKS]) + (places[item] & (RANKS - 1));
    }
    put_in_order(held);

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
    if group.x * TILE < size.count { sort_tile(group.x, WIDEST_TEAM / min(lanes, WIDEST_TEAM)); }
}
