#version 450
// Z3, third of three. A tile's mask is its column's ANDed with its row's, so a workgroup tests a few
// words of lights against the columns and rows of a patch of tiles and writes every combination.
// The first workgroups fill the depth bins instead. No output needs a clear or a global atomic.
// Needs no optional feature.
#extension GL_GOOGLE_include_directive : require
#include "format_b.glsl"
#include "include/fold.glsl"

// One for each light while loading, and then one for each word of each column and row.
const uint THREADS = 32 * PATCH_WORDS;
const uint BIN_GROUPS = BINS / BINS_PER_GROUP;
// The spans that a thread loads at a time.
const uint BATCH = 4;

layout(local_size_x = THREADS) in;

layout(binding = 8) readonly buffer Order { ORDER_MEMBERS } order;
layout(binding = 9) writeonly buffer Bins { uvec2 bins[BINS]; };
layout(binding = 10) writeonly buffer Tiles { uint tiles[]; };
layout(binding = 11) readonly buffer Ranked { vec4 ranked[]; };
layout(binding = 12) readonly buffer Spans { uint spans[]; };

// With the spread at each one's depth in place of that depth.
shared vec4 bounds[THREADS];
// By word: the patch's columns, then its rows. The spare entry spreads words over the banks.
shared uint lines[PATCH_WORDS][2 * PATCH + 1];
shared uint least[4];
shared uint greatest[4];

void fill_bins(uint first_bin) {
    uint thread = gl_LocalInvocationIndex;
    uint count = order.count;
    if (thread < 4) {
        least[thread] = EMPTY_BIN.x;
        greatest[thread] = EMPTY_BIN.y;
    }
    barrier();
    uvec4 own = first_bin + uvec4(0, 1, 2, 3);
    uvec4 low = uvec4(EMPTY_BIN.x);
    uvec4 high = uvec4(EMPTY_BIN.y);
    for (uint first = thread; first < count; first += BATCH * THREADS) {
        for (uint i = 0; i < BATCH; i++) {
            // Meeting the last rank twice changes nothing.
            uint rank = min(first + i * THREADS, count - 1);
            uint begin = spans[rank] & 0xFFFF;
            bvec4 touches = lessThan(own - begin, uvec4((spans[rank] >> 16) - begin));
            low = mix(low, min(low, rank), touches);
            high = mix(high, uvec4(rank), touches);
        }
    }
    for (uint i = 0; i < 4; i++) {
        if (low[i] <= high[i]) {
            atomicMin(least[i], low[i]);
            atomicMax(greatest[i], high[i]);
        }
    }
    barrier();
    if (thread < 4) bins[first_bin + thread] = uvec2(least[thread], greatest[thread]);
}

void fill_patch(uvec2 corner, uint first_word) {
    uint thread = gl_LocalInvocationIndex;
    uint words = order.words;
    uint rank = first_word * 32 + thread;
    vec4 bound = ranked[min(rank, grid.light_count - 1)];
    // No plane is within a negative radius.
    bounds[thread] = rank < order.count ? vec4(bound.xy, spread_at(bound.z), bound.w) : vec4(0.0, 0.0, 0.0, -1.0);
    uint line = thread % (2 * PATCH);
    bool row = line >= PATCH;
    Cell cell = cell_at(uvec3(corner + line % PATCH, 0));
    // The line's two side planes, each as a row to multiply a bound by.
    vec4 low = row ? vec4(0.0, 1.0, -cell.low.y, cell.low_length.y) : vec4(1.0, 0.0, -cell.low.x, cell.low_length.x);
    vec4 high = row ? vec4(0.0, -1.0, cell.high.y, cell.high_length.y) : vec4(-1.0, 0.0, cell.high.x, cell.high_length.x);
    barrier();

    uint bits = 0;
    for (uint i = 0; i < 32; i++) {
        vec4 light = bounds[thread / 32 * 32 + i];
        bits |= min(dot(low, light), dot(high, light)) > 0.0 ? 1u << i : 0;
    }
    lines[thread / 32][line] = bits;
    barrier();

    uint word = thread % PATCH_WORDS;
    uint x = thread / PATCH_WORDS % PATCH;
    if (first_word + word >= words || corner.x + x >= grid.size.x) return;
    const uint ROWS_AT_ONCE = THREADS / PATCH_WORDS / PATCH;
    for (uint i = 0; i < PATCH; i += ROWS_AT_ONCE) {
        uint y = i + thread / PATCH_WORDS / PATCH;
        uint tile = cell_index(uvec3(corner + uvec2(x, y), 0));
        if (corner.y + y < grid.size.y) tiles[tile * words + first_word + word] = lines[word][x] & lines[word][PATCH + y];
    }
}

void main() {
    uint group = folded_group();
    if (group < BIN_GROUPS) {
        fill_bins(BINS_PER_GROUP * group);
        return;
    }
    uvec2 patches = (grid.size.xy + PATCH - 1) / PATCH;
    uint batches = (grid.light_count + THREADS - 1) / THREADS;
    uint place = group - BIN_GROUPS;
    if (place >= batches * patches.x * patches.y) return;
    uint which = place / batches;
    fill_patch(uvec2(which % patches.x, which / patches.x) * PATCH, place % batches * PATCH_WORDS);
}
