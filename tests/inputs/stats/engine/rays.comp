#version 460
// An acceleration structure, 16-bit floats and 64-bit integers.
#extension GL_EXT_ray_query : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 64) in;
layout(binding = 0) uniform accelerationStructureEXT scene;
layout(binding = 1) buffer Hits { uint64_t count; float16_t distances[]; };

void main() {
    rayQueryEXT query;
    rayQueryInitializeEXT(query, scene, gl_RayFlagsOpaqueEXT, 0xFF, vec3(gl_GlobalInvocationID), 0, vec3(1), 100);
    while (rayQueryProceedEXT(query)) count++;
    distances[gl_GlobalInvocationID.x] *= float16_t(rayQueryGetIntersectionTEXT(query, true));
}
