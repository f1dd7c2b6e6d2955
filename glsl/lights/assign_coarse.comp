#version 450
// A3, dispatch 2 of 2: builds Format A's `cells` and `list` from the prepass's lights. It works like A2
// (assign_cooperative), with one workgroup per coarse cell of 4x4x4 cells and one thread per cell. But instead
// of culling the lights itself, a workgroup reads the *survivors* from the mask that coarse_mark made for its
// coarse cell. It zeroes that mask afterwards, for the next frame.
//
// Needs subgroup arithmetic and ballot, at any subgroup size.
#extension GL_GOOGLE_include_directive : require
#include "coarse.glsl"
#include "sweep.glsl"

layout(local_size_x = 4, local_size_y = 4, local_size_z = 4) in;

const uint CHUNK = 64;

shared uvec2 survivor_boxes[CHUNK];

// Tests the survivors against this thread's cell, 64 lights at a time. `mask` is where the coarse cell's mask
// starts. Returns whether any light survived, which is the same for every thread.
bool sweep_lights(inout Sweep sweep, uint mask, bool writing) {
    uint thread = gl_LocalInvocationIndex;
    bool any_survived = false;
    for (uint start = 0; start < sorted.count; start += CHUNK) {
        uvec2 survivors = coarse[mask + start / CHUNK];
        if (survivors == uvec2(0)) continue;
        any_survived = true;
        if (start + thread < sorted.count) {
            survivor_boxes[thread] = sorted.boxes[start + thread];
        }
        barrier();
        for (uint word = 0; word < 2; word++) {
            for (uint bits = word == 0 ? survivors.x : survivors.y; bits != 0; bits &= bits - 1) {
                uint survivor = 32 * word + findLSB(bits);
                meet(sweep, start + survivor, survivor_boxes[survivor], writing);
            }
        }
        barrier();
    }
    return any_survived;
}

void main() {
    uint mask = coarse_start(gl_WorkGroupID);
    Sweep sweep = begin_counting(gl_GlobalInvocationID);
    bool any_survived = sweep_lights(sweep, mask, false);
    begin_writing(sweep);
    if (!any_survived) return;
    sweep_lights(sweep, mask, true);
    // Every thread must have finished reading the mask before it is zeroed.
    memoryBarrierBuffer();
    barrier();
    for (uint pair = gl_LocalInvocationIndex; pair * CHUNK < sorted.count; pair += CHUNK) {
        coarse[mask + pair] = uvec2(0);
    }
}
