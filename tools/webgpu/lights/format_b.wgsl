// Format B, the output with tile masks and depth bins. Declares no buffer.
//
// The visible lights are sorted by depth, and a light's *rank* is its position in that order. Each tile has a
// mask with one bit per rank. Each depth *bin* has the least and the greatest rank of the lights that touch it.
#import "cell.wgsl"

// The least and the greatest rank of a bin that no light touches.
const EMPTY_BIN = vec2u(0xFFFFFFFF, 0);
// A sort key has 18 bits of depth. The 14 bits below them are the light's index in order of type and id, which
// makes every key distinct.
const INDEX_BITS = 14u;
const INDEX_MASK = (1u << INDEX_BITS) - 1;

struct Order {
    // The number of visible lights, and the number of words in a tile's mask.
    count: u32,
    words: u32,
    // The depth at which the bins end.
    range: f32,
    padding: u32,
    // The entry of the light at each rank.
    entries: array<u32>,
}

// The depth at which the bins end, given the greatest depth that any visible light's sphere reaches.
fn bins_range(farthest: f32) -> f32 {
    return min(max(farthest, LEAST_RANGE), grid.far);
}

fn depth_step(depth: f32, range: f32, steps: u32) -> u32 {
    return u32(clamp(depth * (f32(steps) / range), 0, f32(steps - 1)));
}

fn depth_key(bound: vec4f, range: f32, index: u32) -> u32 {
    return (depth_step(bound.z, range, DEPTH_STEPS) << INDEX_BITS) | index;
}

// The first bin that a bounding sphere touches, and one past the last.
fn bin_span(bound: vec4f, range: f32) -> vec2u {
    if bound.z + bound.w <= 0 { return vec2u(); }
    return vec2u(depth_step(bound.z - bound.w, range, BINS), depth_step(bound.z + bound.w, range, BINS) + 1);
}

// Whether a bounding sphere passes a tile's four side planes. Only a light with a loose box (BOX_LOOSE) needs
// this test. Any other light passes in exactly the tiles of its box.
fn passes_tile(tile: vec2u, bound: vec4f) -> bool {
    return all(passes_sides(cell_at(vec3u(tile, 0)), bound));
}
