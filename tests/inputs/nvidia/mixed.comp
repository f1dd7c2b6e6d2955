#version 450
// A little of everything: wide and narrow loads, shared memory, an atomic, and an array that needs local memory.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Points { vec4 points[]; };
layout(binding = 1) readonly buffer Picks { uint picks[]; };
layout(binding = 2) buffer Sums { uint count; float sums[]; };
shared float lengths[64];

void main() {
    uint thread = gl_LocalInvocationIndex;
    lengths[thread] = length(points[gl_GlobalInvocationID.x]);
    barrier();

    float bins[64];
    for (uint i = 0; i < picks[0]; i++) {
        bins[picks[i] % 64] = lengths[(thread + i) % 64];
    }
    sums[atomicAdd(count, 1)] = bins[picks[thread] % 64];
}
