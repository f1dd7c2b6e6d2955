// A fixed amount of arithmetic that runs before every round of samples. It keeps the GPU's clocks up, and its
// own time shows whether they are steady. It touches almost no memory, so it leaves the caches as they are.
// Needs no optional feature.

@group(0) @binding(0) var<storage, read_write> sink: array<u32>;

const ROUNDS = 1024u;
// Any odd multiplier will do; the shift keeps a compiler from folding the loop.
const MULTIPLIER = 0x9E3779B1u;

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var x = id.x + 1u;
    for (var i = 0u; i < ROUNDS; i++) {
        x = (x ^ (x >> 15u)) * MULTIPLIER;
    }
    // This store never happens: x starts non-zero, and each round is a bijection that maps only 0 to 0. It is
    // here to stop the compiler from removing the loop.
    if x == 0u {
        sink[0] = x;
    }
}
