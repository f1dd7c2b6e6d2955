#version 450
// A3, second of two: A2's fine pass, with the survivors taken from the coarse cell's mask. Empty
// pairs of words are skipped, and the mask is cleared for the next frame. Needs subgroup arithmetic
// and ballot, at any subgroup size.
#extension GL_GOOGLE_include_directive : require
#include "coarse.glsl"
#include "sweep.glsl"

layout(local_size_x = 4, local_size_y = 4, local_size_z = 4) in;

const uint CHUNK = 64;

shared uvec2 survivor_boxes[CHUNK];

// Returns whether any light survived, which is the same for every thread.
bool sweep_lights(inout Sweep sweep, uint mask, bool writing) {
    uint thread = gl_LocalInvocationIndex;
    bool any_survived = false;
    for (uint start = 0; start < sorted.count; start += CHUNK) {
        uvec2 survivors = coarse[mask + start / CHUNK];
        if (survivors == uvec2(0)) continue;
        any_survived = true;
        if (start + thread < sorted.count) survivor_boxes[thread] = sorted.boxes[start + thread];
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
    memoryBarrierBuffer();
    barrier();
    for (uint pair = gl_LocalInvocationIndex; pair * CHUNK < sorted.count; pair += CHUNK) coarse[mask + pair] = uvec2(0);
}
