#version 450
// Computes a whole depth pyramid of LEVELS levels in one dispatch. Each workgroup reduces its tile to one texel
// in shared memory. The workgroup that finishes last computes the remaining levels, so no workgroup waits for
// another. Needs min reduction, and arrays of storage images that can be indexed.

const int TILE = 16;
const int TILE_LEVELS = 5; // from 16 texels a side down to 1

layout(local_size_x = TILE, local_size_y = TILE) in;
layout(binding = 0) uniform sampler2D depth;
layout(binding = 1, r32f) coherent uniform image2D levels[LEVELS];
layout(binding = 2) buffer Counter { uint finished; };

shared float tile[TILE][TILE];
shared bool is_last;

float least_below(int level, ivec2 texel) {
    float least = 1;
    for (int corner = 0; corner < 4; corner++) {
        least = min(least, imageLoad(levels[level - 1], 2 * texel + ivec2(corner & 1, corner >> 1)).x);
    }
    return least;
}

void main() {
    ivec2 own = ivec2(gl_LocalInvocationID.xy);
    ivec2 texel = ivec2(gl_GlobalInvocationID.xy);
    float least = textureLod(depth, (texel + 0.5) / imageSize(levels[0]), 0).x;
    imageStore(levels[0], texel, vec4(least));
    tile[own.y][own.x] = least;

    for (int level = 1; level < TILE_LEVELS; level++) {
        barrier();
        int gap = 1 << (level - 1);
        if (own % (2 * gap) == ivec2(0)) {
            least = min(least, tile[own.y][own.x + gap]);
            least = min(least, min(tile[own.y + gap][own.x], tile[own.y + gap][own.x + gap]));
            imageStore(levels[level], texel >> level, vec4(least));
            tile[own.y][own.x] = least;
        }
    }

    // Thread 0 wrote the tile's top texel. That write must be visible before the workgroup counts as finished.
    if (gl_LocalInvocationIndex == 0) {
        memoryBarrier();
        is_last = atomicAdd(finished, 1) == gl_NumWorkGroups.x * gl_NumWorkGroups.y - 1;
    }
    barrier();
    if (!is_last) {
        return;
    }
    for (int level = TILE_LEVELS; level < LEVELS; level++) {
        memoryBarrier();
        barrier();
        int side = 1 << (LEVELS - 1 - level);
        for (int index = int(gl_LocalInvocationIndex); index < side * side; index += TILE * TILE) {
            ivec2 above = ivec2(index % side, index / side);
            imageStore(levels[level], above, vec4(least_below(level, above)));
        }
    }
}
