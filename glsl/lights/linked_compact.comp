#version 450
// UE, dispatch 2 of 2: turns each cell's linked list into Format A's `cells` and `list`, with one thread per
// cell. The thread walks its links once to count them, allocates room with one atomic, and walks them again to
// write the ids. The links run from the newest to the oldest, so writing backwards restores ascending order.
#extension GL_GOOGLE_include_directive : require
#define THREAD_ATOMICS
#include "allocate.glsl"
#include "light.glsl"

layout(local_size_x = 4, local_size_y = 4, local_size_z = 4) in;

const uint NO_LINK = 0xFFFFFFFFu;

layout(binding = 6) writeonly buffer Cells { uvec2 cells[]; };
layout(binding = 8) readonly buffer Heads { uint heads[]; };
layout(binding = 9) readonly buffer Links {
    uint count;
    uvec2 items[];
} links;

void main() {
    if (any(greaterThanEqual(gl_GlobalInvocationID, grid.size))) return;
    uint index = cell_index(gl_GlobalInvocationID);
    uvec2 counts = uvec2(0);
    for (uint link = heads[index]; link != NO_LINK;) {
        uvec2 item = links.items[link];
        counts += uvec2(item.x < SPOT_BIT, item.x >= SPOT_BIT);
        link = item.y;
    }
    uint left = counts.x + counts.y;
    uint first = allocate(left);
    cells[index] = pack_cell(counts, first);
    for (uint link = heads[index]; left > 0;) {
        uvec2 item = links.items[link];
        store_entry(first + --left, item.x & ID_MASK);
        link = item.y;
    }
}
