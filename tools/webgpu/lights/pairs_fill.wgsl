// L1's third indirect dispatch, with one thread for each hit in `hits`. The thread stores the light's id in
// `list`, at the position that pairs_test gave the hit within its cell. Hits past the cap are dropped.
#import "list.wgsl"
#import "pairs.wgsl"

@group(0) @binding(6) var<storage> cells: array<vec2u>;

#ifdef ATOMIC_LOAD
@group(0) @binding(9) var<storage, read_write> hits: GrowingHits;

// Tint compiles atomicLoad to this on D3D12. It makes the read a write, for which all the threads must queue.
fn hit_count() -> u32 { return atomicOr(&hits.count, 0); }
#else
@group(0) @binding(9) var<storage> hits: Hits;

fn hit_count() -> u32 { return hits.count; }
#endif

@compute @workgroup_size(FILL_THREADS)
fn main(id: Folded) {
    let thread = folded_thread(id, FILL_THREADS);
    if thread >= min(hit_count(), arrayLength(&hits.items)) { return; }
    let hit = hits.items[thread];
    let place = (hit.light & ~HIT_SPOT) >> 16;
    if place >= CAP { return; }
    let cell = cells[hit.cell];
    store_entry(cell_first(cell) + select(0, cell_counts(cell).x, hit.light >= HIT_SPOT) + place, hit.light & 0xFFFF);
}
