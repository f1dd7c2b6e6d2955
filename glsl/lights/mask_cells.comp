#version 450
// M1, dispatch 2 of 2: turns the masks from mask_lines into each cell's list of lights and decals. It reads
// `masks`, `coarse` and `cones`, and writes `cells` and `list`.
//
// A workgroup takes one block of 4x4 tiles, in several slices. A slice's *candidates* are the lights and decals
// that may reach the block in that slice, and a *hit* is a candidate that passes the test for a cell. The steps
// are:
// 1. Count each slice's candidates (`count_candidates`).
// 2. List the candidates in `pool`, in shared memory, in *rounds* of up to 32 (`list_candidates`).
// 3. Test each round against the block's 16 cells (`test_rounds`).
// 4. Count each cell's hits, and allocate room for them in `list` (`allocate_column`).
// 5. Write the cells and the hits' ids (`store_column` and `write_rounds`).
//
// Usually the candidates of all the workgroup's slices fit in the pool together. If not, steps 2 to 5 run on
// one *batch* of slices at a time. A slice that does not fit even alone is *crowded*, and is processed cell by
// cell instead (`fill_crowded`). The masks' bits are in order of id, so nothing has to be sorted, either to
// order a cell's list or to apply the cap on its length.
//
// CONE_PLANE adds the cone plane to the spot test, which gives shorter lists. DEEP makes a workgroup take twice
// as many slices, so fewer workgroups are needed. That pays when the light tables are short, and would leave
// many lanes idle.
//
// Needs subgroup ballot and shuffles, and full subgroups, of any size from 4.
// @variant cone CONE_PLANE=1
// @variant decals DECALS=1
// @variant cone_decals CONE_PLANE=1 DECALS=1
// @variant deep DEEP=1
// @variant cone_deep CONE_PLANE=1 DEEP=1
#extension GL_GOOGLE_include_directive : require
#include "mask_crowd.glsl"
#include "mask_write.glsl"

// A range of the workgroup's slices whose rounds fit in the pool together.
struct Batch {
    // One past the batch's last slice. If the first slice is crowded, the batch is empty and `end` is that
    // slice.
    uint end;
    uint rounds;
};

// The longest batch that starts at the workgroup's slice `begin`.
Batch batch_from(uint begin) {
    Batch batch = Batch(begin, 0);
    [[unroll]] for (uint own = 0; own < OWN_SLICES; own++) {
        uint more = batch.rounds + slice_rounds[own];
        if (own == batch.end && more <= POOL_ROUNDS) batch = Batch(own + 1, more);
    }
    return batch;
}

// Writes the cells of slices that have no candidates, one cell per thread.
void fill_empty(uint begin, uint end) {
    uint thread = gl_LocalInvocationIndex;
    uint own = begin + thread / BLOCK_CELLS;
    if (own < end) {
        store_cell(uvec2(thread, thread / BAND) % BAND, slice_of(own), EMPTY_CELL);
    }
}

// Steps 2 to 5, for a batch that has candidates.
void fill_rounds(uint begin, Batch batch, Places places) {
    if (squad() >= begin && squad() < batch.end && slice_rounds[squad()] > 0) {
        // This slice's rounds follow those of the batch's earlier slices. For a slice before `begin` the
        // unsigned subtraction wraps around, so one comparison checks both ends of the range.
        uint first = 0;
        [[unroll]] for (uint own = 0; own < OWN_SLICES - 1; own++) {
            first += mix(0u, slice_rounds[own], own - begin < squad() - begin);
        }
        list_candidates(first, places);
    }
    measure_cells();
    // Any team may test any round, so the pool and the cells' spheres must be complete.
    barrier();
    test_rounds(batch.rounds);
    // A cell's count needs the hits of all its rounds.
    barrier();
    uvec2 owns = column_slices(begin);
    uvec4 counts = team_agrees(owns.x < batch.end) ? allocate_column(owns.y, batch.end) : uvec4(0);
    // The writes need `rooms` and `anchors`, which other teams may have filled.
    barrier();
    if (owns.y < batch.end) store_column(owns.y, counts);
    write_rounds(batch.rounds);
}

void fill_batch(uint begin, Batch batch, Places places) {
    if (batch.rounds == 0) {
        fill_empty(begin, batch.end);
    } else {
        fill_rounds(begin, batch, places);
    }
}

// For a workgroup whose candidates do not all fit in the pool: takes one batch or one crowded slice at a time.
void fill_in_turns(Places places) {
    for (uint begin = 0; begin < OWN_SLICES;) {
        Batch batch = batch_from(begin);
        if (batch.end == begin) {
            fill_crowded(slice_of(begin));
        } else {
            fill_batch(begin, batch, places);
        }
        begin = max(batch.end, begin + 1);
        // The next iteration overwrites the pool.
        barrier();
    }
}

void main() RECONVERGES {
    Places places = count_candidates();
    barrier();
    uint rounds = 0;
    [[unroll]] for (uint own = 0; own < OWN_SLICES; own++) {
        rounds += slice_rounds[own];
    }
    // The usual case has its own call. Its range of slices is a constant, so it compiles to shorter code.
    if (rounds <= POOL_ROUNDS) {
        fill_batch(0, Batch(OWN_SLICES, rounds), places);
    } else {
        fill_in_turns(places);
    }
}
