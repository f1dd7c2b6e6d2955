#version 450
// Z1: clears the tiles' masks before lights set their bits.
#extension GL_GOOGLE_include_directive : require
#include "include/fold.glsl"

layout(local_size_x = 256) in;

layout(binding = 10) writeonly buffer Tiles { uint tiles[]; };

void main() {
    uint word = folded_group() * gl_WorkGroupSize.x + gl_LocalInvocationIndex;
    if (word < uint(tiles.length())) tiles[word] = 0;
}
