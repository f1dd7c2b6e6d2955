// A3's masks. Each coarse cell of 4x4x4 cells has a mask with one bit for each of the prepass's lights, stored
// as pairs of words. The masks must be all zero between frames.
#ifndef COARSE_GLSL
#define COARSE_GLSL

#include "grid.glsl"

layout(binding = 8) buffer Coarse { uvec2 coarse[]; };

// The index in `coarse` at which a coarse cell's mask starts.
uint coarse_start(uvec3 at) {
    uvec3 size = (grid.size + COARSE_SIDE - 1) / COARSE_SIDE;
    return (at.x + size.x * (at.y + size.y * at.z)) * ((grid.light_count + 63) / 64);
}

#endif
