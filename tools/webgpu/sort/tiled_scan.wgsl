// `radix-tiled`, dispatch 2 of 3 for each digit. Each workgroup takes one bin. It replaces that bin's row of
// `table.rows` by its exclusive prefix sum, and writes the row's sum to `table.totals`. Each thread takes a
// stretch of consecutive entries. Needs no optional feature.
#import "tiled.wgsl"
#import "scan.wgsl"

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) invocation: u32, @builtin(workgroup_id) group: vec3u) {
    let thread = claim_slot(invocation);
    let row = group.x * tiles();
    let share = (tiles() + THREADS - 1) / THREADS;
    let first = row + thread * share;
    let end = min(first + share, row + tiles());

    var sum = 0u;
    for (var index = first; index < end; index++) {
        sum += table.rows[index];
    }
    sum = exclusive_scan(thread, sum);
    for (var index = first; index < end; index++) {
        let count = table.rows[index];
        table.rows[index] = sum;
        sum += count;
    }
    if thread == THREADS - 1 { table.totals[group.x] = sum; }
}
