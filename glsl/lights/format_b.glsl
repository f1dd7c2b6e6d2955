// Format B: the lights in depth order, a range of ranks for each depth bin, and a mask of ranks for
// each tile. Declares no buffer.
#ifndef FORMAT_B_GLSL
#define FORMAT_B_GLSL

#include "cell.glsl"

// The least and the greatest rank of a bin that nothing touches.
const uvec2 EMPTY_BIN = uvec2(0xFFFFFFFFu, 0);
// A sort key is 18 bits of depth above the light's place in order of type and id.
const uint INDEX_BITS = 14;
const uint INDEX_MASK = (1u << INDEX_BITS) - 1;

// The members of the `order` buffer: the visible lights, the words in a tile's mask, the depth at
// which the bins end, and each rank's entry.
#define ORDER_MEMBERS uint count; uint words; float range; uint padding; uint entries[];

// The bins' range, given the greatest depth of any visible bound.
float bins_range(float farthest) {
    return min(max(farthest, LEAST_RANGE), grid.far);
}

uint depth_step(float depth, float range, uint steps) {
    return uint(clamp(depth * (float(steps) / range), 0.0, float(steps - 1)));
}

uint depth_key(vec4 bound, float range, uint index) {
    return depth_step(bound.z, range, DEPTH_STEPS) << INDEX_BITS | index;
}

// The first bin that a bound touches, and the one after its last.
uvec2 bin_span(vec4 bound, float range) {
    if (bound.z + bound.w <= 0.0) return uvec2(0);
    return uvec2(depth_step(bound.z - bound.w, range, BINS), depth_step(bound.z + bound.w, range, BINS) + 1);
}

// The test for a light whose box is loose. For any other, the box gives the same tiles.
bool passes_tile(uvec2 tile, vec4 bound) {
    return all(passes_sides(cell_at(uvec3(tile, 0)), bound));
}

#endif
