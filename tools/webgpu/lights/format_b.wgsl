// Format B: the lights in depth order, a range of ranks for each depth bin, and a mask of ranks for
// each tile. Declares no buffer.
#import "cell.wgsl"

// The least and the greatest rank of a bin that nothing touches.
const EMPTY_BIN = vec2u(0xFFFFFFFF, 0);
// A sort key is 18 bits of depth above the light's place in order of type and id.
const INDEX_BITS = 14u;
const INDEX_MASK = (1u << INDEX_BITS) - 1;

struct Order {
    // The visible lights, and the words in a tile's mask.
    count: u32,
    words: u32,
    // The depth at which the bins end.
    range: f32,
    padding: u32,
    // By rank.
    entries: array<u32>,
}

// The bins' range, given the greatest depth of any visible bound.
fn bins_range(farthest: f32) -> f32 {
    return min(max(farthest, LEAST_RANGE), grid.far);
}

fn depth_step(depth: f32, range: f32, steps: u32) -> u32 {
    return u32(clamp(depth * (f32(steps) / range), 0, f32(steps - 1)));
}

fn depth_key(bound: vec4f, range: f32, index: u32) -> u32 {
    return (depth_step(bound.z, range, DEPTH_STEPS) << INDEX_BITS) | index;
}

// The first bin that a bound touches, and the one after its last.
fn bin_span(bound: vec4f, range: f32) -> vec2u {
    if bound.z + bound.w <= 0 { return vec2u(); }
    return vec2u(depth_step(bound.z - bound.w, range, BINS), depth_step(bound.z + bound.w, range, BINS) + 1);
}

// The test for a light whose box is loose. For any other, the box gives the same tiles.
fn passes_tile(tile: vec2u, bound: vec4f) -> bool {
    return all(passes_sides(cell_at(vec3u(tile, 0)), bound));
}
