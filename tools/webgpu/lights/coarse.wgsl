// A3's masks. Each coarse cell of 4x4x4 cells has a mask with one bit for each of the prepass's lights, stored
// as pairs of words. The masks must be all zero between frames.
#import "grid.wgsl"

// The index in `coarse` at which a coarse cell's mask starts.
fn coarse_start(at: vec3u) -> u32 {
    let size = (grid.size + COARSE_SIDE - 1) / COARSE_SIDE;
    return (at.x + size.x * (at.y + size.y * at.z)) * ((grid.light_count + 63) / 64);
}
