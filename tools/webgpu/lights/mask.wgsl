// What M1's two dispatches share. Declares no buffer.
//
// A *line* is a column, a row or a slice of the grid. It has a mask for each *kind*: points, spots
// and, with DECALS, decals. Bit k stands for id k, except that decals count from the last, so that
// for every kind the cap keeps the lowest bits. The kinds' words of one line share a vector.
//
// Neighbouring lines make a *band*, which has one more line: their union. `masks` holds the bands
// of columns, then of rows, then of slices. A band of columns and one of rows meet in a *block*.
#import "cell.wgsl"
#import "team.wgsl"

const POINT = 0u;
const SPOT = 1u;
const DECAL = 2u;
#ifdef DECALS
const KINDS = 3u;
alias PerKind = vec3u;
fn per_kind(points: u32, spots: u32, decals: u32) -> PerKind { return vec3u(points, spots, decals); }
#else
const KINDS = 2u;
alias PerKind = vec2u;
fn per_kind(points: u32, spots: u32, decals: u32) -> PerKind { return vec2u(points, spots); }
#endif
const UNION = BAND;

// What the cone test needs of a spot, in view space.
struct Cone {
    apex_and_reach: vec4f,
    direction_and_cosine: vec4f,
    sine_and_source_radius: vec2f,
}

// The rows of each kind's table.
fn table_sizes() -> PerKind {
    return per_kind(grid.point_count, grid.light_count - grid.point_count, grid.decal_count);
}

// The words in a line.
fn mask_words() -> u32 {
    let sizes = table_sizes();
    return (max(max(sizes[POINT], sizes[SPOT]), max(sizes[KINDS - 1], 1)) + 31) / 32;
}

fn is_decal(kind: u32) -> bool {
    return KINDS > DECAL && kind == DECAL;
}

fn id_of(kind: u32, bit: u32) -> u32 {
    return select(bit, grid.decal_count - 1 - bit, is_decal(kind));
}

// The number of the first band of columns, of rows and of slices, and the number of all.
fn first_bands() -> vec4u {
    let bands = (grid.size + BAND - 1) / BAND;
    return vec4u(0, bands.x, bands.x + bands.y, bands.x + bands.y + bands.z);
}

// Where a line of a band begins in `masks`.
fn line_start(band: u32, line: u32) -> u32 {
    return (band * (BAND + 1) + line) * mask_words();
}
