#version 450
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
#extension GL_GOOGLE_include_directive : require
#include "format_b.glsl"
#include "include/fold.glsl"

// A patch uses one thread per light to load the lights, and then one thread per word of each column and row.
const uint THREADS = 32 * PATCH_WORDS;
const uint BIN_GROUPS = BINS / BINS_PER_GROUP;
// How many spans a thread loads at a time.
const uint SPANS_PER_THREAD = 4;

layout(local_size_x = THREADS) in;

layout(binding = 8) readonly buffer Order { ORDER_MEMBERS } order;
layout(binding = 9) writeonly buffer Bins { uvec2 bins[BINS]; };
layout(binding = 10) writeonly buffer Tiles { uint tiles[]; };
layout(binding = 11) readonly buffer Ranked { vec4 ranked[]; };
layout(binding = 12) readonly buffer Spans { uint spans[]; };

// The spheres of the workgroup's lights, with `spread_at(depth)` in place of the depth.
shared vec4 bounds[THREADS];
// For each word: the masks of the patch's columns, and then those of its rows. The extra entry is padding
// against bank conflicts.
shared uint lines[PATCH_WORDS][2 * PATCH + 1];
// The least and the greatest rank that touch each of the workgroup's four bins.
shared uint least[4];
shared uint greatest[4];

// Fills four bins. The threads divide all the lights' spans among themselves, and combine their results with
// atomics in shared memory.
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
    for (uint first = thread; first < count; first += SPANS_PER_THREAD * THREADS) {
        for (uint i = 0; i < SPANS_PER_THREAD; i++) {
            // Past the end, repeat the last rank. That changes neither a minimum nor a maximum.
            uint rank = min(first + i * THREADS, count - 1);
            uint begin = spans[rank] & 0xFFFF;
            // For a bin before `begin` the unsigned subtraction wraps around, so one comparison checks both
            // ends.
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

// Writes PATCH_WORDS words, from `first_word` on, of each tile in the patch whose first tile is `corner`.
void fill_patch(uvec2 corner, uint first_word) {
    uint thread = gl_LocalInvocationIndex;
    uint words = order.words;
    uint rank = first_word * 32 + thread;
    vec4 bound = ranked[min(rank, grid.light_count - 1)];
    // Ranks past the last light get a negative radius, which fails every plane test.
    bounds[thread] = rank < order.count ? vec4(bound.xy, spread_at(bound.z), bound.w) : vec4(0.0, 0.0, 0.0, -1.0);
    uint line = thread % (2 * PATCH);
    bool row = line >= PATCH;
    Cell cell = cell_at(uvec3(corner + line % PATCH, 0));
    // The two side planes of this thread's column or row. A sphere passes a plane if the dot product of these
    // coefficients with its entry in `bounds` is positive.
    vec4 low = row ? vec4(0.0, 1.0, -cell.low.y, cell.low_length.y)
                   : vec4(1.0, 0.0, -cell.low.x, cell.low_length.x);
    vec4 high = row ? vec4(0.0, -1.0, cell.high.y, cell.high_length.y)
                    : vec4(-1.0, 0.0, cell.high.x, cell.high_length.x);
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
        if (corner.y + y < grid.size.y) {
            tiles[tile * words + first_word + word] = lines[word][x] & lines[word][PATCH + y];
        }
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
