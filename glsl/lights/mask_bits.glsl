// What the two forms of M1's second dispatch share: its inputs, and counting the bits of a mask.
#ifndef MASK_BITS_GLSL
#define MASK_BITS_GLSL

#extension GL_KHR_shader_subgroup_shuffle_relative : require

#include "mask.glsl"

const uint GREATEST_SUBGROUP = 128;

layout(binding = 4) readonly buffer Masks { uvec4 masks[]; };
layout(binding = 6) readonly buffer Cones { Cone cones[]; };

// The bits of a word that come before bit `end` of the whole mask.
uint bits_before(uint word, uint end) {
    uint count = clamp(int(end - word * 32), 0, 32);
    return ~(~0u << count / 2 << count - count / 2);
}

// The place of the set bit that has `count` others below it.
uint nth_bit(uint bits, uint count) {
    uint end = 0;
    [[unroll]] for (uint step = 16; step > 0; step /= 2) end += bitCount(bits << 32 - end - step) <= count ? step : 0;
    return end;
}

// NVIDIA's subgroupInclusiveAdd allows for idle lanes, and takes twice the shuffles of this.
uint running_sum(uint value) {
    [[unroll]] for (uint step = 1; step < GREATEST_SUBGROUP; step *= 2) {
        if (step < gl_SubgroupSize) value += mix(0u, subgroupShuffleUp(value, step), gl_SubgroupInvocationID >= step);
    }
    return value;
}

// The rest of the test, for a spot that passes the cell's planes. `sphere` is the cell's.
bool spot_passes(Cell cell, vec4 sphere, Cone cone) {
    vec4 apex = cone.apex_and_reach;
    vec4 direction = cone.direction_and_cosine;
    vec2 sine = cone.sine_and_source_radius;
    Light spot = Light(vec4(0.0), apex.xyz, apex.w, direction.xyz, direction.w, sine.x, sine.y, 0);
    bool passes = passes_cone(sphere, spot);
#ifdef CONE_PLANE
    passes = passes && passes_cone_plane(cell, sphere.xyz, spot);
#endif
    return passes;
}

#endif
