#version 460
#include "waves.glsl"
layout(quads) in;
layout(location = 0) in vec4 given[];
layout(location = 1) patch in vec4 centre;
layout(location = 0) out vec4 colour;

void main() {
    gl_Position = mix(gl_in[0].gl_Position, gl_in[3].gl_Position, gl_TessCoord.x);
    colour = waves(mix(given[1], centre, gl_TessCoord.y));
}
