// Zeroes Onesweep's `state` buffer before a sort, 16 bytes per thread. vkCmdFillBuffer can do the same job.
// Needs no optional feature.
#version 450

layout(local_size_x = 128) in;
layout(binding = 2) writeonly buffer State { uvec4 state[]; };

void main() {
    uint index = gl_GlobalInvocationID.x;
    if (index < state.length()) state[index] = uvec4(0);
}
