// A3's masks: for each coarse cell of 4x4x4, a bit per sorted light. They are zero between frames.
#ifndef COARSE_GLSL
#define COARSE_GLSL

#include "grid.glsl"

layout(binding = 8) buffer Coarse { uvec2 coarse[]; };

// The first pair of words of a coarse cell's mask.
uint coarse_start(uvec3 at) {
    uvec3 size = (grid.size + COARSE_SIDE - 1) / COARSE_SIDE;
    return (at.x + size.x * (at.y + size.y * at.z)) * ((grid.light_count + 63) / 64);
}

#endif
