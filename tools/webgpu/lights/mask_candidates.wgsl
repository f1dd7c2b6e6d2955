// M1: the lights that a block has to consider, in order.
//
// They are those in some column of it, some row of it and its slice. They are sparse in the masks,
// so they are packed into dense words, a chunk at a time. A block with more than one is *crowded*.
#import "mask_bits.wgsl"

#ifdef NARROW
const THREADS = 128u;
#else
const THREADS = 256u;
#endif
const CELLS = SIDE * SIDE;
// A chunk has a candidate for each thread, and at most this many spots. That keeps workgroup memory
// within 48 bytes a thread, which half fills an H200.
const CHUNK_WORDS = THREADS / 32;
const CHUNK_SPOTS = THREADS / 16 * 9;
const LEAST_SUBGROUP = 4u;

// The candidates that each subgroup found, and all of them: points in the low half, and spots in the high.
var<workgroup> subgroup_counts: array<u32, THREADS / LEAST_SUBGROUP>;
var<workgroup> block_counts: u32;
// The chunk's slots, and then the one at which the next chunk starts.
var<workgroup> slots: array<u32, THREADS + 1>;
// In a crowded block, a bit for each cell that wants no more points, and then no more spots.
var<workgroup> closed: array<array<atomic<u32>, CELLS / 32>, 2>;

// Barriers depend on this, so it holds nothing that differs between threads.
struct Chunk {
    // Its candidates, of which the points come first.
    count: u32,
    points: u32,
    // Whether more were found than fit, and the first slot that was not looked at.
    cut: bool,
    end: u32,
}

// A thread's word of the block's mask, its number, and the counts of its subgroup's earlier lanes.
struct Found {
    bits: u32,
    word: u32,
    before: u32,
}

var<private> found: Found;

// This thread's place when subgroups are laid end to end, which need not be its invocation index.
fn lane_order() -> u32 {
    return thread.subgroup * thread.lanes + thread.lane;
}

// One word of the block's two bands of columns, and then of its two of rows.
fn read_lines(word: u32) -> array<vec4u, 4> {
    let words = mask_words();
    let at = (first_bands().xy + 2 * thread.group.xy) * words + word;
    return array(masks[at.x], masks[at.x + words], masks[at.y], masks[at.y + words]);
}

fn read_slice(word: u32) -> u32 {
    return masks[(first_bands().z + thread.group.z / BAND) * mask_words() + word][thread.group.z % BAND];
}

fn any_of(words: vec4u) -> u32 {
    return words.x | words.y | words.z | words.w;
}

// The bits of a word that pass the side planes of a cell that still wants them. Where lights
// crowd, most cells soon reach the cap.
fn in_open_cell(word: u32, lines: array<vec4u, 4>) -> u32 {
    let columns = vec4u(1, 2, 4, 8);
    var wanted = 0u;
    for (var band = 0u; band < 2; band++) {
        var skipped = ~0u;
        if word * 32 < grid.point_count { skipped = atomicLoad(&closed[0][band]); }
        if word * 32 + 32 > grid.point_count { skipped &= atomicLoad(&closed[1][band]); }
        for (var y = 0u; y < BAND; y++) {
            let row = vec4u(skipped >> (y * SIDE));
            let left = select(vec4u(), lines[0], (row & columns) == vec4u());
            let right = select(vec4u(), lines[1], (row & (columns << vec4u(BAND))) == vec4u());
            wanted |= any_of(left | right) & lines[2 + band][y];
        }
    }
    return wanted;
}

// Counts the candidates from slot `first` on, a word to a thread, and sets `found`.
fn find_chunk(first: u32, crowded: bool) -> Chunk {
    let words = min(mask_words() - first / 32, THREADS);
    found = Found(0, first / 32 + lane_order(), 0);
    var through = 0u;
    if thread.subgroup * thread.lanes < words {
        let read = min(found.word, mask_words() - 1);
        let lines = read_lines(read);
        var in_tiles = any_of(lines[0] | lines[1]) & any_of(lines[2] | lines[3]);
        if crowded { in_tiles = in_open_cell(found.word, lines) & ~bits_before(found.word, first); }
        found.bits = select(0, in_tiles & read_slice(read), found.word == read);
        let points = countOneBits(found.bits & bits_before(found.word, grid.point_count));
        let counts = points | ((countOneBits(found.bits) - points) << 16);
        through = running_sum(counts);
        found.before = through - counts;
    }
    if thread.lane == thread.lanes - 1 { subgroup_counts[thread.subgroup] = through; }
    workgroupBarrier();
    if thread.index == 0 { block_counts = counts_before(thread.subgroups); }
    let counts = workgroupUniformLoad(&block_counts);
    let points = counts & 0xFFFF;
    let spots = counts >> 16;
    let count = min(points + min(spots, CHUNK_SPOTS), THREADS);
    return Chunk(count, min(points, count), count < points + spots, (first / 32 + words) * 32);
}

fn counts_before(subgroup: u32) -> u32 {
    var counts = 0u;
    for (var i = 0u; i < thread.subgroups; i++) { counts += select(0, subgroup_counts[i], i < subgroup); }
    return counts;
}

// Lists this thread's share of the chunk's slots, and of the one after them.
fn pack_slots(chunk: Chunk, crowded: bool) {
    if found.bits == 0 { return; }
    let before = found.before + counts_before(thread.subgroup);
    var place = (before & 0xFFFF) + (before >> 16);
    if !crowded {
        for (var bits = found.bits; bits != 0; bits &= bits - 1) {
            slots[place] = found.word * 32 + firstTrailingBit(bits);
            place++;
        }
    } else if place <= chunk.count {
        // In a dense word, trying every bit is quicker than searching for one after another.
        for (var bit = 0u; bit < 32; bit++) {
            let is_set = (found.bits >> bit) & 1;
            if is_set != 0 && place <= chunk.count { slots[place] = found.word * 32 + bit; }
            place += is_set;
        }
    }
}
