// M1: which of a chunk's candidates hit each cell of the block, as bits.
#ifndef MASK_HITS_GLSL
#define MASK_HITS_GLSL

#include "mask_candidates.glsl"

// The threads that share a cell's cone tests. They take the bits of a word in turn.
const uint PARTS = THREADS / CELLS;
const uint FIRST_PART = ~0u / ((1u << PARTS) - 1);

// The masks again, for the chunk's candidates only. By word: the block's columns, then its rows.
shared uvec4 packed_lines[CHUNK_WORDS][4];
shared vec4 apexes[CHUNK_SPOTS];
shared vec4 directions[CHUNK_SPOTS];
shared vec2 sines[CHUNK_SPOTS];
// By word and cell: first the spots that pass its planes but miss it, and later its hits.
shared uvec4 hits[CHUNK_WORDS * CELLS / 4];

// A cell's entry in an array like `hits`, whose vectors let four neighbours be read at once.
#define OF_CELL(array, word, cell) array[(word) * (CELLS / 4) + (cell) / 4][(cell) % 4]

// This thread's cell within the block, and within the grid.
uint own_cell() {
    return gl_LocalInvocationIndex % CELLS;
}

uvec3 own_position() {
    return gl_WorkGroupID * uvec3(SIDE, SIDE, 1) + uvec3(own_cell() % SIDE, own_cell() / SIDE, 0);
}

// The candidates of a word that pass the planes of this thread's cell.
uint planes_passed(uint word) {
    uint column = own_cell() % SIDE;
    uint row = SIDE + own_cell() / SIDE;
    return packed_lines[word][column / BAND][column % BAND] & packed_lines[word][row / BAND][row % BAND];
}

// Reads what the tests need of the candidates, one to a thread. Their bits of a line make its packed word.
void load_candidates(Chunk chunk) {
    uint place = lane_order();
    if (place - gl_SubgroupInvocationID >= chunk.count) return;
    uint slot = slots[min(place, chunk.count - 1)];
    uvec4 lines[4] = read_lines(slot / 32);
    // A point reads a cone too, so that no load has to wait for a branch.
    Cone cone = cones[max(slot, grid.point_count) - grid.point_count];
    uint bit = place < chunk.count ? 1u << slot % 32 : 0;
    [[unroll]] for (uint band = 0; band < 4; band++) {
        uvec4 words;
        [[unroll]] for (uint i = 0; i < BAND; i++) {
            uvec4 ballot = subgroupBallot((lines[band][i] & bit) != 0);
            words[i] = gl_SubgroupSize > 32 ? ballot[gl_SubgroupInvocationID / 32] : ballot.x;
            if (gl_SubgroupSize < 32 && gl_SubgroupInvocationID == 0) atomicOr(packed_lines[place / 32][band][i], words[i] << place % 32);
        }
        if (gl_SubgroupSize >= 32 && place % 32 == 0) packed_lines[place / 32][band] = words;
    }
    if (place >= chunk.points && place < chunk.count) {
        apexes[place - chunk.points] = cone.apex_and_reach;
        directions[place - chunk.points] = cone.direction_and_cosine;
        sines[place - chunk.points] = cone.sine_and_source_radius;
    }
}

// The bit of a spot if it misses the cell.
uint miss(Chunk chunk, Cell cell, vec4 sphere, uint word, uint bit) {
    uint index = word * 32 + bit - chunk.points;
    return mix(1u << bit, 0u, spot_passes(cell, sphere, Cone(apexes[index], directions[index], sines[index])));
}

// Marks the spots that miss each cell in `hits`.
void test_cones(Chunk chunk, bool crowded) {
    if (crowded && (closed[1][own_cell() / 32] >> own_cell() % 32 & 1) != 0) return;
    Cell cell = cell_at(own_position());
    vec4 sphere = cell_sphere(cell);
    uint share = FIRST_PART << gl_LocalInvocationIndex / CELLS;
    uint spots = ~0u << chunk.points % 32;
    for (uint word = chunk.points / 32; word * 32 < chunk.count; word++, spots = ~0u) {
        uint misses = 0;
        // A spot from each end, so that one's arithmetic fills the other's waits.
        for (uint bits = planes_passed(word) & share & spots; bits != 0;) {
            uint high = findMSB(bits);
            misses |= miss(chunk, cell, sphere, word, high) | miss(chunk, cell, sphere, word, findLSB(bits));
            bits &= bits - 1 & ~(1u << high);
        }
        if (misses != 0) atomicOr(OF_CELL(hits, word, own_cell()), misses);
    }
}

// Leaves the chunk in `slots`, `packed_lines` and `hits`. Ends with a barrier.
void test_chunk(Chunk chunk, bool crowded) {
    uint thread = gl_LocalInvocationIndex;
    pack_slots(chunk, crowded);
    if (thread < hits.length()) hits[thread] = uvec4(0);
    if (gl_SubgroupSize < 32 && thread < CHUNK_WORDS * 4) packed_lines[thread / 4][thread % 4] = uvec4(0);
    barrier();
    load_candidates(chunk);
    barrier();
    // The planes are the whole test for a point, and for any light in the unbounded last slice.
    if (chunk.points == chunk.count || gl_WorkGroupID.z == LAST_SLICE) return;
    test_cones(chunk, crowded);
    barrier();
}

#endif
