#version 450
// M1-spread, dispatch 2 of 2. It replaces mask_cells, with the same buffers, and treats every slice as crowded:
// a workgroup takes one block in one slice, and fills it cell by cell.
//
// Needs subgroup ballot and shuffles, and full subgroups, of any size from 4.
#extension GL_GOOGLE_include_directive : require
#include "mask_crowd.glsl"

void main() {
    fill_crowded(gl_WorkGroupID.z);
}
