// The last step of the prepass, shared by prepass_lights and prepass_bits. The prepass compacts the visible
// lights in order of type and id, and gives each a view-space record in `lights` and a box of cells in
// `sorted`. Later kernels read those buffers through sorted.glsl.
#ifndef PREPASS_GLSL
#define PREPASS_GLSL

#include "tables.glsl"

layout(binding = 4) writeonly buffer Sorted {
    uint point_count;
    uint count;
    uvec2 boxes[];
} sorted;
layout(binding = 5) writeonly buffer Lights { Light lights[]; };
// The arm's allocation counter. Zeroing it here saves a dispatch.
layout(binding = 7) writeonly buffer Counter { uint counter; };

// Writes the record and the box of the light in `slot`, if that light is visible. `bits` is the word of the
// visible mask that contains the slot, and `before` is the number of visible lights in earlier words. The
// threads of the last point and of the last light also write the counts.
void prepare(uint slot, uint bits, uint before) {
    uint bit = 1u << (slot % 32);
    uint index = before + bitCount(bits & (bit - 1));
    bool visible = (bits & bit) != 0;
    uint through = index + uint(visible);
    if (slot == 0) counter = 0;
    if (slot + 1 == max(grid.point_count, 1)) {
        sorted.point_count = grid.point_count > 0 ? through : 0;
    }
    if (slot + 1 == max(grid.light_count, 1)) sorted.count = through;
    if (!visible) return;
    Light light = view_light(entry_of(slot));
    lights[index] = light;
    sorted.boxes[index] = light_box(light.bound);
}

#endif
