#version 450
// M1, first of two. The planes test separates by axis, so each light meets each column, row and
// slice once, here, instead of once for every cell. A subgroup takes one word of one band.
// Needs subgroup ballot and full subgroups, of any size.
#extension GL_GOOGLE_include_directive : require
#include "mask.glsl"
#include "tables.glsl"

// The bands that a workgroup takes. It has enough threads for a subgroup of 32 to take one each.
const uint BANDS = 4;

layout(local_size_x = 32 * BANDS) in;

layout(binding = 3) readonly buffer Visible { uint visible[]; };
layout(binding = 4) writeonly buffer Masks { uvec4 masks[]; };
layout(binding = 6) writeonly buffer Cones { Cone cones[]; };
layout(binding = 7) writeonly buffer List { uint allocated; } list;

// The planes test on one axis, for the band that begins at line `first`. Neighbours share a plane.
bvec4 passes_band(uint axis, uint first, vec4 bound) {
    // How far the bound reaches past each plane: towards the later lines, and towards the earlier.
    vec2 reaches[BAND + 1];
    if (axis == 2) {
        [[unroll]] for (uint i = 0; i <= BAND; i++) {
            reaches[i] = vec2(bound.z + bound.w, bound.w - bound.z) + vec2(-1.0, 1.0) * slice_depth(first + i);
        }
    } else {
        [[unroll]] for (uint i = 0; i <= BAND; i++) {
            vec2 slopes = edge_slopes(uvec2(first + i));
            float slope = mix(slopes.x, slopes.y, axis == 1);
            float offset = mix(bound.x, bound.y, axis == 1) - slope * bound.z;
            reaches[i] = bound.w * sqrt(1.0 + slope * slope) + vec2(offset, -offset);
        }
    }
    uint lines = axis == 2 ? SLICES : axis == 1 ? grid.size.y : grid.size.x;
    bvec4 passes;
    [[unroll]] for (uint i = 0; i < BAND; i++) passes[i] = min(reaches[i].x, reaches[i + 1].y) > 0.0 && first + i < lines;
    return passes;
}

void fill_word(uint band, uint word, uvec3 firsts) {
    uint axis = uint(band >= firsts.y) + uint(band >= firsts.z);
    uint first_line = (band - (axis == 2 ? firsts.z : axis == 1 ? firsts.y : 0)) * BAND;
    uvec4 bits = uvec4(0);
    for (uint first = 0; first < 32; first += gl_SubgroupSize) {
        uint bit = first + gl_SubgroupInvocationID;
        uint slot = word * 32 + bit;
        bvec4 passes = bvec4(false);
        if (bit < 32 && slot < grid.light_count) {
            // Reading the light whether it is visible or not lets the two loads overlap.
            bool shown = (visible[word] >> bit & 1) != 0;
            Light light = view_light(entry_of(slot));
            if (band == 0 && slot >= grid.point_count) {
                cones[slot - grid.point_count] = Cone(
                    vec4(light.apex, light.reach), vec4(light.direction, light.cosine), vec2(light.sine, light.source_radius));
            }
            passes = mix(passes, passes_band(axis, first_line, light.bound), bvec4(shown));
        }
        [[unroll]] for (uint i = 0; i < BAND; i++) bits[i] |= subgroupBallot(passes[i]).x << first;
    }
    if (gl_SubgroupInvocationID == 0) masks[band * mask_words() + word] = bits;
}

void main() {
    if (gl_GlobalInvocationID.xy == uvec2(0)) list.allocated = 0;
    if (gl_WorkGroupID.x >= mask_words()) return;
    uvec3 firsts = first_bands((grid.size.xy + SIDE - 1) / SIDE);
    uint end = min((gl_WorkGroupID.y + 1) * BANDS, firsts.z + SLICES / BAND);
    for (uint band = gl_WorkGroupID.y * BANDS + gl_SubgroupID; band < end; band += gl_NumSubgroups) {
        fill_word(band, gl_WorkGroupID.x, firsts);
    }
}
