// The record that the depth sort of Z1 and Z2 writes for each rank.
#ifndef RANKED_GLSL
#define RANKED_GLSL

#include "format_b.glsl"
#include "sorted.glsl"

struct Ranked {
    uvec2 box;
    // The light's index among the prepass's lights.
    uint index;
    // The first bin that the light touches in the low 16 bits, and one past its last bin in the high 16 bits.
    uint bins;
};

Ranked ranked_light(uint index, float range) {
    uvec2 bins = bin_span(lights[index].bound, range);
    return Ranked(sorted.boxes[index], index, bins.x | (bins.y << 16));
}

// Whether a light reaches a tile that lies inside its box.
bool reaches_tile(Ranked light, uvec2 tile) {
    return light.box.y < BOX_LOOSE || passes_tile(tile, lights[light.index].bound);
}

#endif
