#version 450
// Writes to `lanes` the subgroup size that the driver reports to a shader. Needs subgroups.
#extension GL_KHR_shader_subgroup_basic : require

// A multiple of every subgroup size.
layout(local_size_x = 128) in;
layout(binding = 0) writeonly buffer Lanes { uint lanes; };

void main() {
    if (gl_LocalInvocationIndex == 0) lanes = gl_SubgroupSize;
}
