// M1: which of a chunk's candidates hit each cell of the block, as bits.
#import "mask_candidates.wgsl"

// The threads that share a cell's cone tests. They take the bits of a word in turn.
const PARTS = THREADS / CELLS;
const FIRST_PART = ~0u / ((1u << PARTS) - 1);

// The masks again, for the chunk's candidates only. By word: the block's columns, then its rows.
var<workgroup> packed_lines: array<atomic<u32>, CHUNK_WORDS * 2 * SIDE>;
var<workgroup> apexes: array<vec4f, CHUNK_SPOTS>;
var<workgroup> directions: array<vec4f, CHUNK_SPOTS>;
var<workgroup> sines: array<vec2f, CHUNK_SPOTS>;
// By word and cell: first the spots that pass its planes but miss it, and later its hits.
var<workgroup> hits: array<atomic<u32>, CHUNK_WORDS * CELLS>;

// This thread's cell within the block, and within the grid.
fn own_cell() -> u32 {
    return thread.index % CELLS;
}

fn own_position() -> vec3u {
    return thread.group * vec3u(SIDE, SIDE, 1) + vec3u(own_cell() % SIDE, own_cell() / SIDE, 0);
}

// The candidates of a word that pass the planes of this thread's cell.
fn planes_passed(word: u32) -> u32 {
    let columns = word * 2 * SIDE;
    let column = atomicLoad(&packed_lines[columns + own_cell() % SIDE]);
    return column & atomicLoad(&packed_lines[columns + SIDE + own_cell() / SIDE]);
}

// Reads what the tests need of the candidates, one to a thread. Their bits of a line make its packed word.
fn load_candidates(chunk: Chunk) {
    let place = lane_order();
    if place - thread.lane >= chunk.count { return; }
    let slot = slots[min(place, chunk.count - 1)];
    let lines = read_lines(slot / 32);
    // A point reads a cone too, so that no load has to wait for a branch.
    let cone = cones[max(slot, grid.point_count) - grid.point_count];
    let bit = select(0, 1u << (slot % 32), place < chunk.count);
    for (var line = 0u; line < 2 * SIDE; line++) {
        let ballot = subgroupBallot((lines[line / BAND][line % BAND] & bit) != 0);
        let packed = &packed_lines[place / 32 * 2 * SIDE + line];
        if thread.lanes < 32 {
            if thread.lane == 0 { atomicOr(packed, ballot.x << (place % 32)); }
        } else if place % 32 == 0 {
            atomicStore(packed, select(ballot.x, ballot[thread.lane / 32], thread.lanes > 32));
        }
    }
    if place >= chunk.points && place < chunk.count {
        apexes[place - chunk.points] = cone.apex_and_reach;
        directions[place - chunk.points] = cone.direction_and_cosine;
        sines[place - chunk.points] = cone.sine_and_source_radius;
    }
}

// The bit of a spot if it misses the cell.
fn miss(chunk: Chunk, cell: Cell, sphere: vec4f, word: u32, bit: u32) -> u32 {
    let index = word * 32 + bit - chunk.points;
    return select(1u << bit, 0, spot_passes(cell, sphere, Cone(apexes[index], directions[index], sines[index])));
}

// Marks the spots that miss each cell in `hits`.
fn test_cones(chunk: Chunk, crowded: bool) {
    // The planes are the whole test for any light in the unbounded last slice.
    if thread.group.z == LAST_SLICE { return; }
    if crowded && (atomicLoad(&closed[1][own_cell() / 32]) & (1u << (own_cell() % 32))) != 0 { return; }
    let cell = cell_at(own_position());
    let sphere = cell_sphere(cell);
    let share = FIRST_PART << (thread.index / CELLS);
    for (var word = chunk.points / 32; word * 32 < chunk.count; word++) {
        var misses = 0u;
        var bits = planes_passed(word) & share & ~bits_before(word, chunk.points);
        // A spot from each end, so that one's arithmetic fills the other's waits.
        while bits != 0 {
            let high = firstLeadingBit(bits);
            misses |= miss(chunk, cell, sphere, word, high) | miss(chunk, cell, sphere, word, firstTrailingBit(bits));
            bits &= (bits - 1) & ~(1u << high);
        }
        if misses != 0 { atomicOr(&hits[word * CELLS + own_cell()], misses); }
    }
}

// Leaves the chunk in `slots`, `packed_lines` and `hits`. Ends with a barrier.
fn test_chunk(chunk: Chunk, crowded: bool) {
    pack_slots(chunk, crowded);
    for (var i = 0u; i < CHUNK_WORDS / PARTS; i++) { atomicStore(&hits[i * THREADS + thread.index], 0); }
    if thread.lanes < 32 && thread.index < CHUNK_WORDS * 2 * SIDE { atomicStore(&packed_lines[thread.index], 0); }
    workgroupBarrier();
    load_candidates(chunk);
    workgroupBarrier();
    if chunk.points == chunk.count { return; }
    test_cones(chunk, crowded);
    workgroupBarrier();
}
