// A workgroup turns one tile in shared memory, so that both its reads and its writes are side by side.
#version 450

#ifndef TILE
#define TILE 16
#endif
// Rows of a tile that are moved at once. It keeps a 32-wide tile within every device's 128 threads.
#define ROWS 4

layout(local_size_x = TILE, local_size_y = ROWS) in;
layout(binding = 0) readonly buffer Matrix { float matrix[]; };
layout(binding = 1) writeonly buffer Transposed { float transposed[]; };
layout(push_constant) uniform Shape { uint n; };

// The extra column puts the elements of a column in different banks.
shared float tile[TILE][TILE + 1];

void main() {
    uvec2 corner = gl_WorkGroupID.xy * TILE;
    uint x = gl_LocalInvocationID.x;
    for (uint y = gl_LocalInvocationID.y; y < TILE; y += ROWS) {
        uvec2 from = corner + uvec2(x, y);
        if (from.x < n && from.y < n) tile[y][x] = matrix[from.y * n + from.x];
    }
    barrier();
    for (uint y = gl_LocalInvocationID.y; y < TILE; y += ROWS) {
        uvec2 to = corner.yx + uvec2(x, y);
        if (to.x < n && to.y < n) transposed[to.y * n + to.x] = tile[x][y];
    }
}
