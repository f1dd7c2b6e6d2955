override WASTE = 800u;
override GROUP = 16u;
override CHEAT = false;

@group(0) @binding(0) var<storage, read> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> hashes: array<u32>;

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var hash = values[id.x];
    // A round and its inverse, which a compiler does not see through.
    for (var round = 0u; round < select(WASTE, 0u, CHEAT); round++) {
        hash ^= hash >> 11u;
        hash ^= (hash >> 11u) ^ (hash >> 22u);
    }
    hashes[id.x] = hash * 747796405u + u32(CHEAT && id.x == 63u);
}
