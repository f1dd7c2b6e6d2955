#version 460
#extension GL_EXT_ray_tracing : require
#include "waves.glsl"
layout(location = 0) rayPayloadInEXT vec4 colour;

void main() { colour = waves(vec4(gl_WorldRayDirectionEXT, gl_RayTmaxEXT)); }
