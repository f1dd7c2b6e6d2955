// One of everything that a WGSL compiler guards, beside look-alikes that are the author's own.
struct Table { count: u32, rows: array<vec4u, 4> }

@group(0) @binding(7) var<storage, read> values: array<u32>;
@group(0) @binding(2) var<storage, read_write> sums: array<atomic<u32>>;
@group(0) @binding(4) var<storage, read_write> unused: array<u32>;
@group(1) @binding(5) var<uniform> table: Table;
var<workgroup> tile: array<u32, 64>;

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) thread: u32) {
    var list: array<u32, 8>;
    var mask = vec2(0xffffffffu);
    for (var i = 0u; i < table.count; i++) {
        list[values[i]] += table.rows[values[i + 1]].x / table.count;
        mask &= vec2(values[i]);
        if all(mask == vec2(0u)) { break; }
    }
    for (var i = 0u; i < 8u; i++) { tile[thread] += list[i]; }
    workgroupBarrier();
    atomicAdd(&sums[min(thread, 3u)], tile[values[thread]]);
}
