#version 450
// M1-spread, second of two: every block goes cell by cell, as a crowded one does in `mask_cells`.
// A workgroup takes one block of one slice. Needs subgroup ballot and shuffles, and full subgroups, of any size from 4.
#extension GL_GOOGLE_include_directive : require
#include "mask_crowd.glsl"

void main() {
    fill_crowded(gl_WorkGroupID.z);
}
