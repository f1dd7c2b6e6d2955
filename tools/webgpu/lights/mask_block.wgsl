// M1: the block that a workgroup of `mask_cells` takes, and what it reads and writes of it.
#import "list.wgsl"
#import "mask.wgsl"

const THREADS = 32 * SLICES_PER_GROUP;
// A *squad* counts and lists the candidates of one slice. It is a team, or with DEEP at most half of the widest.
#ifdef DEEP
const WIDEST_SQUAD = DEEP_SQUAD;
#else
const WIDEST_SQUAD = 32u;
#endif
// The most slices that the workgroup takes, which must leave a thread for each cell, and the crowded cells that it takes at once.
const OWN_SLICES = THREADS / WIDEST_SQUAD;
const CELLS_AT_ONCE = THREADS / 32;
// A block's cells in one slice.
const CELLS = BAND * BAND;
const CAPS = vec3u(CAP, CAP, DECAL_CAP);

@group(0) @binding(4) var<storage> masks: array<vec4u>;
@group(0) @binding(6) var<storage> cones: array<Cone>;
@group(0) @binding(8) var<storage, read_write> cells: array<vec2u>;
@group(0) @binding(9) var<storage> coarse: array<PerKind>;

// Bits of the masks, by their places there: a batch's candidates, or the spots of some crowded cells.
const POOL = CELLS_AT_ONCE * CAP;
var<workgroup> pool: array<u32, POOL>;

// A block's workgroups take its slices in turn, so that each gets some near ones and some far ones.
// `own` counts this workgroup's.
fn slice_of(own: u32) -> u32 {
    return thread.group.z + own * thread.groups.z;
}

// The tile at a column and a row of the block.
fn tile_of(at: vec2u) -> vec2u {
    return thread.group.xy * BAND + at;
}

// The numbers of its band of columns and its band of rows.
fn own_bands() -> vec2u {
    return thread.group.xy + vec2u(0, thread.groups.x);
}

fn slice_bits(slice: u32, word: u32) -> PerKind {
    return coarse[(thread.groups.x + thread.groups.y + slice) * grid.mask_words + word];
}

// The planes are the whole test for a point, for a decal, and for any light in the unbounded last slice.
fn needs_cone_test(kind: u32, slice: u32) -> bool {
    return (kind == SPOT) & (slice != last_slice());
}

// The rest of the test, for a spot that passes the cell's planes, is `passes_cone` and `passes_last_plane`.
fn spot_of(cone: Cone) -> Light {
    let apex = cone.apex_and_reach;
    let direction = cone.direction_and_cosine;
    let sine = cone.sine_and_source_radius;
    return Light(vec4f(), apex.xyz, apex.w, direction.xyz, direction.w, sine.x, sine.y, 0);
}

fn passes_last_plane(cell: Cell, sphere: vec4f, spot: Light) -> bool {
#ifdef CONE_PLANE
    return passes_cone_plane(cell, sphere.xyz, spot);
#else
    return true;
#endif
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

fn store_cell(at: vec2u, slice: u32, cell: vec2u) {
    let position = vec3u(tile_of(at), slice);
    if all(position < grid.size) { cells[cell_index(position)] = cell; }
}

// The entry for the hit that has `rank` others of its kind below it. The *anchor* is that of the
// lowest: the first of a cell's points or spots, and the last of its decals.
fn entry_index(kind: u32, anchor: u32, rank: u32) -> u32 {
    return select(anchor + rank, anchor - rank, is_decal(kind));
}
