#version 460
// The product in product.glsl, on buffers whose addresses are pushed. It needs buffer addresses.
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_buffer_reference : require

layout(buffer_reference) readonly buffer Weights { i8vec4 at[]; };
layout(buffer_reference) readonly buffer Scales { float16_t at[]; };
layout(buffer_reference) readonly buffer X { vec4 at[]; };
layout(buffer_reference) writeonly buffer Y { float at[]; };
layout(push_constant) uniform Pointers { Weights weights; Scales scales; X x; Y y; };

#include "product.glsl"
