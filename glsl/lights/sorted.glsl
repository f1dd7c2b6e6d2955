// What the prepass leaves: the visible lights in order of type and id, in view space.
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
