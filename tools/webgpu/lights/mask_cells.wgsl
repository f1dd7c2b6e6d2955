// M1, dispatch 2 of 2: turns the masks from mask_lines into each cell's list of lights and decals. It reads
// `masks`, `coarse` and `cones`, and writes `cells` and `list`.
//
// A workgroup takes one block of 4x4 tiles, in several slices. A slice's *candidates* are the lights and decals
// that may reach the block in that slice, and a *hit* is a candidate that passes the test for a cell. The steps
// are:
// 1. Count each slice's candidates (`count_candidates`).
// 2. List the candidates in `pool`, in workgroup memory, in *rounds* of up to 32 (`list_candidates`).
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
enable subgroups;
// Every branch around a subgroup operation is uniform within a team, but the compiler cannot prove that.
diagnostic(off, subgroup_uniformity);
#import "mask_crowd.wgsl"
#import "mask_write.wgsl"

// A range of the workgroup's slices whose rounds fit in the pool together.
struct Batch {
    // One past the batch's last slice. If the first slice is crowded, the batch is empty and `end` is that
    // slice.
    end: u32,
    rounds: u32,
}

// The longest batch that starts at the workgroup's slice `begin`.
fn batch_from(begin: u32, rounds: array<u32, OWN_SLICES>) -> Batch {
    var batch = Batch(begin, 0);
    for (var own = 0u; own < OWN_SLICES; own++) {
        let more = batch.rounds + rounds[own];
        if (own == batch.end) & (more <= POOL_ROUNDS) { batch = Batch(own + 1, more); }
    }
    return batch;
}

// Writes the cells of slices that have no candidates, one cell per thread.
fn fill_empty(begin: u32, end: u32) {
    let own = begin + thread.index / BLOCK_CELLS;
    if own < end {
        store_cell(vec2u(thread.index, thread.index / BAND) % BAND, slice_of(own), EMPTY_CELL);
    }
}

// Steps 2 to 5, for a batch that has candidates.
fn fill_rounds(begin: u32, batch: Batch, places: Places) {
    if squad() >= begin && squad() < batch.end && slice_rounds[squad()] > 0 {
        // This slice's rounds follow those of the batch's earlier slices. For a slice before `begin` the
        // unsigned subtraction wraps around, so one comparison checks both ends of the range.
        var first = 0u;
        for (var own = 0u; own < OWN_SLICES - 1; own++) {
            first += select(0, slice_rounds[own], own - begin < squad() - begin);
        }
        list_candidates(first, places);
    }
    measure_cells();
    // Any team may test any round, so the pool and the cells' spheres must be complete.
    workgroupBarrier();
    test_rounds(batch.rounds);
    // A cell's count needs the hits of all its rounds.
    workgroupBarrier();
    let owns = column_slices(begin);
    var counts = vec4u();
    if team_agrees(owns.x < batch.end) { counts = allocate_column(owns.y, batch.end); }
    // The writes need `rooms` and `anchors`, which other teams may have filled.
    workgroupBarrier();
    if owns.y < batch.end { store_column(owns.y, counts); }
    write_rounds(batch.rounds);
}

// An early return here would hide from NVIDIA's compiler that a team does not diverge. See `team_agrees`.
fn fill_batch(begin: u32, batch: Batch, places: Places) {
    if batch.rounds == 0 {
        fill_empty(begin, batch.end);
    } else {
        fill_rounds(begin, batch, places);
    }
}

// For a workgroup whose candidates do not all fit in the pool: takes one batch or one crowded slice at a time.
fn fill_in_turns(places: Places) {
    var begin = 0u;
    for (var left = OWN_SLICES; left > 0; left--) {
        // This load is also a barrier, which the iteration needs before it overwrites the pool.
        let batch = batch_from(begin, workgroupUniformLoad(&slice_rounds));
        if batch.end == begin {
            fill_crowded(slice_of(begin));
        } else {
            fill_batch(begin, batch, places);
        }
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
    for (var own = 0u; own < OWN_SLICES; own++) {
        rounds += each[own];
    }
    // The usual case has its own call. Its range of slices is a constant, so it compiles to shorter code.
    if rounds <= POOL_ROUNDS {
        fill_batch(0, Batch(OWN_SLICES, rounds), places);
    } else {
        fill_in_turns(places);
    }
}
