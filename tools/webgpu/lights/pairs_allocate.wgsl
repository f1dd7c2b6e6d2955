// L1, second indirect dispatch: a thread per occupied cell caps its counts and takes room in the
// list. A cell over the cap is noted for the fix-up.
enable subgroups;
#import "allocate.wgsl"
#import "pairs.wgsl"

@group(0) @binding(6) var<storage, read_write> cells: array<vec2u>;
@group(0) @binding(12) var<storage, read_write> crowded: GrowingCells;

#ifdef ATOMIC_LOAD
@group(0) @binding(10) var<storage, read_write> occupied: GrowingCells;

// What Tint makes of atomicLoad on D3D12: a write that every thread queues for.
fn occupied_count() -> u32 { return atomicOr(&occupied.count, 0); }
#else
@group(0) @binding(10) var<storage> occupied: Cells;

fn occupied_count() -> u32 { return occupied.count; }
#endif

@compute @workgroup_size(ALLOCATE_THREADS)
fn main(id: Folded) {
    let thread = folded_thread(id, ALLOCATE_THREADS);
    let has_cell = thread < occupied_count();
    var cell = 0u;
    var wanted = vec2u();
    if has_cell {
        cell = occupied.cells[thread];
        let counted = cells[cell].x;
        wanted = vec2u(counted & 0xFFFF, counted >> 16);
    }
    let counts = min(wanted, vec2u(CAP));
    let first = allocate(counts.x + counts.y);
    if has_cell { cells[cell] = pack_cell(counts, first); }
    if any(wanted != counts) { crowded.cells[atomicAdd(&crowded.count, 1)] = cell; }
}
