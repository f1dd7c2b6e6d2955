// The types and functions that the LBVH kernels share. The host's copies of the structs are in
// src/suites/lbvh/layout.rs.
//
// The tree is implicit: node 1 is the root, node n has children 2n and 2n + 1, and the leaves start at node
// `params.leaves`. Node 0 is unused.

layout(binding = 0) uniform Params {
    uint count;  // instances
    uint leaves; // a power of two
    uint parts;  // `fast`: boxes whose union is the scene's box
    uint rays;
} params;

// The bounding box of an instance or of a node.
struct Box {
    vec3 low;
    uint instance; // a leaf's; otherwise NONE
    vec3 high;
};

// A Box as it is stored in a buffer. Each vector moves in one access, whereas a Box would move member by
// member.
struct Stored {
    uvec4 low; // w is the instance
    uvec4 high;
};

const uint NONE = 0xFFFFFFFFu;
// Larger than any coordinate. It is finite because shaders need not support infinities.
const float FAR = 1e38;
// The box that changes no union and that no ray hits.
const Box EMPTY = Box(vec3(FAR), NONE, vec3(-FAR));

#ifdef PAIRS
// A key is the code alone, and the sort carries the instance's index as its value.
const uint CODE_BITS = 30;
const uint INDEX_BITS = 0;
const uint INDEX_MASK = ~0u;
#else
const uint CODE_BITS = 16;
const uint INDEX_BITS = 16;
const uint INDEX_MASK = (1u << INDEX_BITS) - 1;
#endif

Box unpack(Stored stored) {
    return Box(uintBitsToFloat(stored.low.xyz), stored.low.w, uintBitsToFloat(stored.high.xyz));
}

Stored pack(Box box) {
    return Stored(uvec4(floatBitsToUint(box.low), box.instance), uvec4(floatBitsToUint(box.high), 0));
}

Box unite(Box a, Box b) {
    return Box(min(a.low, b.low), NONE, max(a.high, b.high));
}

// A sort key: the Morton code of the box's centre in the high bits, and `index` below it. Each bit of the code
// halves the scene's box, along x, y, z, x and so on. There is no division by the scene's size, so a flat scene
// needs no special case.
uint morton_key(Box box, uint index, Box scene) {
    vec3 centre = (box.low + box.high) * 0.5;
    uint code = 0;
    [[unroll]] for (uint bit = 0; bit < CODE_BITS; bit++) {
        uint axis = bit % 3;
        float middle = (scene.low[axis] + scene.high[axis]) * 0.5;
        bool upper = centre[axis] > middle;
        scene.low[axis] = upper ? middle : scene.low[axis];
        scene.high[axis] = upper ? scene.high[axis] : middle;
        code = 2 * code + uint(upper);
    }
    return (code << INDEX_BITS) | index;
}
