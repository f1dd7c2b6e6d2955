// UE, dispatch 2 of 2: turns each cell's linked list into Format A's `cells` and `list`, with one thread per
// cell. The thread walks its links once to count them, allocates room with one atomic, and walks them again to
// write the ids. The links run from the newest to the oldest, so writing backwards restores ascending order.
#define THREAD_ATOMICS 1
#import "allocate.wgsl"
#import "light.wgsl"

const NO_LINK = 0xFFFFFFFFu;

struct Links {
    count: u32,
    items: array<vec2u>,
}

@group(0) @binding(6) var<storage, read_write> cells: array<vec2u>;
@group(0) @binding(8) var<storage> heads: array<u32>;
@group(0) @binding(9) var<storage> links: Links;

@compute @workgroup_size(4, 4, 4)
fn main(@builtin(global_invocation_id) at: vec3u) {
    if any(at >= grid.size) { return; }
    let index = cell_index(at);
    var counts = vec2u();
    for (var link = heads[index]; link != NO_LINK;) {
        let item = links.items[link];
        let spot = item.x >= SPOT_BIT;
        counts += vec2u(vec2(!spot, spot));
        link = item.y;
    }
    var left = counts.x + counts.y;
    let first = allocate(left);
    cells[index] = pack_cell(counts, first);
    for (var link = heads[index]; left > 0; left--) {
        let item = links.items[link];
        store_entry(first + left - 1, item.x & ID_MASK);
        link = item.y;
    }
}
