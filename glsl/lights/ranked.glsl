// What Z1's and Z2's depth sort leaves for each rank.
#ifndef RANKED_GLSL
#define RANKED_GLSL

#include "format_b.glsl"
#include "sorted.glsl"

struct Ranked {
    uvec2 box;
    // Its place among the prepass's lights.
    uint index;
    // Its first bin, and in the high half the one after its last.
    uint bins;
};

Ranked ranked_light(uint index, float range) {
    uvec2 bins = bin_span(lights[index].bound, range);
    return Ranked(sorted.boxes[index], index, bins.x | bins.y << 16);
}

// Whether a light reaches a tile that lies inside its box.
bool reaches_tile(Ranked light, uvec2 tile) {
    return light.box.y < BOX_LOOSE || passes_tile(tile, lights[light.index].bound);
}

#endif
