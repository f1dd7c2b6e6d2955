#version 450
// M1, dispatch 1 of 2: builds the bit masks of the grid's columns, rows and slices.
//
// A light passes a cell's six planes exactly when it passes the two planes of the cell's column, the two of its
// row and the two of its slice. So this kernel tests each light once per column, row and slice, instead of once
// per cell, and mask_cells combines the results with AND.
//
// It reads the light and decal tables and the `visible` mask, and writes `masks` and `coarse`. It also saves
// each spot's view-space cone in `cones`, and zeroes the allocation counter of `list`.
//
// The workgroup's x is a word of the masks, which covers 32 lights of each kind, and its y selects
// BANDS_PER_GROUP bands. Each team takes one band. Each member tests a light against the band's four lines, and
// ballots collect the results into words.
//
// Needs subgroup ballot and full subgroups, of any size.
// @variant decals DECALS=1
#extension GL_GOOGLE_include_directive : require
#include "decal.glsl"
#include "mask.glsl"
#include "tables.glsl"

layout(local_size_x = 32 * BANDS_PER_GROUP) in;

layout(binding = 3) readonly buffer Visible { uint visible[]; };
layout(binding = 4) writeonly buffer Masks { uvec4 masks[]; };
layout(binding = 6) writeonly buffer Cones { Cone cones[]; };
layout(binding = 7) writeonly buffer List { uint allocated; } list;
layout(binding = 9) writeonly buffer Coarse { PerKind coarse[]; };

// Bands are numbered through the columns, then the rows, then the slices. This returns the number of the first
// band of each axis in x, y and z, and the total number of bands in w.
uvec4 first_bands() {
    uvec3 bands = (grid.size + BAND - 1) / BAND;
    return uvec4(0, bands.x, bands.x + bands.y, bands.x + bands.y + bands.z);
}

// The planes that bound a band's lines. Line i lies between edges i and i + 1.
struct Band {
    // 0 for columns, 1 for rows and 2 for slices.
    uint axis;
    // Depths for a band of slices, and screen coordinates for a band of columns or rows.
    float edges[BAND + 1];
    // False for a line that lies past the edge of the grid.
    bvec4 exists;
};

Band band_at(uint number) {
    uvec4 firsts = first_bands();
    Band band;
    band.axis = uint(number >= firsts.y) + uint(number >= firsts.z);
    uint first = (number - (band.axis == 2 ? firsts.z : band.axis == 1 ? firsts.y : 0)) * BAND;
    [[unroll]] for (uint i = 0; i <= BAND; i++) {
        vec2 edges = tile_edges(uvec2(first + i));
        band.edges[i] = mix(mix(edges.x, edges.y, band.axis == 1), slice_depth(first + i), band.axis == 2);
    }
    uint lines = band.axis == 2 ? grid.size.z : band.axis == 1 ? grid.size.y : grid.size.x;
    band.exists = lessThan(first + uvec4(0, 1, 2, 3), uvec4(lines));
    return band;
}

// For each line of the band, whether a shape passes both of the line's planes. A light's shape is `sphere`. A
// decal's shape is the box with `half_axes` around the centre of `sphere`.
bvec4 passes_band(Band band, uint kind, vec4 sphere, mat3 half_axes) {
    vec3 across = vec3(equal(uvec3(band.axis), uvec3(0, 1, 2)));
    float position = dot(across, sphere.xyz);
    float spread = band.axis == 2 ? 1.0 : spread_at(sphere.z);
    // How far the shape extends past each plane: x on the side of the later lines, and y on the side of the
    // earlier lines. Only the signs matter, so the planes' normals are not normalised.
    vec2 past[BAND + 1];
    [[unroll]] for (uint i = 0; i <= BAND; i++) {
        float slope = band.axis == 2 ? 0.0 : slope_at(band.edges[i]);
        float reach = kind == DECAL ? box_reach(half_axes, across - vec3(0.0, 0.0, slope))
                                    : sphere.w * sqrt(1.0 + slope * slope);
        float offset = position - band.edges[i] * spread;
        past[i] = reach + vec2(offset, -offset);
    }
    bvec4 passes;
    [[unroll]] for (uint i = 0; i < BAND; i++) {
        passes[i] = min(past[i].x, past[i + 1].y) > 0.0 && band.exists[i];
    }
    return passes;
}

// Tests the light or decal that `bit` stands for, and returns the lines of the band in which the bit is set.
// Every band sees every spot, so only the first band saves the spot's cone.
bvec4 test_bit(Band band, bool is_first_band, uint kind, uint bit) {
    // A bit past the end of the table reads row 0 and discards the result, so that the loads need no branch.
    bool exists = bit < table_sizes()[kind];
    uint id = exists ? id_of(kind, bit) : 0;
    uint slot = exists ? uvec3(0, grid.point_count, grid.light_count)[kind] + id : 0;
    bool shown = ((visible[slot / 32] >> (slot % 32)) & 1) != 0;
    bvec4 passes;
#ifdef DECALS
    if (kind == DECAL) {
        mat3 half_axes = transpose(mat3(grid.right, grid.up, grid.forward)) * decals[id].half_axes;
        passes = passes_band(band, kind, vec4(view_position(decals[id].position), 0.0), half_axes);
    }
#endif
    if (kind != DECAL) {
        Light light = kind == POINT ? view_point(id) : view_spot(id);
        if (kind == SPOT && is_first_band && exists) {
            cones[id] = Cone(vec4(light.apex, light.reach), vec4(light.direction, light.cosine),
                             vec2(light.sine, light.source_radius));
        }
        passes = passes_band(band, kind, light.bound, mat3(0.0));
    }
    return mix(bvec4(false), passes, bvec4(shown && exists));
}

// The word of every kind for line i of a band.
PerKind line_of(uvec4 lines[KINDS], uint i) {
    return PerKind(uvec3(lines[POINT][i], lines[SPOT][i], lines[KINDS - 1][i]));
}

// Stores one word of a band. Columns and rows go to `masks` and their OR to `coarse`. Slices go to `coarse`
// only.
void store_band(uint number, uint word, uvec4 lines[KINDS]) {
    uint first_slice = first_bands().z;
    if (number < first_slice) {
        [[unroll]] for (uint kind = 0; kind < KINDS; kind++) {
            masks[mask_index(number, kind, word)] = lines[kind];
        }
        coarse[number * grid.mask_words + word] =
            line_of(lines, 0) | line_of(lines, 1) | line_of(lines, 2) | line_of(lines, 3);
    } else {
        [[unroll]] for (uint i = 0; i < BAND; i++) {
            coarse[(first_slice + (number - first_slice) * BAND + i) * grid.mask_words + word] = line_of(lines, i);
        }
    }
}

// A team that has no band to store still runs the tests, because an early exit would put a branch before the
// loads.
void main() RECONVERGES {
    uint word = gl_WorkGroupID.x;
    uint number = gl_WorkGroupID.y * BANDS_PER_GROUP + team();
    Band band = band_at(number);
    uvec4 lines[KINDS];
    [[unroll]] for (uint kind = 0; kind < KINDS; kind++) {
        lines[kind] = uvec4(0);
    }
    // A team of fewer than 32 members takes several iterations to fill a word.
    for (uint first = 0; first < 32; first += team_size()) {
        bvec4 passes[KINDS];
        [[unroll]] for (uint kind = 0; kind < KINDS; kind++) {
            passes[kind] = test_bit(band, number == 0, kind, word * 32 + first + member());
        }
        [[unroll]] for (uint kind = 0; kind < KINDS; kind++) {
            lines[kind] |= team_ballots(passes[kind]) << first;
        }
    }
    if (member() != 0 || team() >= BANDS_PER_GROUP || number >= first_bands().w || word >= grid.mask_words) {
        return;
    }
    store_band(number, word, lines);
    if (number == 0 && word == 0) list.allocated = 0;
}
