#version 460
#extension GL_EXT_mesh_shader : require
#include "waves.glsl"
layout(location = 0) in vec4 colour;
layout(location = 1) perprimitiveEXT in vec4 facet;
layout(location = 0) out vec4 result;

void main() { result = waves(colour + facet); }
