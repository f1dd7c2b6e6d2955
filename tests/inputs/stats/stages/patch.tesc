#version 460
#include "waves.glsl"
layout(vertices = 4) out;
layout(location = 0) in vec4 given[];
layout(location = 0) out vec4 colour[];
layout(location = 1) patch out vec4 centre;

void main() {
    gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
    colour[gl_InvocationID] = waves(given[gl_InvocationID]);
    centre = given[0] + given[3];
    gl_TessLevelOuter = float[](2.0, 2.0, 2.0, 2.0);
    gl_TessLevelInner = float[](2.0, 2.0);
}
