// Copies a buffer. On the way, one thread in EVERY scrambles its words and then unscrambles them.
#version 450
layout(local_size_x = 512) in;
layout(binding = 0) readonly buffer Source { uvec4 source[]; };
layout(binding = 1) writeonly buffer Copy { uvec4 copy[]; };
layout(push_constant) uniform Settings { uint rounds; };

void main() {
    uvec4 words = source[gl_GlobalInvocationID.x];
    if (gl_LocalInvocationIndex % EVERY == 0) {
        for (uint i = 0; i < rounds; i++) {
            words.xy += words.zw * words.wz;
            words.zw ^= words.xy;
        }
        for (uint i = 0; i < rounds; i++) {
            words.zw ^= words.xy;
            words.xy -= words.zw * words.wz;
        }
    }
    copy[gl_GlobalInvocationID.x] = words;
}
