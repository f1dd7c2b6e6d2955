// M1: the block that a workgroup of `mask_cells` takes, and what it reads and writes of it.
#import "list.wgsl"
#import "mask.wgsl"

const THREADS = 32 * SLICES_PER_GROUP;
// A block's cells in one slice.
const CELLS = BAND * BAND;
const CAPS = vec3u(CAP, CAP, DECAL_CAP);

@group(0) @binding(4) var<storage> masks: array<PerKind>;
@group(0) @binding(6) var<storage> cones: array<Cone>;
@group(0) @binding(8) var<storage, read_write> cells: array<vec2u>;

// Bits of the masks, by their places there: a batch's candidates, or the spots of some crowded cells.
const POOL = SLICES_PER_GROUP * CAP;
var<workgroup> pool: array<u32, POOL>;

// A block's workgroups take its slices in turn, so that each gets some near ones and some far ones.
// `own` counts this workgroup's.
fn slice_of(own: u32) -> u32 {
    return thread.group.z + own * thread.groups.z;
}

fn tile_of(cell: u32) -> vec2u {
    return thread.group.xy * BAND + vec2u(cell % BAND, cell / BAND);
}

// Where the masks of one of the block's columns, one of its rows and a slice begin.
fn lines_of(column: u32, row: u32, slice: u32) -> vec3u {
    let bands = first_bands().xyz + vec3u(thread.group.xy, slice / BAND);
    return vec3u(line_start(bands.x, column), line_start(bands.y, row), line_start(bands.z, slice % BAND));
}

// The bits that three lines have in common. The loads are unconditional, so that they overlap with others.
fn common_bits(lines: vec3u, word: u32) -> PerKind {
    let at = lines + min(word, mask_words() - 1);
    return masks[at.x] & masks[at.y] & masks[at.z] & PerKind(select(0, ~0u, word < mask_words()));
}

// The planes are the whole test for a point, for a decal, and for any light in the unbounded last slice.
fn needs_cone_test(kind: u32, slice: u32) -> bool {
    return (kind == SPOT) & (slice != last_slice());
}

// The rest of the test, for a spot that passes the cell's planes. `sphere` is the cell's.
fn spot_passes(cell: Cell, sphere: vec4f, cone: Cone) -> bool {
    let apex = cone.apex_and_reach;
    let direction = cone.direction_and_cosine;
    let sine = cone.sine_and_source_radius;
    let spot = Light(vec4f(), apex.xyz, apex.w, direction.xyz, direction.w, sine.x, sine.y, 0);
    var passes = passes_cone(sphere, spot);
#ifdef CONE_PLANE
    passes = passes && passes_cone_plane(cell, sphere.xyz, spot);
#endif
    return passes;
}

fn sum_of(counts: PerKind) -> u32 {
    return counts[POINT] + counts[SPOT] + select(0, counts[KINDS - 1], KINDS > DECAL);
}

// Takes room in the list for the whole team, and returns where it begins.
fn allocate(entries: u32) -> u32 {
    var first = 0u;
    if (member() == 0) & (entries > 0) { first = atomicAdd(&list.allocated, entries); }
    return of_member(first, 0);
}

fn store_cell(cell: u32, slice: u32, counts: vec3u, first: u32) {
    if all(tile_of(cell) < grid.size.xy) { cells[cell_index(vec3u(tile_of(cell), slice))] = pack_cell_with_decals(counts, first); }
}

// The entry for the hit that has `rank` others of its kind below it. The *anchor* is that of the
// lowest: the first of a cell's points or spots, and the last of its decals.
fn entry_index(kind: u32, anchor: u32, rank: u32) -> u32 {
    return select(anchor + rank, anchor - rank, is_decal(kind));
}
