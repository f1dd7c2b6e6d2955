// Z3, dispatch 3 of 3: writes Format B's tile masks and depth bins. It reads `order`, `ranked` and `spans` from
// mask_rank, and writes `tiles` and `bins`.
//
// The first BIN_GROUPS workgroups fill the depth bins, four bins each. Every other workgroup takes a *patch* of
// 16x16 tiles and 256 lights, which make PATCH_WORDS words of each tile's mask. A tile's mask is the AND of its
// column's mask and its row's mask. So the workgroup tests the lights against only the patch's 16 columns and
// 16 rows, and then writes all 256 combinations.
//
// Each output word is written by exactly one thread, so nothing needs a clear or a global atomic. Needs no
// optional feature.
#import "format_b.wgsl"

// A patch uses one thread per light to load the lights, and then one thread per word of each column and row.
const THREADS = 32 * PATCH_WORDS;
const BIN_GROUPS = BINS / BINS_PER_GROUP;
// How many spans a thread loads at a time.
const SPANS_PER_THREAD = 4u;

@group(0) @binding(8) var<storage> order: Order;
@group(0) @binding(9) var<storage, read_write> bins: array<vec2u, BINS>;
@group(0) @binding(10) var<storage, read_write> tiles: array<u32>;
@group(0) @binding(11) var<storage> ranked: array<vec4f>;
@group(0) @binding(12) var<storage> spans: array<u32>;

// The spheres of the workgroup's lights, with `spread_at(depth)` in place of the depth.
var<workgroup> bounds: array<vec4f, THREADS>;
// For each word: the masks of the patch's columns, and then those of its rows. The extra entry is padding
// against bank conflicts.
var<workgroup> lines: array<array<u32, 2 * PATCH + 1>, PATCH_WORDS>;
// The least and the greatest rank that touch each of the workgroup's four bins.
var<workgroup> least: array<atomic<u32>, 4>;
var<workgroup> greatest: array<atomic<u32>, 4>;

// Fills four bins. The threads divide all the lights' spans among themselves, and combine their results with
// atomics in workgroup memory.
fn fill_bins(thread: u32, first_bin: u32) {
    let count = order.count;
    if thread < 4 {
        atomicStore(&least[thread], EMPTY_BIN.x);
        atomicStore(&greatest[thread], EMPTY_BIN.y);
    }
    workgroupBarrier();
    let own = first_bin + vec4u(0, 1, 2, 3);
    var low = vec4u(EMPTY_BIN.x);
    var high = vec4u(EMPTY_BIN.y);
    for (var first = thread; first < count; first += SPANS_PER_THREAD * THREADS) {
        for (var i = 0u; i < SPANS_PER_THREAD; i++) {
            // Past the end, repeat the last rank. That changes neither a minimum nor a maximum.
            let rank = min(first + i * THREADS, count - 1);
            let begin = spans[rank] & 0xFFFF;
            // For a bin before `begin` the unsigned subtraction wraps around, so one comparison checks both
            // ends.
            let touches = own - begin < vec4u((spans[rank] >> 16) - begin);
            low = select(low, min(low, vec4u(rank)), touches);
            high = select(high, vec4u(rank), touches);
        }
    }
    for (var i = 0u; i < 4; i++) {
        if low[i] <= high[i] {
            atomicMin(&least[i], low[i]);
            atomicMax(&greatest[i], high[i]);
        }
    }
    workgroupBarrier();
    if thread < 4 {
        bins[first_bin + thread] = vec2u(atomicLoad(&least[thread]), atomicLoad(&greatest[thread]));
    }
}

// Writes PATCH_WORDS words, from `first_word` on, of each tile in the patch whose first tile is `corner`.
fn fill_patch(thread: u32, corner: vec2u, first_word: u32) {
    const ROWS_AT_ONCE = THREADS / PATCH_WORDS / PATCH;
    let words = order.words;
    let rank = first_word * 32 + thread;
    let bound = ranked[min(rank, grid.light_count - 1)];
    // Ranks past the last light get a negative radius, which fails every plane test.
    bounds[thread] = select(vec4f(0, 0, 0, -1), vec4f(bound.xy, spread_at(bound.z), bound.w), rank < order.count);
    let line = thread % (2 * PATCH);
    let is_row = line >= PATCH;
    let cell = cell_at(vec3u(corner + line % PATCH, 0));
    // The two side planes of this thread's column or row. A sphere passes a plane if the dot product of these
    // coefficients with its entry in `bounds` is positive.
    let low = select(vec4f(1, 0, -cell.low.x, cell.low_length.x),
                     vec4f(0, 1, -cell.low.y, cell.low_length.y), is_row);
    let high = select(vec4f(-1, 0, cell.high.x, cell.high_length.x),
                      vec4f(0, -1, cell.high.y, cell.high_length.y), is_row);
    workgroupBarrier();

    var bits = 0u;
    for (var i = 0u; i < 32; i++) {
        let light = bounds[thread / 32 * 32 + i];
        bits |= select(0, 1u << i, min(dot(low, light), dot(high, light)) > 0);
    }
    lines[thread / 32][line] = bits;
    workgroupBarrier();

    let word = thread % PATCH_WORDS;
    let x = thread / PATCH_WORDS % PATCH;
    if first_word + word >= words || corner.x + x >= grid.size.x { return; }
    for (var turn = 0u; turn < PATCH / ROWS_AT_ONCE; turn++) {
        let y = turn * ROWS_AT_ONCE + thread / PATCH_WORDS / PATCH;
        let tile = cell_index(vec3u(corner + vec2u(x, y), 0));
        if corner.y + y < grid.size.y {
            tiles[tile * words + first_word + word] = lines[word][x] & lines[word][PATCH + y];
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    // A dispatch of more than 65,535 workgroups is folded into rows along y.
    let group = id.x + id.y * groups.x;
    if group < BIN_GROUPS {
        fill_bins(thread, BINS_PER_GROUP * group);
        return;
    }
    let patches = (grid.size.xy + PATCH - 1) / PATCH;
    let batches = (grid.light_count + THREADS - 1) / THREADS;
    let place = group - BIN_GROUPS;
    if place >= batches * patches.x * patches.y { return; }
    let which = place / batches;
    fill_patch(thread, vec2u(which % patches.x, which / patches.x) * PATCH, place % batches * PATCH_WORDS);
}
