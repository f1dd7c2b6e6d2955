#version 460
#include "waves.glsl"
layout(location = 0) in vec4 position;
layout(location = 0) out vec4 colour;
layout(location = 1) out vec4 detail;

void main() {
    gl_Position = position;
    colour = position * 0.5;
    detail = waves(position);
}
