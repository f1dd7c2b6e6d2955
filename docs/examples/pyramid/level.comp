#version 450
// Computes one level of a depth pyramid from the level below, with one thread per texel. The sampler uses min
// reduction, so one sample between four texels returns the least of them.

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D below;
layout(binding = 1, r32f) writeonly uniform image2D level;

void main() {
    ivec2 texel = ivec2(gl_GlobalInvocationID.xy);
    ivec2 size = imageSize(level);
    if (all(lessThan(texel, size))) {
        imageStore(level, texel, textureLod(below, (texel + 0.5) / size, 0));
    }
}
