// Copies a buffer. Each thread takes eight words in a row, one at a time, so no two lanes share a sector.
#version 450
layout(local_size_x = 256) in;
// `volatile` keeps the compiler from joining the eight accesses into wider ones.
layout(binding = 0) volatile readonly buffer Source { uint source[]; };
layout(binding = 1) volatile writeonly buffer Copy { uint copy[]; };

void main() {
    for (uint i = 0; i < 8; i++) {
        uint index = gl_GlobalInvocationID.x * 8 + i;
        copy[index] = source[index];
    }
}
