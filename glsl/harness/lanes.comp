#version 450
// Writes down the subgroup size that it is told of. Needs subgroups.
#extension GL_KHR_shader_subgroup_basic : require

// A multiple of every subgroup size.
layout(local_size_x = 128) in;
layout(binding = 0) writeonly buffer Lanes { uint lanes; };

void main() {
    if (gl_LocalInvocationIndex == 0) lanes = gl_SubgroupSize;
}
