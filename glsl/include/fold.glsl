// For dispatches that fold more than 65,535 workgroups into y. The last row may overhang, so the
// kernel checks the index against its own count.
#ifndef FOLD_GLSL
#define FOLD_GLSL

uint folded_group() {
    return gl_WorkGroupID.x + gl_WorkGroupID.y * gl_NumWorkGroups.x;
}

#endif
