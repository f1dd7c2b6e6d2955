// The engine's table of decals, in world space.
#ifndef DECAL_GLSL
#define DECAL_GLSL

struct DecalRow {
    vec3 position;
    // Each column is one of the box's axes times its half-extent: the vector from the centre to a face.
    mat3 half_axes;
};

layout(binding = 5) readonly buffer Decals { DecalRow decals[]; };

// How far a box extends from its centre in the direction of `normal`, multiplied by the length of `normal`.
float box_reach(mat3 half_axes, vec3 normal) {
    vec3 reaches = abs(normal * half_axes);
    return reaches.x + reaches.y + reaches.z;
}

#endif
