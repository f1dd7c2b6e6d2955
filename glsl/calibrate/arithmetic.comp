#version 450
// Arithmetic at the device's peak rate, for the roofline of `vkarms profile`. Each thread works on several chains that
// do not depend on each other, so that no instruction waits for the one before it. The plain kernel does fused
// multiply-adds of floats. With INTEGERS it does additions and exclusive ors. Needs no optional feature.
// @variant integers INTEGERS=1
// @no-twin only `profile` runs it, and that does not go through Dawn

// The host has the same constants, from which it works out the operations and the right sums.
const uint THREADS = 128;
const uint ROUNDS = 256;
const uint CHAINS = 8;

layout(local_size_x = THREADS) in;
layout(binding = 0) writeonly buffer Sums { uint sums[]; };

// Four chains are kept in one vector.
#ifdef INTEGERS
struct Chains {
    uvec4 left;
    uvec4 right;
};

Chains start(uint thread, uvec4 numbers) {
    return Chains(thread + numbers, numbers + 1);
}

void advance(inout Chains chains) {
    chains.left += chains.right;
    chains.right ^= chains.left;
}

uint sum(Chains low, Chains high) {
    uvec4 both = low.right + high.right;
    return both.x + both.y + both.z + both.w;
}
#else
#define Chains vec4

Chains start(uint thread, uvec4 numbers) {
    return vec4(thread + numbers);
}

// From any start, this halves the distance to 2 until none is left.
void advance(inout Chains chains) {
    chains = fma(chains, vec4(0.5), vec4(1.0));
}

uint sum(Chains low, Chains high) {
    // A device may round the last step the other way.
    return floatBitsToUint(round(dot(low + high, vec4(1.0))));
}
#endif

void main() {
    uint thread = gl_GlobalInvocationID.x;
    Chains low = start(thread, uvec4(0, 1, 2, 3));
    Chains high = start(thread, uvec4(0, 1, 2, 3) + CHAINS / 2);
    // A round has four steps, so that the loop's own instructions are few among the rest.
    for (uint i = 0; i < ROUNDS; i++) {
        advance(low);
        advance(high);
        advance(low);
        advance(high);
        advance(low);
        advance(high);
        advance(low);
        advance(high);
    }
    sums[thread] = sum(low, high);
}
