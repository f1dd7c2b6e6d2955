#version 460
#include "waves.glsl"
layout(points) in;
layout(triangle_strip, max_vertices = 3) out;
layout(location = 0) in Given { vec4 colour; flat uint size; } given[];
layout(location = 0) out vec4 colour;

void main() {
    for (int corner = 0; corner < 3; corner++) {
        gl_Position = gl_in[0].gl_Position + vec4(corner & 1, corner >> 1, 0, 0) * float(given[0].size);
        colour = waves(given[0].colour);
        EmitVertex();
    }
}
