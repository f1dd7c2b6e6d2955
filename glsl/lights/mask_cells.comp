#version 450
// M1, second of two. A workgroup takes one block in several slices. It counts each slice's candidates,
// and shares out the work by those counts: as many slices as fit the pool go through it together, and
// one that would not fit alone is *crowded*, and goes cell by cell. Bits are in order of id, so the
// order and the cap need no sort. Needs subgroup ballot and shuffles, and full subgroups, of any size from 4.
//
// CONE_PLANE adds the cone plane to the spot test. DEEP takes twice the slices, so that fewer
// workgroups are needed: that pays with short tables, which leave lanes and teams idle.
// @variant cone CONE_PLANE=1
// @variant decals DECALS=1
// @variant cone_decals CONE_PLANE=1 DECALS=1
// @variant deep DEEP=1
// @variant cone_deep CONE_PLANE=1 DEEP=1
#extension GL_GOOGLE_include_directive : require
#include "mask_crowd.glsl"
#include "mask_write.glsl"

// Some of the workgroup's slices, whose rounds fit the pool together.
struct Batch {
    // The slice after its last. It has none if the first is crowded.
    uint end;
    uint rounds;
};

Batch batch_from(uint begin) {
    Batch batch = Batch(begin, 0);
    [[unroll]] for (uint own = 0; own < OWN_SLICES; own++) {
        uint more = batch.rounds + slice_rounds[own];
        if (own == batch.end && more <= ROUNDS) batch = Batch(own + 1, more);
    }
    return batch;
}

void fill_empty(uint begin, uint end) {
    uint thread = gl_LocalInvocationIndex;
    uint own = begin + thread / CELLS;
    if (own < end) store_cell(uvec2(thread, thread / BAND) % BAND, slice_of(own), EMPTY_CELL);
}

void fill_rounds(uint begin, Batch batch, Places places) {
    if (squad() >= begin && squad() < batch.end && slice_rounds[squad()] > 0) {
        uint first = 0;
        [[unroll]] for (uint own = 0; own < OWN_SLICES - 1; own++) {
            first += mix(0u, slice_rounds[own], own - begin < squad() - begin);
        }
        list_candidates(first, places);
    }
    measure_cells();
    barrier();
    test_rounds(batch.rounds);
    barrier();
    uvec2 owns = column_slices(begin);
    uvec4 counts = team_agrees(owns.x < batch.end) ? allocate_column(owns.y, batch.end) : uvec4(0);
    barrier();
    if (owns.y < batch.end) store_column(owns.y, counts);
    write_rounds(batch.rounds);
}

void fill_batch(uint begin, Batch batch, Places places) {
    if (batch.rounds == 0) fill_empty(begin, batch.end);
    else fill_rounds(begin, batch, places);
}

void fill_in_turns(Places places) {
    for (uint begin = 0; begin < OWN_SLICES;) {
        Batch batch = batch_from(begin);
        if (batch.end == begin) fill_crowded(slice_of(begin));
        else fill_batch(begin, batch, places);
        begin = max(batch.end, begin + 1);
        barrier();
    }
}

void main() RECONVERGES {
    Places places = count_candidates();
    barrier();
    uint rounds = 0;
    [[unroll]] for (uint own = 0; own < OWN_SLICES; own++) rounds += slice_rounds[own];
    // The usual case has code of its own, which is shorter for knowing its slices.
    if (rounds <= ROUNDS) fill_batch(0, Batch(OWN_SLICES, rounds), places);
    else fill_in_turns(places);
}
