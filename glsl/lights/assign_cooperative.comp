#version 450
// A2: builds Format A's `cells` and `list` from the prepass's lights. A workgroup takes a coarse cell of 4x4x4
// cells, with one thread per cell. The threads cull 64 lights at a time against the coarse cell, one light
// each. Every thread then tests only the *survivors* against its own cell. All of this runs twice, first to
// count and then to write.
//
// The survivors are recorded as a mask in shared memory, with one bit per thread. So they are visited in
// ascending order, however the lanes of a subgroup map to threads.
//
// The allocation needs subgroup arithmetic and ballot, at any subgroup size. The variant `atomic` needs
// neither.
// @variant lazy LAZY_SPHERE=1
// @variant cone CONE_PLANE=1
// @variant atomic THREAD_ATOMICS=1
#extension GL_GOOGLE_include_directive : require
#include "sweep.glsl"

layout(local_size_x = 4, local_size_y = 4, local_size_z = 4) in;

const uint CHUNK = 64;

shared uvec2 survivor_boxes[CHUNK];
// Two masks of two words each. Chunks use them alternately, so one mask can be cleared while the other is
// filled, with no extra barrier.
shared uint survivors[4];

// Returns whether any light survived, which is the same for every thread.
bool sweep_lights(inout Sweep sweep, bool writing) {
    uint thread = gl_LocalInvocationIndex;
    uvec3 corner = gl_WorkGroupID * gl_WorkGroupSize;
    uvec2 group_box = uvec2(pack_corner(corner), pack_corner(corner + gl_WorkGroupSize - 1));
    bool any_survived = false;
    if (thread < 4) survivors[thread] = 0;

    uint mask = 0;
    for (uint start = 0; start < sorted.count; start += CHUNK, mask ^= 2) {
        uvec2 box = start + thread < sorted.count ? sorted.boxes[start + thread] : EMPTY_BOX;
        barrier();
        if (boxes_overlap(box, group_box)) {
            survivor_boxes[thread] = box;
            atomicOr(survivors[mask + thread / 32], 1u << (thread % 32));
        }
        if (thread < 2) survivors[(mask ^ 2) + thread] = 0;
        barrier();
        for (uint word = 0; word < 2; word++) {
            for (uint bits = survivors[mask + word]; bits != 0; bits &= bits - 1) {
                uint survivor = 32 * word + findLSB(bits);
                meet(sweep, start + survivor, survivor_boxes[survivor], writing);
                any_survived = true;
            }
        }
    }
    return any_survived;
}

void main() {
    Sweep sweep = begin_counting(gl_GlobalInvocationID);
    bool any_survived = sweep_lights(sweep, false);
    begin_writing(sweep);
    if (any_survived) {
        barrier();
        sweep_lights(sweep, true);
    }
}
