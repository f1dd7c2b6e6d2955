// L1's first indirect dispatch, with one thread per candidate. The thread finds its light by a binary search of
// `starts`, and tests that light against its cell. On a hit, it increments the cell's count in `cells` and
// appends to `hits`. A cell's first hit also appends the cell to `occupied`. Each append takes one atomic per
// subgroup. Needs subgroup ballot, at any subgroup size.
enable subgroups;
#import "cell.wgsl"
#import "pairs.wgsl"
#import "sorted.wgsl"

// Until pairs_allocate runs, a cell's first word has its counts of points and of spots in 16 bits each, with no
// cap.
struct CountingCell {
    counts: atomic<u32>,
    offset: u32,
}

@group(0) @binding(6) var<storage, read_write> cells: array<CountingCell>;
@group(0) @binding(8) var<storage> starts: array<u32>;
@group(0) @binding(9) var<storage, read_write> hits: GrowingHits;
@group(0) @binding(10) var<storage, read_write> occupied: GrowingCells;

// The light that a candidate belongs to: the last light whose candidates start at or before `candidate`.
fn light_of(candidate: u32) -> u32 {
    var low = 0u;
    for (var high = sorted.count; high - low > 1;) {
        let middle = (low + high) / 2;
        if starts[middle] <= candidate {
            low = middle;
        } else {
            high = middle;
        }
    }
    return low;
}

@compute @workgroup_size(TEST_THREADS)
fn main(id: Folded) {
    let candidate = folded_thread(id, TEST_THREADS);
    var passed = false;
    var first_in_cell = false;
    var hit = Hit();
    if candidate < starts[sorted.count] {
        let index = light_of(candidate);
        let box = sorted.boxes[index];
        let at = unpack_corner(box.x) + box_offset(box_size(box), candidate - starts[index]);
        let light = lights[index];
        passed = passes_planes_and_cone(at, light);
        if passed {
            let spot = light.entry >= SPOT_BIT;
            let before = atomicAdd(&cells[cell_index(at)].counts, select(1, 1u << 16, spot));
            first_in_cell = before == 0;
            let place = select(before << 16, (before & 0xFFFF0000) | HIT_SPOT, spot);
            hit = Hit(cell_index(at), (light.entry & ID_MASK) | place);
        }
    }

    let wanted = vec2u(vec2(passed, first_in_cell));
    let totals = subgroupAdd(wanted);
    let earlier = subgroupExclusiveAdd(wanted);
    // naga has no subgroupElect, so the first lane that needs room asks for all.
    var firsts = vec2u();
    if passed && earlier.x == 0 { firsts.x = atomicAdd(&hits.count, totals.x); }
    if first_in_cell && earlier.y == 0 {
        firsts.y = atomicAdd(&occupied.count, totals.y);
    }
    let places = subgroupMax(firsts) + earlier;
    if passed && places.x < arrayLength(&hits.items) { hits.items[places.x] = hit; }
    if first_in_cell { occupied.cells[places.y] = hit.cell; }
}
