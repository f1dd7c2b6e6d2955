// Sums each block of 64 values. With ASSUMED, it takes for granted that a workgroup has at most 8 subgroups, which is
// wrong for subgroups of 4.
#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require

layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Values { uint values[]; };
layout(binding = 1) writeonly buffer Sums { uint sums[]; };

shared uint parts[64];

void main() {
    uint part = subgroupAdd(values[gl_GlobalInvocationID.x]);
    if (subgroupElect()) {
        parts[gl_SubgroupID] = part;
    }
    barrier();

#ifdef ASSUMED
    uint part_count = min(gl_NumSubgroups, 8u);
#else
    uint part_count = gl_NumSubgroups;
#endif
    if (gl_LocalInvocationIndex == 0) {
        uint total = 0;
        for (uint index = 0; index < part_count; index++) {
            total += parts[index];
        }
        sums[gl_WorkGroupID.x] = total;
    }
}
