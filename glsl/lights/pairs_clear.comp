#version 450
// L1: marks every cell as empty, with one thread per cell. The later dispatches visit only the cells that have
// lights.
#extension GL_GOOGLE_include_directive : require
#include "format_a.glsl"
#include "grid.glsl"
#include "include/fold.glsl"

layout(local_size_x = 256) in;

layout(binding = 6) writeonly buffer Cells { uvec2 cells[]; };

void main() {
    uint index = folded_group() * gl_WorkGroupSize.x + gl_LocalInvocationIndex;
    if (index < grid.cell_count) cells[index] = EMPTY_CELL;
}
