// A fixed amount of arithmetic that runs before every round of samples. It keeps the clocks up, and
// its own time shows whether they are steady. Needs nothing optional.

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
    // Each round is a bijection that maps only 0 to 0, so this store only keeps the loop alive.
    if x == 0u {
        sink[0] = x;
    }
}
