#version 460
// The product in product.glsl, on buffers that are bound.
#extension GL_EXT_shader_explicit_arithmetic_types : require

layout(binding = 0) readonly buffer Weights { i8vec4 at[]; } weights;
layout(binding = 1) readonly buffer Scales { float16_t at[]; } scales;
layout(binding = 2) readonly buffer X { vec4 at[]; } x;
layout(binding = 3) writeonly buffer Y { float at[]; } y;

#include "product.glsl"
