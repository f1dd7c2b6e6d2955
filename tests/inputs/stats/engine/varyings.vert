#version 450
// All of its work goes into outputs that only a fragment stage keeps alive.
#ifndef WAVES
#define WAVES 8
#endif
layout(location = 0) in vec3 position;
layout(location = 1) in uvec2 ids;
layout(location = 4) in mat4 model;
layout(location = 0) out vec4 waves[WAVES];
layout(location = 12) flat out uvec2 passed;

void main() {
    for (int i = 0; i < WAVES; i++) waves[i] = sin(model * vec4(position, i));
    passed = ids;
    gl_Position = vec4(position, 1);
}
