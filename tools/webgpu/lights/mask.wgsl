// What M1's two dispatches share. Declares no buffer.
//
// A *line* is a column, a row or a slice of the grid. It has a mask for each *kind*: points, spots
// and, with DECALS, decals. Bit k stands for id k, except that decals count from the last, so that
// for every kind the cap keeps the lowest bits. Neighbouring lines make a *band*, and a band of
// columns meets one of rows in a *block*.
//
// `masks` holds the bands of columns and then those of rows, each kind in turn. A vector has one word of a band's lines.
// `coarse` holds the union of each of those bands, and then each slice. A vector has one word of every kind.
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

fn is_decal(kind: u32) -> bool {
    return KINDS > DECAL && kind == DECAL;
}

fn id_of(kind: u32, bit: u32) -> u32 {
    return select(bit, grid.decal_count - 1 - bit, is_decal(kind));
}

fn mask_index(band: u32, kind: u32, word: u32) -> u32 {
    return (band * KINDS + kind) * grid.mask_words + word;
}
