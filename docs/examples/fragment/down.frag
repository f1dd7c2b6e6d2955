#version 450
// The vertical half of the blur in blur.wgsl, as a post-process shader that takes `uv`.

const int RADIUS = 3;
const float WEIGHTS[] = {20.0 / 64, 15.0 / 64, 6.0 / 64, 1.0 / 64};

layout(binding = 0) uniform sampler2D source;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;

void main() {
    vec2 step = vec2(0, 1.0 / textureSize(source, 0).y);
    colour = vec4(0);
    for (int tap = -RADIUS; tap <= RADIUS; tap++) {
        colour += WEIGHTS[abs(tap)] * texture(source, uv + tap * step);
    }
}
