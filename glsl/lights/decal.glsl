// The engine's table of decals, in world space.
#ifndef DECAL_GLSL
#define DECAL_GLSL

struct DecalRow {
    vec3 position;
    // Its columns lead from the centre to three faces: each is a turned axis times its half-extent.
    mat3 half_axes;
};

layout(binding = 5) readonly buffer Decals { DecalRow decals[]; };

// How far a box reaches from its centre along a normal, times that normal's length.
float box_reach(mat3 half_axes, vec3 normal) {
    vec3 reaches = abs(normal * half_axes);
    return reaches.x + reaches.y + reaches.z;
}

#endif
