// M1, second of two. A workgroup takes one block in several slices. It counts each slice's candidates,
// and shares out the work by those counts: as many slices as fit the pool go through it together, and
// one that would not fit alone is *crowded*, and goes cell by cell. Bits are in order of id, so the
// order and the cap need no sort. Needs full subgroups, of any size from 4.
//
// CONE_PLANE adds the cone plane to the spot test. DEEP takes twice the slices, so that fewer
// workgroups are needed: that pays with short tables, which leave lanes and teams idle.
enable subgroups;
// Every branch around a subgroup operation is the same for a whole team, which the compiler cannot prove.
diagnostic(off, subgroup_uniformity);
#import "mask_crowd.wgsl"
#import "mask_write.wgsl"

// Some of the workgroup's slices, whose rounds fit the pool together.
struct Batch {
    // The slice after its last. It has none if the first is crowded.
    end: u32,
    rounds: u32,
}

fn batch_from(begin: u32, rounds: array<u32, OWN_SLICES>) -> Batch {
    var batch = Batch(begin, 0);
    for (var own = 0u; own < OWN_SLICES; own++) {
        let more = batch.rounds + rounds[own];
        if (own == batch.end) & (more <= ROUNDS) { batch = Batch(own + 1, more); }
    }
    return batch;
}

fn fill_empty(begin: u32, end: u32) {
    let own = begin + thread.index / CELLS;
    if own < end { store_cell(vec2u(thread.index, thread.index / BAND) % BAND, slice_of(own), EMPTY_CELL); }
}

fn fill_rounds(begin: u32, batch: Batch, places: Places) {
    if squad() >= begin && squad() < batch.end && slice_rounds[squad()] > 0 {
        var first = 0u;
        for (var own = 0u; own < OWN_SLICES - 1; own++) { first += select(0, slice_rounds[own], own - begin < squad() - begin); }
        list_candidates(first, places);
    }
    measure_cells();
    workgroupBarrier();
    test_rounds(batch.rounds);
    workgroupBarrier();
    let owns = column_slices(begin);
    var counts = vec4u();
    if team_agrees(owns.x < batch.end) { counts = allocate_column(owns.y, batch.end); }
    workgroupBarrier();
    if owns.y < batch.end { store_column(owns.y, counts); }
    write_rounds(batch.rounds);
}

// An early return here would hide from NVIDIA's compiler that teams stay together, as `team_agrees` tells.
fn fill_batch(begin: u32, batch: Batch, places: Places) {
    if batch.rounds == 0 { fill_empty(begin, batch.end); } else { fill_rounds(begin, batch, places); }
}

fn fill_in_turns(places: Places) {
    var begin = 0u;
    for (var left = OWN_SLICES; left > 0; left--) {
        let batch = batch_from(begin, workgroupUniformLoad(&slice_rounds));
        if batch.end == begin { fill_crowded(slice_of(begin)); } else { fill_batch(begin, batch, places); }
        begin = max(batch.end, begin + 1);
        if begin == OWN_SLICES { break; }
    }
}

@compute @workgroup_size(THREADS)
fn main(builtins: Thread) {
    thread = builtins;
    let places = count_candidates();
    let each = workgroupUniformLoad(&slice_rounds);
    var rounds = 0u;
    for (var own = 0u; own < OWN_SLICES; own++) { rounds += each[own]; }
    // The usual case has code of its own, which is shorter for knowing its slices.
    if rounds <= ROUNDS { fill_batch(0, Batch(OWN_SLICES, rounds), places); } else { fill_in_turns(places); }
}
