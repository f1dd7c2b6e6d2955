// The prepass's output: the visible lights in view space, in order of type and id, each with its box of cells.
#ifndef SORTED_GLSL
#define SORTED_GLSL

#include "light.glsl"

layout(binding = 4) readonly buffer Sorted {
    uint point_count;
    uint count;
    uvec2 boxes[];
} sorted;
layout(binding = 5) readonly buffer Lights { Light lights[]; };

#endif
