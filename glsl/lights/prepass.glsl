// The buffers that the prepass fills, for its last dispatch. `sorted.glsl` reads them.
#ifndef PREPASS_GLSL
#define PREPASS_GLSL

#include "tables.glsl"

layout(binding = 4) writeonly buffer Sorted {
    uint point_count;
    uint count;
    uvec2 boxes[];
} sorted;
layout(binding = 5) writeonly buffer Lights { Light lights[]; };
// The first word of the arm's allocator, cleared here to spare a dispatch.
layout(binding = 7) writeonly buffer Counter { uint counter; };

// One thread's share, given its slot's word of the mask and the visible lights before that word.
void prepare(uint slot, uint bits, uint before) {
    uint bit = 1u << slot % 32;
    uint index = before + bitCount(bits & (bit - 1));
    bool visible = (bits & bit) != 0;
    uint through = index + uint(visible);
    if (slot == 0) counter = 0;
    if (slot + 1 == max(grid.point_count, 1)) sorted.point_count = grid.point_count > 0 ? through : 0;
    if (slot + 1 == max(grid.light_count, 1)) sorted.count = through;
    if (!visible) return;
    Light light = view_light(entry_of(slot));
    lights[index] = light;
    sorted.boxes[index] = light_box(light.bound);
}

#endif
