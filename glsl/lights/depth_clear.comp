#version 450
// Z1: zeroes the tile masks, one word per thread, before depth_scatter sets bits in them.
#extension GL_GOOGLE_include_directive : require
#include "include/fold.glsl"

layout(local_size_x = 256) in;

layout(binding = 10) writeonly buffer Tiles { uint tiles[]; };

void main() {
    uint word = folded_group() * gl_WorkGroupSize.x + gl_LocalInvocationIndex;
    if (word < uint(tiles.length())) tiles[word] = 0;
}
