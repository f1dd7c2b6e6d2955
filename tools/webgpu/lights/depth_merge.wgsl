// Merges the sorted runs of keys that depth_sort leaves in `runs`, and writes `ranked` and `order.entries`.
// Each thread takes one key. No two keys are equal, so a key's rank is the number of smaller keys, and one
// binary search of each run counts those.
#import "ranked.wgsl"

@group(0) @binding(8) var<storage, read_write> order: Order;
@group(0) @binding(11) var<storage, read_write> ranked: array<Ranked>;
@group(0) @binding(12) var<storage> runs: array<u32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) thread: vec3u) {
    if thread.x >= sorted.count { return; }
    let key = runs[thread.x];
    var rank = 0u;
    for (var first = 0u; first < sorted.count; first += RUN) {
        var low = first;
        for (var high = min(first + RUN, sorted.count); low < high;) {
            let middle = (low + high) / 2;
            if runs[middle] < key {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        rank += low - first;
    }
    ranked[rank] = ranked_light(key & INDEX_MASK, order.range);
    order.entries[rank] = lights[key & INDEX_MASK].entry;
}
