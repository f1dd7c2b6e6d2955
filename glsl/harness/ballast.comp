#version 450
// A fixed amount of arithmetic that runs before every round of samples. It keeps the GPU's clocks up, and its
// own time shows whether they are steady. It touches almost no memory, so it leaves the caches as they are.
// Needs no optional feature.

layout(local_size_x = 128) in;
layout(binding = 0) writeonly buffer Sink { uint sink[]; };

const uint ROUNDS = 1024;
// Any odd multiplier will do; the shift keeps a compiler from folding the loop.
const uint MULTIPLIER = 0x9E3779B1u;

void main() {
    uint x = gl_GlobalInvocationID.x + 1;
    for (uint i = 0; i < ROUNDS; i++) {
        x = (x ^ (x >> 15)) * MULTIPLIER;
    }
    // This store never happens: x starts non-zero, and each round is a bijection that maps only 0 to 0. It is
    // here to stop the compiler from removing the loop.
    if (x == 0) sink[0] = x;
}
