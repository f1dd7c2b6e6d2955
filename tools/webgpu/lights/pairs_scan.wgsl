// L1: numbers all the candidates, in a single workgroup. It takes a prefix sum of the number of cells in each
// light's box, and writes that to `starts`. It also writes the indirect arguments of pairs_test, and zeroes the
// counters that pairs_test appends with.
#import "pairs.wgsl"
#import "scan.wgsl"
#import "sorted.wgsl"

// The number of each light's first candidate. One more element at the end has the total.
@group(0) @binding(8) var<storage, read_write> starts: array<u32>;
@group(0) @binding(9) var<storage, read_write> hits: Hits;
@group(0) @binding(10) var<storage, read_write> occupied: Cells;
@group(0) @binding(11) var<storage, read_write> arguments: array<array<u32, 3>, 3>;

fn candidates(index: u32) -> u32 {
    let size = box_size(sorted.boxes[index]);
    return size.x * size.y * size.z;
}

@compute @workgroup_size(SCAN_THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    let share = (sorted.count + SCAN_THREADS - 1) / SCAN_THREADS;
    let first = thread * share;
    let end = min(first + share, sorted.count);
    var sum = 0u;
    for (var index = first; index < end; index++) {
        sum += candidates(index);
    }
    let scanned = workgroup_scan(thread, sum);
    var start = scanned.x;
    for (var index = first; index < end; index++) {
        starts[index] = start;
        start += candidates(index);
    }
    if thread != 0 { return; }
    starts[sorted.count] = scanned.y;
    hits.count = 0;
    occupied.count = 0;
    arguments[0] = groups_for(scanned.y, TEST_THREADS);
}
