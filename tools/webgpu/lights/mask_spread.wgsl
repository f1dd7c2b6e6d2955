// M1, second of two, for a small grid: a subgroup takes one cell. Its lanes each AND a word of the
// cell's column, row and slice, and then deal the set bits out evenly to test them. That repeats work
// which `mask_cells` shares, but it spreads a crowd of lights over the device when blocks are too few to.
// Needs full subgroups, of any size.
//
// CONE_PLANE adds the cone plane to the spot test.
enable subgroups;
// Every branch around a subgroup operation is the same for a whole subgroup, which the compiler cannot prove.
diagnostic(off, subgroup_uniformity);
#import "list.wgsl"
#import "mask_bits.wgsl"

// A workgroup takes a band of columns in one row. It has enough threads for a subgroup of 32 to take a cell each.
const TEAM = 32u;

@group(0) @binding(8) var<storage, read_write> cells: array<vec2u>;

// By cell: its ids, points and then spots, and their counts.
var<workgroup> ids: array<array<u32, 2 * CAP>, BAND>;
var<workgroup> counts: array<vec2u, BAND>;
var<workgroup> group_first: u32;

fn position_of(own: u32) -> vec3u {
    return thread.group * vec3u(BAND, 1, 1) + vec3u(own, 0, 0);
}

// The lights of a word that pass a cell's planes.
fn planes_passed(at: vec3u, word: u32) -> u32 {
    let index = (first_bands() + at / BAND) * mask_words() + word;
    return masks[index.x][at.x % BAND] & masks[index.y][at.y % BAND] & masks[index.z][at.z % BAND];
}

// With the lanes' words laid end to end, the place of the set bit that has `count` others before it.
// `before` counts the bits of the lanes before this one.
fn nth_in_subgroup(bits: u32, before: u32, count: u32) -> u32 {
    var lane = 0u;
    for (var i = 0u; i < SUBGROUP_STEPS; i++) {
        let step = 1u << (SUBGROUP_STEPS - 1 - i);
        if step < thread.lanes { lane += select(0, step, subgroupShuffle(before, lane + step) <= count); }
    }
    return lane * 32 + nth_bit(subgroupShuffle(bits, lane), count - subgroupShuffle(before, lane));
}

// The lanes before lane `end` that have a bit in a ballot.
fn votes_before(ballot: vec4u, end: u32) -> u32 {
    if thread.lanes <= 32 { return countOneBits(ballot.x & bits_before(0, end)); }
    let earlier = vec4u(bits_before(0, end), bits_before(1, end), bits_before(2, end), bits_before(3, end));
    return dot(countOneBits(ballot & earlier), vec4u(1));
}

// Lists the lights of one type that hit a cell in its `ids`, from `first` on, and returns their number.
fn gather(own: u32, spots: bool, first: u32) -> u32 {
    let at = position_of(own);
    let cell = cell_at(at);
    let sphere = cell_sphere(cell);
    let begin = select(0, grid.point_count, spots);
    let end = select(grid.point_count, grid.light_count, spots);
    var count = 0u;
    for (var first_word = begin / 32; first_word * 32 < end && count < CAP; first_word += thread.lanes) {
        let word = first_word + thread.lane;
        let bits = planes_passed(at, min(word, mask_words() - 1)) & bits_before(word, end) & ~bits_before(word, begin);
        if !subgroupAny(bits != 0) { continue; }
        let through = running_sum(countOneBits(bits));
        let found = subgroupShuffle(through, thread.lanes - 1);
        for (var dealt = 0u; dealt < found && count < CAP; dealt += thread.lanes) {
            let candidate = dealt + thread.lane;
            let id = first_word * 32 + nth_in_subgroup(bits, through - countOneBits(bits), min(candidate, found - 1)) - begin;
            var hit = candidate < found;
            // The planes are the whole test for a point, and for any light in the unbounded last slice.
            if spots && at.z != LAST_SLICE { hit &= spot_passes(cell, sphere, cones[id]); }
            let hits = subgroupBallot(hit);
            let place = count + votes_before(hits, thread.lane);
            if hit && place < CAP { ids[own][first + place] = id; }
            count += votes_before(hits, thread.lanes);
        }
    }
    return min(count, CAP);
}

@compute @workgroup_size(TEAM * BAND)
fn main(builtins: Thread) {
    thread = builtins;
    for (var own = thread.subgroup; own < BAND; own += thread.subgroups) {
        let points = gather(own, false, 0);
        let spots = gather(own, true, points);
        if thread.lane == 0 { counts[own] = vec2u(points, spots); }
    }
    workgroupBarrier();

    // From here on a team of threads has each cell, whatever the subgroups are.
    let own = thread.index / TEAM;
    let member = thread.index % TEAM;
    var offset = 0u;
    var entries = 0u;
    for (var i = 0u; i < BAND; i++) {
        if i == own { offset = entries; }
        entries += counts[i].x + counts[i].y;
    }
    if thread.index == 0 {
        group_first = 0;
        if entries != 0 { group_first = atomicAdd(&list.allocated, entries); }
    }
    workgroupBarrier();

    let first = group_first + offset;
    if member == 0 && position_of(own).x < grid.size.x { cells[cell_index(position_of(own))] = pack_cell(counts[own], first); }
    for (var i = member; i < counts[own].x + counts[own].y; i += TEAM) { store_entry(first + i, ids[own][i]); }
}
