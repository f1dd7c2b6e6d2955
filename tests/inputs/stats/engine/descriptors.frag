#version 450
// Every descriptor type that a fragment stage can have, with a gap in the sets, two names for one
// binding, push constants, and inputs that are a block, a matrix and packed components.
layout(set = 0, binding = 0) uniform sampler2D combined;
layout(set = 0, binding = 1) uniform texture2D plain;
layout(set = 0, binding = 2) uniform sampler samplers[4];
layout(set = 0, binding = 3, rgba8) uniform readonly image2D stored;
layout(set = 0, binding = 7) uniform samplerBuffer texels;
layout(set = 0, binding = 8, r32ui) uniform uimageBuffer counters;
layout(set = 3, binding = 0) uniform Camera { mat4 view; };
layout(set = 3, binding = 1) readonly buffer AsFloats { float floats[]; };
layout(set = 3, binding = 1) readonly buffer AsWords { uint words[]; };
layout(set = 3, binding = 2, input_attachment_index = 1) uniform usubpassInput earlier;
layout(push_constant) uniform Push { layout(offset = 16) vec4 tint; };
layout(location = 0) in Surface { vec2 uv; flat int layer; } surface;
layout(location = 2) in mat3 basis;
layout(location = 5, component = 0) in vec2 low;
layout(location = 5, component = 2) in float high;
layout(location = 0) out vec4 colour;
layout(location = 2) out ivec2 ids;

void main() {
    colour = texture(combined, surface.uv) + texture(sampler2D(plain, samplers[3]), low);
    colour += imageLoad(stored, ivec2(gl_FragCoord.xy)) + texelFetch(texels, surface.layer) + tint;
    colour = view * vec4(basis * colour.xyz, floats[words[0]] + high);
    ids = ivec2(imageAtomicAdd(counters, 0, 1u), subpassLoad(earlier).x);
    gl_FragDepth = colour.w;
}
