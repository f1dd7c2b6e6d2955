#version 460
#extension GL_EXT_ray_tracing : require
#include "waves.glsl"
layout(location = 0) rayPayloadInEXT vec4 colour;
hitAttributeEXT vec2 place;

void main() { colour = waves(vec4(place, gl_HitTEXT, 1)); }
