// Copies a buffer. On the way, each pair of threads swaps a word eight times through workgroup memory, in which the
// threads' places are STRIDE words apart.
#version 450
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Source { uvec4 source[]; };
layout(binding = 1) writeonly buffer Copy { uvec4 copy[]; };

shared uint places[256 * STRIDE];

void main() {
    uvec4 words = source[gl_GlobalInvocationID.x];
    for (uint i = 0; i < 8; i++) {
        places[gl_LocalInvocationIndex * STRIDE] = words.x;
        barrier();
        words.x = places[(gl_LocalInvocationIndex ^ 1) * STRIDE];
        barrier();
    }
    copy[gl_GlobalInvocationID.x] = words;
}
