// M1, second of two. A workgroup takes one block of cells: it finds which candidates hit each cell,
// as bits, then takes room in the list with one atomic and writes the ids. Bits are in order of id,
// so the order and the keep-smallest cap need no sort. Needs full subgroups, of any size from 4.
//
// CONE_PLANE adds the cone plane to the spot test. NARROW halves the threads, so that twice as many
// blocks are in flight: that pays with few lights, when most blocks only find that they are empty.
enable subgroups;
// Every branch around a subgroup operation is the same for a whole subgroup, which the compiler cannot prove.
diagnostic(off, subgroup_uniformity);
#import "list.wgsl"
#import "mask_hits.wgsl"

@group(0) @binding(8) var<storage, read_write> cells: array<vec2u>;

// By word and cell: the cell's entries before the word's first hit.
var<workgroup> starts: array<u32, CHUNK_WORDS * CELLS>;
// Where each cell's entries begin in the block's, and where those begin in the list.
var<workgroup> offsets: array<u32, CELLS>;
var<workgroup> block_entries: atomic<u32>;
var<workgroup> block_first: u32;

// One of a cell's threads keeps its counts.
fn owns_cell() -> bool {
    return thread.index < CELLS;
}

// The lowest `count` of a word's bits, when it has more.
fn lowest_bits(bits: u32, count: u32) -> u32 {
    return bits & ((1u << nth_bit(bits, count)) - 1);
}

// Turns a cell's misses into its hits, and adds them to its counts of points and spots, up to `limit`.
fn keep_hits(chunk: Chunk, earlier: vec2u, limit: vec2u) -> vec2u {
    var counts = earlier;
    // For each type: the word that passes the limit, its bits, and how many of them fit. Trimming
    // it after the loop spares the other lanes a wait at every word.
    var last_word = vec2u();
    var last_bits = vec2u();
    var fitting = vec2u();
    for (var word = 0u; word * 32 < chunk.count; word++) {
        let at = word * CELLS + own_cell();
        let passed = planes_passed(word) & ~atomicLoad(&hits[at]);
        let points = passed & bits_before(word, chunk.points);
        let bits = select(vec2u(points, passed ^ points), vec2u(), counts == limit);
        starts[at] = counts.x + counts.y;
        atomicStore(&hits[at], bits.x | bits.y);
        let more = counts + countOneBits(bits);
        last_word = select(last_word, vec2u(word), more > limit);
        last_bits = select(last_bits, bits, more > limit);
        fitting = select(fitting, limit - counts, more > limit);
        counts = min(more, limit);
    }
    for (var kind = 0u; kind < 2; kind++) {
        if last_bits[kind] == 0 { continue; }
        atomicXor(&hits[last_word[kind] * CELLS + own_cell()], last_bits[kind] ^ lowest_bits(last_bits[kind], fitting[kind]));
    }
    return counts;
}

fn store_cell(cell: vec2u) {
    if owns_cell() && all(own_position().xy < grid.size.xy) { cells[cell_index(own_position())] = cell; }
}

// Takes room for the block and stores its cells. Has two barriers.
fn allocate(counts: vec2u) {
    if owns_cell() { offsets[own_cell()] = atomicAdd(&block_entries, counts.x + counts.y); }
    workgroupBarrier();
    if thread.index == 0 { block_first = atomicAdd(&list.allocated, atomicLoad(&block_entries)); }
    workgroupBarrier();
    store_cell(pack_cell(counts, block_first + offsets[own_cell()]));
}

// A team of 32 threads writes one word of one cell at a time, so that its stores lie side by side.
fn write_hits(chunk: Chunk) {
    const TEAMS = THREADS / 32;
    if block_first + atomicLoad(&block_entries) > arrayLength(&list.entries) { return; }
    let lane = thread.index % 32;
    for (var turn = 0u; turn < SIDE / TEAMS; turn++) {
        let row = (turn * TEAMS + thread.index / 32) * SIDE;
        var firsts: array<u32, SIDE>;
        for (var x = 0u; x < SIDE; x++) { firsts[x] = block_first - 1 + offsets[row + x]; }
        for (var word = 0u; word * 32 < chunk.count; word++) {
            let place = word * 32 + lane;
            let id = slots[place] - select(0, grid.point_count, place >= chunk.points);
            for (var x = 0u; x < SIDE; x++) {
                let at = word * CELLS + row + x;
                // Leaves this lane's bit on top, and below it those of earlier lanes.
                let bits = atomicLoad(&hits[at]) << (31 - lane);
                let index = firsts[x] + starts[at] + countOneBits(bits);
                if i32(bits) < 0 { list.entries[index] = id; }
            }
        }
    }
}

// Goes through the chunks twice, to count and to write. It is one loop, so that a light cannot
// round one way the first time and the other way the second.
fn fill_crowded() {
    var limit = vec2u(CAP);
    for (var turn = 0u; turn < 2; turn++) {
        if thread.index < 4 { atomicStore(&closed[thread.index / 2][thread.index % 2], 0); }
        workgroupBarrier();
        var counts = vec2u();
        var first = 0u;
        while first < grid.light_count {
            let chunk = find_chunk(first, true);
            test_chunk(chunk, true);
            if owns_cell() {
                counts = keep_hits(chunk, counts, limit);
                for (var kind = 0u; kind < 2; kind++) {
                    if counts[kind] == limit[kind] { atomicOr(&closed[kind][own_cell() / 32], 1u << (own_cell() % 32)); }
                }
            }
            first = select(chunk.end, workgroupUniformLoad(&slots[chunk.count]), chunk.cut);
            if turn == 1 { write_hits(chunk); }
        }
        if turn == 0 { allocate(counts); }
        limit = counts;
    }
}

@compute @workgroup_size(THREADS)
fn main(builtins: Thread) {
    thread = builtins;
    if thread.index == 0 { atomicStore(&block_entries, 0); }
    let chunk = find_chunk(0, false);
    if chunk.cut || chunk.end < grid.light_count {
        fill_crowded();
    } else if chunk.count == 0 {
        store_cell(EMPTY_CELL);
    } else {
        test_chunk(chunk, false);
        var counts = vec2u();
        if owns_cell() { counts = keep_hits(chunk, vec2u(), vec2u(CAP)); }
        allocate(counts);
        write_hits(chunk);
    }
}
