// The terms and the mask layout that M1's two kernels, mask_lines and mask_cells, share. Declares no buffer.
//
// - A *line* is one column, one row or one slice of the grid.
// - A *kind* is points, spots or, with DECALS, decals.
// - A *band* is BAND (4) adjacent lines of the same axis.
// - A *block* is the 4x4 tiles where a band of columns crosses a band of rows.
//
// Each line has a bit mask for each kind. A bit is set if that light or decal passes the line's two planes. Bit
// k stands for the light with id k. Decals are numbered from the last id down, because a full cell keeps the
// smallest light ids but the largest decal ids: this way it keeps the lowest bits of every kind.
//
// The buffer `masks` is indexed by band, kind and word, with the bands of columns before the bands of rows.
// Each element is a vector that holds that word for the band's four lines.
//
// The buffer `coarse` has the OR of the four lines of each of those bands, followed by the mask of each single
// slice. Each element is a vector that holds one word for every kind.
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

// The data that the cone test needs for a spot, in view space.
struct Cone {
    apex_and_reach: vec4f,
    direction_and_cosine: vec4f,
    sine_and_source_radius: vec2f,
}

// The number of rows in each kind's table.
fn table_sizes() -> PerKind {
    return per_kind(grid.point_count, grid.light_count - grid.point_count, grid.decal_count);
}

fn is_decal(kind: u32) -> bool {
    return KINDS > DECAL && kind == DECAL;
}

// The id of the light or decal that a mask's bit stands for.
fn id_of(kind: u32, bit: u32) -> u32 {
    return select(bit, grid.decal_count - 1 - bit, is_decal(kind));
}

fn mask_index(band: u32, kind: u32, word: u32) -> u32 {
    return (band * KINDS + kind) * grid.mask_words + word;
}
