// Transposes an n × n matrix, with one thread per element. Adjacent threads read adjacent elements, but their
// writes are a whole row apart.
#version 450

layout(local_size_x = 32, local_size_y = 4) in;
layout(binding = 0) readonly buffer Matrix { float matrix[]; };
layout(binding = 1) writeonly buffer Transposed { float transposed[]; };
layout(push_constant) uniform Shape { uint n; };

void main() {
    uvec2 at = gl_GlobalInvocationID.xy;
    if (at.x < n && at.y < n) transposed[at.x * n + at.y] = matrix[at.y * n + at.x];
}
