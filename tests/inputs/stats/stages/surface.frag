#version 460
// It leaves `detail` unread, so linking frees the vertex shader of that work.
#include "waves.glsl"
layout(location = 0) in vec4 colour;
layout(location = 0) out vec4 result;

void main() { result = waves(colour); }
