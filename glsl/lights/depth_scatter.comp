#version 450
// Z1: fills Format B's `bins` and `tiles` from the depth-sorted lights in `ranked`. Each workgroup takes one
// light. With atomics, its threads add the light's rank to the range of every bin that the light touches, and
// set the light's bit in every tile that the light reaches. Needs no optional feature.
//
// The variant `bins` fills only the bins, and leaves the tiles to Z2's depth_ballot. The variant `lossy` is
// wrong on purpose: it skips each light's first tile.
// @variant bins BINS_ONLY=1
// @variant lossy FIRST_TILE=1
#extension GL_GOOGLE_include_directive : require
#include "ranked.glsl"

#ifndef FIRST_TILE
#define FIRST_TILE 0
#endif

const uint THREADS = 64;

layout(local_size_x = THREADS) in;

layout(binding = 9) buffer Bins { uvec2 bins[BINS]; };
#ifndef BINS_ONLY
layout(binding = 10) buffer Tiles { uint tiles[]; };
#endif
layout(binding = 11) readonly buffer Ranks { Ranked ranked[]; };

void main() {
    uint rank = gl_WorkGroupID.x;
    if (rank >= sorted.count) return;
    Ranked light = ranked[rank];
    for (uint bin = (light.bins & 0xFFFF) + gl_LocalInvocationIndex; bin < (light.bins >> 16); bin += THREADS) {
        atomicMin(bins[bin].x, rank);
        atomicMax(bins[bin].y, rank);
    }
#ifndef BINS_ONLY
    uint words = (sorted.count + 31) / 32;
    uvec2 size = box_size(light.box).xy;
    for (uint place = FIRST_TILE + gl_LocalInvocationIndex; place < size.x * size.y; place += THREADS) {
        uvec2 tile = unpack_corner(light.box.x).xy + uvec2(place % size.x, place / size.x);
        if (reaches_tile(light, tile)) {
            atomicOr(tiles[cell_index(uvec3(tile, 0)) * words + rank / 32], 1u << (rank % 32));
        }
    }
#endif
}
