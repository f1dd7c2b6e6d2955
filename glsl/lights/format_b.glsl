// Format B, the output with tile masks and depth bins. Declares no buffer.
//
// The visible lights are sorted by depth, and a light's *rank* is its position in that order. Each tile has a
// mask with one bit per rank. Each depth *bin* has the least and the greatest rank of the lights that touch it.
#ifndef FORMAT_B_GLSL
#define FORMAT_B_GLSL

#include "cell.glsl"

// The least and the greatest rank of a bin that no light touches.
const uvec2 EMPTY_BIN = uvec2(0xFFFFFFFFu, 0);
// A sort key has 18 bits of depth. The 14 bits below them are the light's index in order of type and id, which
// makes every key distinct.
const uint INDEX_BITS = 14;
const uint INDEX_MASK = (1u << INDEX_BITS) - 1;

// The members of the `order` buffer: the number of visible lights, the number of words in a tile's mask, the
// depth at which the bins end, and the entry of the light at each rank.
#define ORDER_MEMBERS uint count; uint words; float range; uint padding; uint entries[];

// The depth at which the bins end, given the greatest depth that any visible light's sphere reaches.
float bins_range(float farthest) {
    return min(max(farthest, LEAST_RANGE), grid.far);
}

uint depth_step(float depth, float range, uint steps) {
    return uint(clamp(depth * (float(steps) / range), 0.0, float(steps - 1)));
}

uint depth_key(vec4 bound, float range, uint index) {
    return (depth_step(bound.z, range, DEPTH_STEPS) << INDEX_BITS) | index;
}

// The first bin that a bounding sphere touches, and one past the last.
uvec2 bin_span(vec4 bound, float range) {
    if (bound.z + bound.w <= 0.0) return uvec2(0);
    return uvec2(depth_step(bound.z - bound.w, range, BINS), depth_step(bound.z + bound.w, range, BINS) + 1);
}

// Whether a bounding sphere passes a tile's four side planes. Only a light with a loose box (BOX_LOOSE) needs
// this test. Any other light passes in exactly the tiles of its box.
bool passes_tile(uvec2 tile, vec4 bound) {
    return all(passes_sides(cell_at(uvec3(tile, 0)), bound));
}

#endif
