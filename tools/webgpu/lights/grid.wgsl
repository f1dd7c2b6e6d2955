// The camera and its grid of cells. The screen is divided into square *tiles*, and depth into *slices* that
// grow exponentially. A *cell* is the part of one tile that lies in one slice.
//
// View space has x right, y up and z the depth in front of the eye. *Screen coordinates* are x/z and y/z in a
// perspective view, and x and y in an orthographic view.
#import "constants.wgsl"

// Stands for the infinite far depth of the last slice. Use it only in comparisons: arithmetic on it may
// overflow.
const UNBOUNDED = 3.0e38;

struct Grid {
    eye: vec3f,
    slice_start: f32,
    right: vec3f,
    slice_scale: f32,
    up: vec3f,
    far: f32,
    forward: vec3f,
    cell_count: u32,
    size: vec3u,
    // The number of lights in both tables, visible or not.
    light_count: u32,
    // The screen coordinates of the grid's lower left corner, and the size of a tile in screen coordinates.
    first_edge: vec2f,
    edge_step: vec2f,
    resolution: vec2u,
    // The number of lights in the table of points.
    point_count: u32,
    decal_count: u32,
    // Slices in each doubling of depth, far from the eye.
    slices_per_octave: f32,
    // The side of a tile, in pixels.
    tile: u32,
    // 1 for an orthographic camera, and 0 for a perspective camera.
    orthographic: u32,
    // The number of words in a mask that has a bit for each row of the longest table. At least 1.
    mask_words: u32,
}

@group(0) @binding(0) var<uniform> grid: Grid;

fn cell_index(at: vec3u) -> u32 {
    return at.x + grid.size.x * (at.y + grid.size.y * at.z);
}

fn cell_position(index: u32) -> vec3u {
    let row = index / grid.size.x;
    return vec3u(index % grid.size.x, row % grid.size.y, row / grid.size.y);
}

fn view_direction(world: vec3f) -> vec3f {
    return vec3f(dot(world, grid.right), dot(world, grid.up), dot(world, grid.forward));
}

fn view_position(world: vec3f) -> vec3f {
    return view_direction(world - grid.eye);
}

// The screen coordinates of the left edge of a column and the lower edge of a row.
fn tile_edges(edge: vec2u) -> vec2f {
    return grid.first_edge + vec2f(edge) * grid.edge_step;
}

// The factor that turns screen coordinates into view-space x and y at this depth.
fn spread_at(depth: f32) -> f32 {
    return select(depth, 1, grid.orthographic != 0);
}

// How much x or y grows per metre of depth, along the line of sight through a screen coordinate.
fn slope_at(on_screen: f32) -> f32 {
    return select(on_screen, 0, grid.orthographic != 0);
}

// The index of the last slice, which runs from `grid.far` to infinity.
fn last_slice() -> u32 {
    return grid.size.z - 1;
}

// The depth at which a slice begins.
fn slice_depth(slice: u32) -> f32 {
    let depth = grid.slice_start + (exp2(f32(slice) / grid.slices_per_octave) - 1) / grid.slice_scale;
    return select(select(depth, UNBOUNDED, slice >= grid.size.z), 0, slice == 0);
}

// The slice that a depth lies in, with a fractional part. The result is not clamped to the last slice.
fn slice_coordinate(depth: f32) -> f32 {
    return grid.slices_per_octave * log2(1 + grid.slice_scale * max(depth - grid.slice_start, 0));
}
