// The types and functions that the LBVH kernels share. The host's copies of the structs are in
// src/suites/lbvh/layout.rs.
//
// The tree is implicit: node 1 is the root, node n has children 2n and 2n + 1, and the leaves start at node
// `params.leaves`. Node 0 is unused.

struct Params {
    count: u32,  // instances
    leaves: u32, // a power of two
    parts: u32,  // `fast`: boxes whose union is the scene's box
    rays: u32,
}

@group(0) @binding(0) var<uniform> params: Params;

// The bounding box of an instance or of a node.
struct Box {
    low: vec3f,
    instance: u32, // a leaf's; otherwise NONE
    high: vec3f,
}

// A Box as it is stored in a buffer. Each vector moves in one access, whereas a Box would move member by
// member.
struct Stored {
    low: vec4u, // w is the instance
    high: vec4u,
}

const NONE = 0xFFFFFFFFu;
// Larger than any coordinate. It is finite because WGSL has no infinities.
const FAR = 1e38f;
// The box that changes no union and that no ray hits.
const EMPTY = Box(vec3(FAR), NONE, vec3(-FAR));

#ifdef PAIRS
// A key is the code alone, and the sort carries the instance's index as its value.
const CODE_BITS = 30u;
const INDEX_BITS = 0u;
const INDEX_MASK = ~0u;
#else
const CODE_BITS = 16u;
const INDEX_BITS = 16u;
const INDEX_MASK = (1u << INDEX_BITS) - 1;
#endif

fn unpack(stored: Stored) -> Box {
    return Box(bitcast<vec3f>(stored.low.xyz), stored.low.w, bitcast<vec3f>(stored.high.xyz));
}

fn pack(box: Box) -> Stored {
    return Stored(vec4(bitcast<vec3u>(box.low), box.instance), vec4(bitcast<vec3u>(box.high), 0));
}

fn unite(a: Box, b: Box) -> Box {
    return Box(min(a.low, b.low), NONE, max(a.high, b.high));
}

// A sort key: the Morton code of the box's centre in the high bits, and `index` below it. Each bit of the code
// halves the scene's box, along x, y, z, x and so on. There is no division by the scene's size, so a flat scene
// needs no special case.
fn morton_key(box: Box, index: u32, scene: Box) -> u32 {
    const LEVELS = (CODE_BITS + 2) / 3;
    let centre = (box.low + box.high) * 0.5;
    var low = scene.low;
    var high = scene.high;
    var code = 0u;
    for (var level = 0u; level < LEVELS; level++) {
        let middle = (low + high) * 0.5;
        let upper = centre > middle;
        low = select(low, middle, upper);
        high = select(middle, high, upper);
        code = 8 * code + dot(vec3u(upper), vec3u(4, 2, 1));
    }
    return ((code >> (3 * LEVELS - CODE_BITS)) << INDEX_BITS) | index;
}
