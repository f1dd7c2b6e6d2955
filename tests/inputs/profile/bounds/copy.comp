// Copies a buffer with any number of threads.
#version 450
layout(local_size_x = 512) in;
layout(binding = 0) readonly buffer Source { uvec4 source[]; };
layout(binding = 1) writeonly buffer Copy { uvec4 copy[]; };

void main() {
    uint threads = gl_NumWorkGroups.x * gl_WorkGroupSize.x;
    for (uint i = gl_GlobalInvocationID.x; i < source.length(); i += threads) {
        copy[i] = source[i];
    }
}
