#version 450
// M1, second of two. A workgroup takes one block of cells: it finds which candidates hit each cell,
// as bits, then takes room in the list with one atomic and writes the ids. Bits are in order of id,
// so the order and the keep-smallest cap need no sort. Needs subgroup ballot and relative shuffle,
// and full subgroups, of any size from 4.
//
// `cone` adds the cone plane to the spot test. `narrow` has half the threads, so that twice as many
// blocks are in flight: that pays with few lights, when most blocks only find that they are empty.
// @variant cone CONE_PLANE=1
// @variant narrow NARROW=1
// @variant cone_narrow CONE_PLANE=1 NARROW=1
#extension GL_GOOGLE_include_directive : require
#include "list.glsl"
#include "mask_hits.glsl"

layout(binding = 8) writeonly buffer Cells { uvec2 cells[]; };

// By word and cell: the cell's entries before the word's first hit.
shared uvec4 starts[CHUNK_WORDS * CELLS / 4];
// Where each cell's entries begin in the block's, and where those begin in the list.
shared uvec4 offsets[CELLS / 4];
shared uint block_entries;
shared uint block_first;

// One of a cell's threads keeps its counts.
bool owns_cell() {
    return gl_LocalInvocationIndex < CELLS;
}

// The lowest `count` of a word's bits, when it has more.
uint lowest_bits(uint bits, uint count) {
    return bits & (1u << nth_bit(bits, count)) - 1;
}

// Turns a cell's misses into its hits, and adds them to its counts of points and spots, up to `limit`.
uvec2 keep_hits(Chunk chunk, uvec2 counts, uvec2 limit) {
    // For each type: the word that passes the limit, its bits, and how many of them fit. Trimming
    // it after the loop spares the other lanes a wait at every word.
    uvec2 last_word = uvec2(0);
    uvec2 last_bits = uvec2(0);
    uvec2 fitting = uvec2(0);
    for (uint word = 0; word * 32 < chunk.count; word++) {
        uint passed = planes_passed(word) & ~OF_CELL(hits, word, own_cell());
        uint points = passed & bits_before(word, chunk.points);
        uvec2 bits = mix(uvec2(points, passed ^ points), uvec2(0), equal(counts, limit));
        OF_CELL(starts, word, own_cell()) = counts.x + counts.y;
        OF_CELL(hits, word, own_cell()) = bits.x | bits.y;
        uvec2 more = counts + bitCount(bits);
        bvec2 over = greaterThan(more, limit);
        last_word = mix(last_word, uvec2(word), over);
        last_bits = mix(last_bits, bits, over);
        fitting = mix(fitting, limit - counts, over);
        counts = min(more, limit);
    }
    [[unroll]] for (uint type = 0; type < 2; type++) {
        if (last_bits[type] == 0) continue;
        OF_CELL(hits, last_word[type], own_cell()) ^= last_bits[type] ^ lowest_bits(last_bits[type], fitting[type]);
    }
    return counts;
}

void store_cell(uvec2 cell) {
    if (owns_cell() && all(lessThan(own_position().xy, grid.size.xy))) cells[cell_index(own_position())] = cell;
}

// Takes room for the block and stores its cells. Has two barriers.
void allocate(uvec2 counts) {
    uint offset = 0;
    if (owns_cell()) {
        offset = atomicAdd(block_entries, counts.x + counts.y);
        OF_CELL(offsets, 0, own_cell()) = offset;
    }
    barrier();
    if (gl_LocalInvocationIndex == 0) block_first = atomicAdd(list.allocated, block_entries);
    barrier();
    store_cell(pack_cell(counts, block_first + offset));
}

// A team of 32 threads writes one word of one cell at a time, so that its stores lie side by side.
void write_hits(Chunk chunk) {
    if (block_first + block_entries > uint(list.entries.length())) return;
    uint lane = gl_LocalInvocationIndex % 32;
    [[dont_unroll]] for (uint row = 0; row < SIDE; row += THREADS / 32) {
        uint own = (row + gl_LocalInvocationIndex / 32) * 2;
        uvec4 firsts[2] = uvec4[](block_first - 1 + offsets[own], block_first - 1 + offsets[own + 1]);
        for (uint word = 0; word * 32 < chunk.count; word++) {
            uint place = word * 32 + lane;
            uint id = slots[place] - mix(0u, grid.point_count, place >= chunk.points);
            [[unroll]] for (uint band = 0; band < 2; band++) {
                uint at = word * (CELLS / 4) + own + band;
                // Leaves this lane's bit on top, and below it those of earlier lanes.
                uvec4 bits = hits[at] << 31 - lane;
                uvec4 indices = firsts[band] + starts[at] + bitCount(bits);
                [[unroll]] for (uint i = 0; i < BAND; i++) if (int(bits[i]) < 0) list.entries[indices[i]] = id;
            }
        }
    }
}

// Goes through the chunks twice, to count and to write. It is one loop, so that a light cannot
// round one way the first time and the other way the second.
void fill_crowded() {
    uint thread = gl_LocalInvocationIndex;
    uvec2 limit = uvec2(CAP);
    [[dont_unroll]] for (uint pass = 0; pass < 2; pass++) {
        if (thread < 4) closed[thread / 2][thread % 2] = 0;
        barrier();
        uvec2 counts = uvec2(0);
        for (uint first = 0; first < grid.light_count;) {
            Chunk chunk = find_chunk(first, true);
            test_chunk(chunk, true);
            first = chunk.cut ? slots[chunk.count] : chunk.end;
            if (owns_cell()) {
                counts = keep_hits(chunk, counts, limit);
                [[unroll]] for (uint type = 0; type < 2; type++) {
                    if (counts[type] == limit[type]) atomicOr(closed[type][thread / 32], 1u << thread % 32);
                }
            }
            barrier();
            if (pass == 1) write_hits(chunk);
        }
        if (pass == 0) allocate(counts);
        limit = counts;
    }
}

void main() {
    if (gl_LocalInvocationIndex == 0) block_entries = 0;
    Chunk chunk = find_chunk(0, false);
    if (chunk.cut || chunk.end < grid.light_count) {
        fill_crowded();
    } else if (chunk.count == 0) {
        store_cell(EMPTY_CELL);
    } else {
        test_chunk(chunk, false);
        allocate(owns_cell() ? keep_hits(chunk, uvec2(0), uvec2(CAP)) : uvec2(0));
        write_hits(chunk);
    }
}
