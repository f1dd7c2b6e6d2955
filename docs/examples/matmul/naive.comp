// C = A × B for n × n matrices. Each thread computes one element of C, reading A and B straight from memory.
// The kernel is simple enough to serve as the reference.
#version 450

layout(local_size_x = 32, local_size_y = 4) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer C { float c[]; };
layout(push_constant) uniform Shape { uint n; };

void main() {
    uint row = gl_GlobalInvocationID.y;
    uint column = gl_GlobalInvocationID.x;
    if (row >= n || column >= n) return;
    float sum = 0;
    for (uint k = 0; k < n; k++) {
        sum = fma(a[row * n + k], b[k * n + column], sum);
    }
    c[row * n + column] = sum;
}
