// L1's second indirect dispatch, with one thread for each cell in `occupied`. The thread limits the cell's
// counts to the cap, allocates room in `list`, and writes the finished cell to `cells`. A cell that was over
// the cap is added to `crowded`, for pairs_fix_up. Needs subgroup arithmetic and ballot.
enable subgroups;
#import "allocate.wgsl"
#import "pairs.wgsl"

@group(0) @binding(6) var<storage, read_write> cells: array<vec2u>;
@group(0) @binding(12) var<storage, read_write> crowded: GrowingCells;

#ifdef ATOMIC_LOAD
@group(0) @binding(10) var<storage, read_write> occupied: GrowingCells;

// Tint compiles atomicLoad to this on D3D12. It makes the read a write, for which all the threads must queue.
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
