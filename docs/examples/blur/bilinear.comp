// A 5x5 box blur from 9 samples, with one thread per pixel. A linear sample halfway between two texels returns
// their mean, so 3 taps on each axis cover 5 texels.
#version 450

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D photo;
layout(binding = 1, rgba8) writeonly uniform image2D blurred;

const vec3 OFFSETS = vec3(-1.5, 0.0, 1.5);
const vec3 WEIGHTS = vec3(2.0, 1.0, 2.0) / 5.0;

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    ivec2 size = imageSize(blurred);
    if (any(greaterThanEqual(at, size))) return;
    vec4 sum = vec4(0.0);
    for (int y = 0; y < 3; y++) {
        for (int x = 0; x < 3; x++) {
            vec2 tap = vec2(at) + 0.5 + vec2(OFFSETS[x], OFFSETS[y]);
            sum += WEIGHTS[x] * WEIGHTS[y] * textureLod(photo, tap / vec2(size), 0.0);
        }
    }
    imageStore(blurred, at, sum);
}
