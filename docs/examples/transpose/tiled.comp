// Transposes an n × n matrix. Each workgroup transposes one tile through shared memory, so that adjacent
// threads both read and write adjacent elements.
#version 450

#ifndef TILE
#define TILE 16
#endif
// How many rows of a tile are moved at once. Four keeps a 32-wide tile within the 128 threads that every device
// allows.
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
