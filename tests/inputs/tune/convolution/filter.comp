// Each thread filters ACROSS × DOWN texels, from memory or from a tile that its workgroup has staged.
#version 450
#extension GL_EXT_control_flow_attributes : require

layout(constant_id = 0) const uint WIDTH = 16;
layout(constant_id = 1) const uint HEIGHT = 16;
layout(constant_id = 2) const uint ACROSS = 1;
layout(constant_id = 3) const uint DOWN = 1;
layout(constant_id = 4) const uint PAD = 0;
// Whether a thread's columns lie a workgroup's width apart, and not side by side.
layout(constant_id = 5) const bool STRIDED = false;
layout(constant_id = 6) const uint N = 64;

const uint SIDE = 11, BORDER = SIDE - 1;
const uint TILE_X = WIDTH * ACROSS + BORDER, TILE_Y = HEIGHT * DOWN + BORDER;

layout(local_size_x_id = 0, local_size_y_id = 1) in;
layout(binding = 0) readonly buffer Image { float image[]; };
layout(binding = 1) readonly buffer Weights { float weights[SIDE][SIDE]; };
layout(binding = 2) writeonly buffer Filtered { float filtered[]; };

#if STAGED
shared float tile[TILE_Y][TILE_X + PAD];
#define TEXEL(x, y) tile[y][x]
#else
#define TEXEL(x, y) image[(corner_y + (y)) * (N + BORDER) + corner_x + (x)]
#endif

uint column(uint index) {
    return STRIDED ? index * WIDTH + gl_LocalInvocationID.x : gl_LocalInvocationID.x * ACROSS + index;
}

void main() {
    uint corner_x = gl_WorkGroupID.x * WIDTH * ACROSS, corner_y = gl_WorkGroupID.y * HEIGHT * DOWN;
    uint top = gl_LocalInvocationID.y * DOWN;
#if STAGED
    for (uint y = gl_LocalInvocationID.y; y < TILE_Y; y += HEIGHT) {
        for (uint x = gl_LocalInvocationID.x; x < TILE_X; x += WIDTH) {
            tile[y][x] = image[(corner_y + y) * (N + BORDER) + corner_x + x];
        }
    }
    barrier();
#endif
    float sums[DOWN][ACROSS];
    [[unroll]] for (uint i = 0; i < DOWN * ACROSS; i++) sums[i / ACROSS][i % ACROSS] = 0;
#if UNROLL
    [[unroll]]
#else
    [[dont_unroll]]
#endif
    for (uint dy = 0; dy < SIDE; dy++) {
        [[unroll]] for (uint dx = 0; dx < SIDE; dx++) {
            [[unroll]] for (uint i = 0; i < DOWN * ACROSS; i++) {
                uint x = i % ACROSS, y = i / ACROSS;
                sums[y][x] = fma(TEXEL(column(x) + dx, top + y + dy), weights[dy][dx], sums[y][x]);
            }
        }
    }
    [[unroll]] for (uint i = 0; i < DOWN * ACROSS; i++) {
        filtered[(corner_y + top + i / ACROSS) * N + corner_x + column(i % ACROSS)] = sums[i / ACROSS][i % ACROSS];
    }
}
