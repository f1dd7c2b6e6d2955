#version 450
// Each thread keeps 96 floats, and a workgroup of 1,024 threads leaves it 64 registers.
layout(local_size_x = 1024) in;
layout(binding = 0) buffer Data { vec4 data[]; };
layout(push_constant) uniform Push { uint rounds; };
#define EACH(F) F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8) F(9) F(10) F(11) F(12) F(13) F(14) F(15) F(16) F(17) F(18) F(19) F(20) F(21) F(22) F(23)
#define LOAD(i) v[i] = data[t + i * 1024];
#define STEP(i) v[i] = v[i] * v[(i + 7) % 24].yzwx + 1.0;
#define STORE(i) data[t + i * 1024] = v[i];
void main() {
    uint t = gl_GlobalInvocationID.x;
    vec4 v[24];
    EACH(LOAD)
    for (uint r = 0; r < rounds; r++) { EACH(STEP) }
    EACH(STORE)
}
