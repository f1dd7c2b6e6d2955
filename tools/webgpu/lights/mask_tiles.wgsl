// Z3, third of three. A tile's mask is its column's ANDed with its row's, so a workgroup tests a few
// words of lights against the columns and rows of a patch of tiles and writes every combination.
// The first workgroups fill the depth bins instead. No output needs a clear or a global atomic.
#import "format_b.wgsl"

// One for each light while loading, and then one for each word of each column and row.
const THREADS = 32 * PATCH_WORDS;
const BIN_GROUPS = BINS / BINS_PER_GROUP;
// The spans that a thread loads at a time.
const BATCH = 4u;

@group(0) @binding(8) var<storage> order: Order;
@group(0) @binding(9) var<storage, read_write> bins: array<vec2u, BINS>;
@group(0) @binding(10) var<storage, read_write> tiles: array<u32>;
@group(0) @binding(11) var<storage> ranked: array<vec4f>;
@group(0) @binding(12) var<storage> spans: array<u32>;

// With the spread at each one's depth in place of that depth.
var<workgroup> bounds: array<vec4f, THREADS>;
// By word: the patch's columns, then its rows. The spare entry spreads words over the banks.
var<workgroup> lines: array<array<u32, 2 * PATCH + 1>, PATCH_WORDS>;
var<workgroup> least: array<atomic<u32>, 4>;
var<workgroup> greatest: array<atomic<u32>, 4>;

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
    for (var first = thread; first < count; first += BATCH * THREADS) {
        for (var i = 0u; i < BATCH; i++) {
            // Meeting the last rank twice changes nothing.
            let rank = min(first + i * THREADS, count - 1);
            let begin = spans[rank] & 0xFFFF;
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
    if thread < 4 { bins[first_bin + thread] = vec2u(atomicLoad(&least[thread]), atomicLoad(&greatest[thread])); }
}

fn fill_patch(thread: u32, corner: vec2u, first_word: u32) {
    const ROWS_AT_ONCE = THREADS / PATCH_WORDS / PATCH;
    let words = order.words;
    let rank = first_word * 32 + thread;
    let bound = ranked[min(rank, grid.light_count - 1)];
    // No plane is within a negative radius.
    bounds[thread] = select(vec4f(0, 0, 0, -1), vec4f(bound.xy, spread_at(bound.z), bound.w), rank < order.count);
    let line = thread % (2 * PATCH);
    let is_row = line >= PATCH;
    let cell = cell_at(vec3u(corner + line % PATCH, 0));
    // The line's two side planes, each as a row to multiply a bound by.
    let low = select(vec4f(1, 0, -cell.low.x, cell.low_length.x), vec4f(0, 1, -cell.low.y, cell.low_length.y), is_row);
    let high = select(vec4f(-1, 0, cell.high.x, cell.high_length.x), vec4f(0, -1, cell.high.y, cell.high_length.y), is_row);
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
        if corner.y + y < grid.size.y { tiles[tile * words + first_word + word] = lines[word][x] & lines[word][PATCH + y]; }
    }
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    // More than 65,535 workgroups fold into y.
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
