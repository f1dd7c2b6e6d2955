#version 450
// A1: builds Format A's `cells` and `list` from the prepass's lights, with one thread per cell. The thread
// loops over all the lights twice, first to count and then to write. Needs subgroup arithmetic and ballot, at
// any subgroup size.
//
// The variant `lossy` is wrong on purpose, to show that the oracle notices: it skips the first light.
// @variant lossy FIRST_LIGHT=1
#extension GL_GOOGLE_include_directive : require
#include "sweep.glsl"

#ifndef FIRST_LIGHT
#define FIRST_LIGHT 0
#endif

layout(local_size_x = 4, local_size_y = 4, local_size_z = 4) in;

void sweep_lights(inout Sweep sweep, bool writing) {
    if (sweep.limit == uvec2(0)) return;
    for (uint index = FIRST_LIGHT; index < sorted.count; index++) {
        meet(sweep, index, sorted.boxes[index], writing);
    }
}

void main() {
    Sweep sweep = begin_counting(gl_GlobalInvocationID);
    sweep_lights(sweep, false);
    begin_writing(sweep);
    sweep_lights(sweep, true);
}
