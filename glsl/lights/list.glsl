// Format A's list, for kernels that write it.
#ifndef LIST_GLSL
#define LIST_GLSL

#include "format_a.glsl"

layout(binding = 7) buffer List {
    // The allocation counter. It keeps counting past the end of the list, so that the host can tell how much
    // room was needed.
    uint allocated;
    uint entries[];
} list;

void store_entry(uint index, uint id) {
    if (index < uint(list.entries.length())) list.entries[index] = id;
}

#endif
