// Part of M1's mask_cells: the workgroup's buffers, which block and slices the workgroup takes, and helpers for
// reading the masks and writing the cells.
#import "list.wgsl"
#import "mask.wgsl"

const THREADS = 32 * SLICES_PER_GROUP;
// A *squad* is the threads that count and list the candidates of one slice. Normally a squad is a whole team.
// With DEEP a squad has at most 16 threads, so a team of 32 holds two squads.
#ifdef DEEP
const WIDEST_SQUAD = DEEP_SQUAD;
#else
const WIDEST_SQUAD = 32u;
#endif
// The most slices that a workgroup takes. OWN_SLICES * BLOCK_CELLS must not exceed THREADS, because
// `fill_empty` uses one thread per cell.
const OWN_SLICES = THREADS / WIDEST_SQUAD;
// How many cells of a crowded slice are processed at a time, by one team each.
const CELLS_AT_ONCE = THREADS / 32;
// The number of a block's cells in one slice.
const BLOCK_CELLS = BAND * BAND;
// The most entries of each kind that a cell keeps.
const CAPS = vec3u(CAP, CAP, DECAL_CAP);

@group(0) @binding(4) var<storage> masks: array<vec4u>;
@group(0) @binding(6) var<storage> cones: array<Cone>;
@group(0) @binding(8) var<storage, read_write> cells: array<vec2u>;
@group(0) @binding(9) var<storage> coarse: array<PerKind>;

// The pool holds lights and decals, each as the index of its bit in the masks. These are either the candidates
// of a batch of slices, or the spots of the crowded cells that are being processed.
const POOL_SIZE = CELLS_AT_ONCE * CAP;
var<workgroup> pool: array<u32, POOL_SIZE>;

// The grid slice that is this workgroup's slice number `own`. The workgroups of a block take interleaved
// slices, so that each gets both near and far slices.
fn slice_of(own: u32) -> u32 {
    return thread.group.z + own * thread.groups.z;
}

// The tile at column `at.x` and row `at.y` of the block.
fn tile_of(at: vec2u) -> vec2u {
    return thread.group.xy * BAND + at;
}

// The numbers of the block's band of columns and of its band of rows.
fn own_bands() -> vec2u {
    return thread.group.xy + vec2u(0, thread.groups.x);
}

// One word of a slice's mask, for every kind.
fn slice_bits(slice: u32, word: u32) -> PerKind {
    return coarse[(thread.groups.x + thread.groups.y + slice) * grid.mask_words + word];
}

// The masks are the whole test for points and decals. They are also the whole test for spots in the last slice,
// whose cells are unbounded and so have no bounding sphere.
fn needs_cone_test(kind: u32, slice: u32) -> bool {
    return (kind == SPOT) & (slice != last_slice());
}

// Unpacks a cone into the members of a Light that the cone tests read.
fn spot_of(cone: Cone) -> Light {
    let apex = cone.apex_and_reach;
    let direction = cone.direction_and_cosine;
    let sine = cone.sine_and_source_radius;
    return Light(vec4f(), apex.xyz, apex.w, direction.xyz, direction.w, sine.x, sine.y, 0);
}

// The last test of a spot, after the cell's planes and the cone test. Without CONE_PLANE every spot passes.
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

// Allocates `entries` entries of the list for the whole team with one atomic, and returns the index of the
// first.
fn allocate(entries: u32) -> u32 {
    var first = 0u;
    if (member() == 0) & (entries > 0) { first = atomicAdd(&list.allocated, entries); }
    return of_member(first, 0);
}

fn store_cell(at: vec2u, slice: u32, cell: vec2u) {
    let position = vec3u(tile_of(at), slice);
    if all(position < grid.size) { cells[cell_index(position)] = cell; }
}

// The index in the list of a cell's hit, where `rank` is the number of the cell's hits of that kind with lower
// bits. The *anchor* is the index for rank 0. Points and spots run forwards from their anchor. Decals run
// backwards from theirs, so that their ids ascend in the list although their bits are in reverse order.
fn entry_index(kind: u32, anchor: u32, rank: u32) -> u32 {
    return select(anchor + rank, anchor - rank, is_decal(kind));
}
