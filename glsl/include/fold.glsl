// A device may allow only 65,535 workgroups along x, so larger dispatches are folded into rows along y.
// `folded_group` gives a workgroup's linear index. The last row may have spare workgroups, so the kernel must
// check the index against its own count.
#ifndef FOLD_GLSL
#define FOLD_GLSL

uint folded_group() {
    return gl_WorkGroupID.x + gl_WorkGroupID.y * gl_NumWorkGroups.x;
}

#endif
