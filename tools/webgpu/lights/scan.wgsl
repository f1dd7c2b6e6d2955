// A prefix sum over a workgroup of 256, in the order of the invocation index. It uses workgroup
// memory alone, because a subgroup's lanes need not follow that order.

const SCAN_THREADS = 256u;
// The sum has two levels: the threads form 16 runs of 16 threads.
const SCAN_RUN = 16u;

var<workgroup> scan_values: array<u32, SCAN_THREADS>;
var<workgroup> scan_runs: array<u32, SCAN_RUN>;

// Returns the sum of the earlier threads' values in x, and the sum of all the values in y. Every thread must
// call this function, and only once.
fn workgroup_scan(thread: u32, value: u32) -> vec2u {
    let run = thread / SCAN_RUN;
    let place = thread % SCAN_RUN;
    scan_values[thread] = value;
    workgroupBarrier();
    var before = 0u;
    for (var i = 0u; i < SCAN_RUN; i++) {
        before += select(0, scan_values[run * SCAN_RUN + i], i < place);
    }
    if place == SCAN_RUN - 1 { scan_runs[run] = before + value; }
    workgroupBarrier();
    var total = 0u;
    for (var i = 0u; i < SCAN_RUN; i++) {
        before += select(0, scan_runs[i], i < run);
        total += scan_runs[i];
    }
    return vec2u(before, total);
}
