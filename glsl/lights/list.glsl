// Format A's list, for kernels that write it.
#ifndef LIST_GLSL
#define LIST_GLSL

#include "format_a.glsl"

layout(binding = 7) buffer List {
    // Counts every entry asked for, even past the end, so that the host can tell what was needed.
    uint allocated;
    uint entries[];
} list;

void store_entry(uint index, uint id) {
    if (index < uint(list.entries.length())) list.entries[index] = id;
}

#endif
