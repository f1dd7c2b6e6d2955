// M1: the lights that a block has to consider, in order.
//
// They are those in some column of it, some row of it and its slice. They are sparse in the masks,
// so they are packed into dense words, a chunk at a time. A block with more than one is *crowded*.
#ifndef MASK_CANDIDATES_GLSL
#define MASK_CANDIDATES_GLSL

#include "mask_bits.glsl"

#ifdef NARROW
const uint THREADS = 128;
#else
const uint THREADS = 256;
#endif
const uint CELLS = SIDE * SIDE;
// A chunk has a candidate for each thread, and at most this many spots. That keeps shared memory
// within 48 bytes a thread, which half fills an H200.
const uint CHUNK_WORDS = THREADS / 32;
const uint CHUNK_SPOTS = THREADS / 16 * 9;
const uint LEAST_SUBGROUP = 4;

layout(local_size_x = THREADS) in;

// The candidates that each subgroup found: points in the low half, and spots in the high.
shared uint subgroup_counts[THREADS / LEAST_SUBGROUP];
// The chunk's slots, and then the one at which the next chunk starts.
shared uint slots[THREADS + 1];
// In a crowded block, a bit for each cell that wants no more points, and then no more spots.
shared uint closed[2][CELLS / 32];

struct Chunk {
    // Its candidates, of which the points come first.
    uint count;
    uint points;
    // Whether more were found than fit, and the first slot that was not looked at.
    bool cut;
    uint end;
    // This thread's word of the block's mask, its number, and the counts of its subgroup's earlier lanes.
    uint found;
    uint word;
    uint before;
};

// This thread's place when subgroups are laid end to end, which need not be its invocation index.
uint lane_order() {
    return gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID;
}

// One word of the block's two bands of columns, and then of its two of rows.
uvec4[4] read_lines(uint word) {
    uint words = mask_words();
    uvec2 at = (first_bands(gl_NumWorkGroups.xy).xy + 2 * gl_WorkGroupID.xy) * words + word;
    return uvec4[](masks[at.x], masks[at.x + words], masks[at.y], masks[at.y + words]);
}

uint read_slice(uint word) {
    uint band = first_bands(gl_NumWorkGroups.xy).z + gl_WorkGroupID.z / BAND;
    return masks[band * mask_words() + word][gl_WorkGroupID.z % BAND];
}

// The bits of a word that pass the side planes of some cell.
uint in_any_cell(uvec4 lines[4]) {
    uvec4 columns = lines[0] | lines[1];
    uvec4 rows = lines[2] | lines[3];
    return (columns.x | columns.y | columns.z | columns.w) & (rows.x | rows.y | rows.z | rows.w);
}

// The same for the cells that still want them. Where lights crowd, most cells soon reach the cap.
uint in_open_cell(uint word, uvec4 lines[4]) {
    uint wanted = 0;
    [[unroll]] for (uint band = 0; band < 2; band++) {
        uint skipped = word * 32 < grid.point_count ? closed[0][band] : ~0u;
        if (word * 32 + 32 > grid.point_count) skipped &= closed[1][band];
        uvec4 rows = lines[2 + band];
        [[dont_unroll]] for (uint y = 0; y < BAND; y++, skipped >>= SIDE, rows = rows.yzwx) {
            uint in_row = 0;
            [[unroll]] for (uint x = 0; x < SIDE; x++) in_row |= mix(0u, lines[x / BAND][x % BAND], (skipped & 1u << x) == 0);
            wanted |= in_row & rows.x;
        }
    }
    return wanted;
}

// Counts the candidates from slot `first` on, a word to a thread. Has a barrier.
Chunk find_chunk(uint first, bool crowded) {
    uint words = min(mask_words() - first / 32, THREADS);
    uint word = first / 32 + lane_order();
    uint found = 0;
    uint counts = 0;
    uint through = 0;
    if (gl_SubgroupID * gl_SubgroupSize < words) {
        uint read = min(word, mask_words() - 1);
        uvec4 lines[4] = read_lines(read);
        found = read_slice(read) & (crowded ? in_open_cell(word, lines) & ~bits_before(word, first) : in_any_cell(lines));
        if (word != read) found = 0;
        uint points = bitCount(found & bits_before(word, grid.point_count));
        counts = points | bitCount(found) - points << 16;
        through = running_sum(counts);
    }
    if (gl_SubgroupInvocationID == gl_SubgroupSize - 1) subgroup_counts[gl_SubgroupID] = through;
    barrier();
    uint all_counts = 0;
    for (uint i = 0; i < gl_NumSubgroups; i++) all_counts += subgroup_counts[i];
    uint points = all_counts & 0xFFFF;
    uint spots = all_counts >> 16;
    uint count = min(points + min(spots, CHUNK_SPOTS), THREADS);
    return Chunk(count, min(points, count), count < points + spots, (first / 32 + words) * 32, found, word, through - counts);
}

// Lists this thread's share of the chunk's slots, and of the one after them.
void pack_slots(Chunk chunk, bool crowded) {
    if (chunk.found == 0) return;
    uint before = chunk.before;
    for (uint i = 0; i < gl_NumSubgroups; i++) before += mix(0u, subgroup_counts[i], i < gl_SubgroupID);
    uint place = (before & 0xFFFF) + (before >> 16);
    if (!crowded) {
        for (uint bits = bitfieldReverse(chunk.found); bits != 0; place++) {
            uint bit = findMSB(bits);
            bits ^= 1u << bit;
            slots[place] = chunk.word * 32 + 31 - bit;
        }
    } else if (place <= chunk.count) {
        // In a dense word, trying every bit is quicker than searching for one after another.
        [[unroll]] for (uint bit = 0; bit < 32; bit++) {
            uint set = chunk.found >> bit & 1;
            if (set != 0 && place <= chunk.count) slots[place] = chunk.word * 32 + bit;
            place += set;
        }
    }
}

#endif
